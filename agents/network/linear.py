"""One linear layer on one position: the inner loop of play and of search.

`weights` is the bias and then a row for each input. The plain function runs when the JIT is off.
The compiled form keeps its sums in vector registers, which a Numba loop does not, and visits only
the inputs that are not zero.
"""

from typing import Any

from llvmlite import ir
from numba import void
from numba.core import cgutils

from fantan_env.arrays import Array
from fantan_env.core.jit import compiled_as

BLOCK = 64  # a layer's inputs and outputs are handled this many at a time

_INDEX = ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), BLOCK)
_FUSED = ["contract"]


def linear(weights: Array, inputs: Array, out: Array) -> None:
    """`out` is a whole number of blocks, and `inputs` is followed by a block of readable memory."""
    out[:] = weights[0] + inputs @ weights[1 : 1 + len(inputs)]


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
    weights, inputs, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, values, strict=True)
    )
    total, pending = cgutils.alloca_once(builder, _FLOATS), cgutils.alloca_once(builder, _INDEX)
    with cgutils.for_range_slice(builder, _INDEX(0), out.nitems, _INDEX(BLOCK)) as (column, _):
        builder.store(builder.load(_block(builder, weights, column), align=4), total)
        with cgutils.for_range_slice(builder, _INDEX(0), inputs.nitems, _INDEX(BLOCK)) as (base, _):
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
        builder.store(builder.load(total), _block(builder, out, column), align=4)
    return context.get_dummy_value()


def _linear(typing_context: Any, weights: Any, inputs: Any, out: Any) -> Any:
    return void(weights, inputs, out), _generate


compiled_as(linear, _linear)
