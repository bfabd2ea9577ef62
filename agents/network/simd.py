"""Eight floats that compiled code treats as one number, in a vector register.

Numba leaves so short a loop unvectorised. With the JIT off, they are a NumPy array of eight.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled_as

LANES = 8
Lanes = Any

_VECTOR, _LANE = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
_ORDER, _FUSED = ir.VectorType(_LANE, LANES), ["contract"]


def as_lanes(array: Array) -> Array:
    """A view of float32s, in which the last axis of eight is one item."""
    return array


def spread_out(value: float) -> Lanes:
    """The same value in every lane."""
    return np.full(LANES, value, np.float32)


def mix(weights: Lanes, rows: Array) -> Lanes:
    """The weighted sum of eight rows of eight floats."""
    return weights @ rows


def total(lanes: Lanes) -> float:
    return lanes.sum()


class _LanesType(types.Type):
    pass


_LANES = _LanesType("fantan_lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, _LANE(0))
    return builder.shuffle_vector(first, first, _ORDER(None))


def _as_lanes(typing_context: Any, floats: Any) -> Any:
    items = types.Array(_LANES, floats.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(floats)(context, builder, values[0])
        slot = cgutils.alloca_once(builder, context.get_value_type(items), zfill=True)
        view = context.make_array(items)(context, builder, ref=slot)
        view.data = builder.bitcast(source.data, view.data.type)
        view.nitems = builder.udiv(source.nitems, source.nitems.type(LANES))
        view.itemsize = source.itemsize.type(4 * LANES)
        view.shape, view.strides = (
            cgutils.pack_array(builder, cgutils.unpack_tuple(builder, sizes)[:-1])
            for sizes in (source.shape, source.strides)
        )
        return builder.load(slot)

    return items(floats), generate


def _spread_out(typing_context: Any, number: Any) -> Any:
    return _LANES(number), lambda context, builder, _, values: _vector(
        context, builder, number, values[0]
    )


def _mix(typing_context: Any, weights: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(rows)(context, builder, values[1]).data
        first = builder.bitcast(first, _VECTOR.as_pointer())
        sums: list[Any] = []
        for index in range(LANES):
            weight = builder.shuffle_vector(values[0], values[0], _ORDER([index] * LANES))
            row = builder.load(builder.gep(first, [_LANE(index)]), align=4)
            term = builder.fmul(weight, row, flags=_FUSED)
            # Two chains of sums, since each addition waits for the last.
            sums.append(builder.fadd(sums[-2], term, flags=_FUSED) if index > 1 else term)
        return builder.fadd(*sums[-2:])

    return _LANES(weights, rows), generate


def _total(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for apart in (4, 2, 1):
            partners = _ORDER([index ^ apart for index in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _LANE(0))

    return types.float32(lanes), generate


def _define(operation: Any, instruction: str) -> None:
    def result(left: Any, right: Any) -> Any:
        return _LANES if _LANES in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = (
            _vector(context, builder, *pair) for pair in zip(signature.args, values, strict=True)
        )
        return getattr(builder, instruction)(*both, flags=_FUSED)

    type_callable(operation)(lambda context: result)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(operation, *kinds)(generate)


compiled_as(as_lanes, _as_lanes)
compiled_as(spread_out, _spread_out)
compiled_as(mix, _mix)
compiled_as(total, _total)
# Not `+=` and its kind, which with the JIT off would write through to an array.
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
