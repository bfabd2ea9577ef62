"""One linear layer on one position: the inner loop of play and of search.

`weights` is the bias and then a row for each input. The plain function runs when the JIT is off.
The compiled form keeps its sums in vector registers, which a Numba loop does not, and visits only
the inputs that are not zero.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, void
from numba.core import cgutils

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled_as

BLOCK = 64  # a layer's inputs and outputs are handled this many at a time

_INDEX = ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), BLOCK)
_FUSED = ["contract"]


def linear(weights: Array, inputs: Array, plus: Array, floor: float, out: Array) -> None:
    """Add `plus` to the layer's outputs, and raise them to at least `floor`.

    `out` is a whole number of blocks, and `inputs` is followed by a block of readable memory.
    """
    out[:] = np.maximum(weights[0] + inputs @ weights[1 : 1 + len(inputs)] + plus, floor)


def add(total: Array, part: Array, scale: float, out: Array) -> None:
    out[:] = total + np.float32(scale) * part


def _arrays(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, values, strict=True)
        if kind != float32
    ]


def _each_block(builder: Any, array: Any) -> Any:
    return cgutils.for_range_slice(builder, _INDEX(0), array.nitems, _INDEX(BLOCK))


def _block(builder: Any, array: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [start]), _FLOATS.as_pointer())


def _nonzero_bits(builder: Any, inputs: Any, start: Any) -> Any:
    """A bit for each input of a block that is within the array and is not zero."""
    values = builder.load(_block(builder, inputs, start), align=4)
    bits = builder.bitcast(builder.fcmp_ordered("!=", values, _FLOATS(None)), _INDEX)
    left = builder.sub(inputs.nitems, start)
    within = builder.not_(builder.shl(_INDEX(-1), left))
    whole = builder.icmp_signed(">=", left, _INDEX(BLOCK))
    return builder.select(whole, bits, builder.and_(bits, within))


def _broadcast(builder: Any, value: Any) -> Any:
    first_lane = builder.insert_element(_FLOATS(None), value, _INDEX(0))
    return builder.shuffle_vector(
        first_lane, first_lane, ir.VectorType(ir.IntType(32), BLOCK)(None)
    )


def _generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    weights, inputs, plus, out = _arrays(context, builder, signature, values)
    floor = _broadcast(builder, values[3])
    total, pending = cgutils.alloca_once(builder, _FLOATS), cgutils.alloca_once(builder, _INDEX)
    with _each_block(builder, out) as (column, _):
        builder.store(builder.load(_block(builder, weights, column), align=4), total)
        with _each_block(builder, inputs) as (base, _):
            builder.store(_nonzero_bits(builder, inputs, base), pending)
            with cgutils.for_range(builder, builder.ctpop(builder.load(pending))):
                bits = builder.load(pending)
                builder.store(builder.and_(bits, builder.sub(bits, _INDEX(1))), pending)
                index = builder.add(base, builder.cttz(bits, cgutils.true_bit))
                row = builder.add(column, builder.mul(builder.add(index, _INDEX(1)), out.nitems))
                scale = _broadcast(builder, builder.load(builder.gep(inputs.data, [index])))
                term = builder.fmul(
                    scale, builder.load(_block(builder, weights, row), align=4), flags=_FUSED
                )
                builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
        added = builder.load(_block(builder, plus, column), align=4)
        sums = builder.fadd(builder.load(total), added)
        raised = builder.select(builder.fcmp_ordered(">", sums, floor), sums, floor)
        builder.store(raised, _block(builder, out, column), align=4)
    return context.get_dummy_value()


def _linear(typing_context: Any, weights: Any, inputs: Any, plus: Any, floor: Any, out: Any) -> Any:
    return void(weights, inputs, plus, float32, out), _generate


def _add(typing_context: Any, total: Any, part: Any, scale: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *terms, result = _arrays(context, builder, signature, values)
        with _each_block(builder, result) as (start, _):
            first, second = (builder.load(_block(builder, one, start), align=4) for one in terms)
            scaled = builder.fmul(_broadcast(builder, values[2]), second)
            builder.store(builder.fadd(first, scaled), _block(builder, result, start), align=4)
        return context.get_dummy_value()

    return void(total, part, float32, out), generate


compiled_as(linear, _linear)
compiled_as(add, _add)
