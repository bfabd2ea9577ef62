"""A plane is 52 array entries, one for each card.

Writing planes is most of the cost of a step, so their compiled forms are a few vector
instructions each. The plain functions say what those do, and run when the JIT is off.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, void

from ..arrays import Array
from ..compile.jit import compiled_as
from ..core.bits import Cards
from ..notation import CARDS

_POSITIONS = np.arange(CARDS)
_INT64 = ir.IntType(64)


def write_cards(out: Array, start: int, cards: Cards) -> None:
    out[start : start + CARDS] = cards >> _POSITIONS & 1


def read_cards(source: Array, start: int) -> Cards:
    return int(((source[start : start + CARDS] != 0) << _POSITIONS).sum())


def copy_plane(out: Array, start: int, plane: Array) -> None:
    out[start : start + CARDS] = plane


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    """A pointer to some entries of a contiguous array, as one vector."""
    assert kind.is_c_contig
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, _vector(context, kind, width).as_pointer())


def _vector(context: Any, kind: Any, width: int) -> Any:
    return ir.VectorType(context.get_data_type(kind.dtype), width)


def _pick(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    """The given lanes of a vector. Those past its end are zero."""
    picks = [min(lane, vector.type.count) for lane in lanes]
    order = ir.VectorType(ir.IntType(32), len(picks))(picks)
    return builder.shuffle_vector(vector, vector.type(None), order)


def _nonzero(builder: Any, vector: Any) -> Any:
    return builder.icmp_unsigned("!=", vector, vector.type(None))


def _write(typing_context: Any, out: Any, start: Any, cards: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        eight_bytes = builder.bitcast(values[2], ir.VectorType(ir.IntType(8), 8))
        # Two runs of 32 that overlap: LLVM makes poor code for a run of 52.
        for run in (range(32), range(CARDS - 32, CARDS)):
            own_byte = _pick(builder, eight_bytes, [card // 8 for card in run])
            own_bit = builder.and_(own_byte, own_byte.type([1 << card % 8 for card in run]))
            entries = builder.zext(_nonzero(builder, own_bit), _vector(context, out, 32))
            first = builder.add(values[1], _INT64(run.start))
            builder.store(entries, _vector_at(context, builder, out, values[0], first, 32), align=1)
        return context.get_dummy_value()

    return void(out, int64, int64), generate


def _read(typing_context: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plane = builder.load(
            _vector_at(context, builder, source, values[0], values[1], CARDS), align=1
        )
        return builder.bitcast(_nonzero(builder, _pick(builder, plane, range(64))), _INT64)

    return int64(source, int64), generate


def _copy(typing_context: Any, out: Any, start: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        origin = _vector_at(context, builder, source, values[2], _INT64(0), CARDS)
        plane = builder.zext(builder.load(origin, align=1), _vector(context, out, CARDS))
        builder.store(
            plane, _vector_at(context, builder, out, values[0], values[1], CARDS), align=1
        )
        return context.get_dummy_value()

    return void(out, int64, source), generate


compiled_as(write_cards, _write)
compiled_as(read_cards, _read)
compiled_as(copy_plane, _copy)
