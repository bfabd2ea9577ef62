"""Asking for memory a few rows before it is used. A batch is too large to stay in the caches.

It makes 65,536 tables 55% faster, by `benchmarks/savings.py`.
"""

from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.core import cgutils

from ..arrays import Array
from ..compile.jit import compiled_as, inlined
from .state import CACHE_LINE, TABLE

_ROWS_AHEAD = 6
_FIELDS: Any = TABLE.fields
_USED_EACH_TURN = tuple(
    _FIELDS[name][1] for name in ("seat", "round_played", "scores", "played", "passed_on", "hands")
)


@inlined
def prefetch(tables: Array, observations: Array, row: int) -> None:
    for offset in _USED_EACH_TURN:
        _fetch(tables, (row + _ROWS_AHEAD) * tables.itemsize + offset)
    size = observations.strides[0]
    for offset in range(0, size, CACHE_LINE):
        _fetch(observations, (row + _ROWS_AHEAD) * size + offset)


def _fetch(array: Array, offset: int) -> None:
    """A hint, and so harmless past the end of the array."""


def _instruction(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [values[1]])
        for_writing, every_cache, of_data = map(cgutils.int32_t, (1, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, for_writing, every_cache, of_data])
        return context.get_dummy_value()

    return void(array, int64), generate


compiled_as(_fetch, _instruction)
