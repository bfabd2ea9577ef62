"""The network's forward pass, compiled, with no torch.

It takes one position at a time and skips the inputs that are zero, which most are. So a move never
depends on what else is in the batch, and search can call it in the middle of a play-out.
"""

from typing import NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.core.bits import Cards
from fantan_env.core.jit import apart, inlined
from fantan_env.core.state import NOBODY, Packed, Table, pack

from .beliefs import new_beliefs
from .features import UNOPENED, feature_size, write_choices, write_features
from .linear import BLOCK, linear
from .model import Model

TABLE_IN, ARM_IN, CONTEXT, CONTEXT_OUT, ARM_OUT, JUDGE, SCORE, PASS_SCORE = range(8)
FIRST, SECOND, SCORES = range(3)
POOLING = 0.25  # the weight of each arm in the sum over the table
_CACHE_LINE = 64


class Net(NamedTuple):
    """A network's numbers, and room for one thread to run it.

    What a network lacks is None, so that the code for it is not compiled.
    """

    weights: Array  # [layer, 1 + input, output], padded with zeros; row 0 is the bias
    flat: bool | None
    history: bool
    beliefs: Array | None
    features: Array
    hidden: Array
    choices: Array  # see `write_choices`
    logits: Array  # one for each choice


def stacked_weights(model: Model) -> Array:
    layers = model.architecture.layers(model.rules)
    width = -(-max(outputs for _, outputs in layers.values()) // BLOCK) * BLOCK
    height = 1 + max(width, *(inputs for inputs, _ in layers.values()))
    weights = _aligned_zeros(len(layers), height, width)
    for layer, (name, (inputs, outputs)) in zip(weights, layers.items(), strict=True):
        layer[0, :outputs] = model.tensors[f"{name}.bias"]
        layer[1 : 1 + inputs, :outputs] = model.tensors[f"{name}.weight"].T
    return weights


def new_net(model: Model, weights: Array) -> Net:
    arms, shape = 2 * model.rules.suits, model.architecture
    return Net(
        weights,
        flat=shape.kind == "flat" or None,
        history=shape.history,
        beliefs=new_beliefs() if shape.beliefs else None,
        features=_aligned_zeros(feature_size(pack(model.rules), shape.beliefs)),
        hidden=_aligned_zeros(arms + 3, weights.shape[2]),
        choices=np.zeros(arms + 1, np.int64),
        logits=np.zeros(arms + 1, np.float32),
    )


def _aligned_zeros(*shape: int) -> Array:
    """Floats that begin on a cache line, with the spare block after them that `linear` reads."""
    size = 4 * int(np.prod(shape))
    room = np.zeros(size + _CACHE_LINE + 4 * BLOCK, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(np.float32).reshape(shape)


@apart
def score_choices(rules: Packed, net: Net, table: Table, legal: Cards) -> None:
    """Fill `net.choices` and `net.logits` for the player to move. An illegal choice gets -inf."""
    size = write_features(rules, table, net.history, net.beliefs, net.features)
    write_choices(rules, table.layout, legal, net.choices)
    _run(net, net.flat, 2 * rules.suits, size)
    for choice in range(len(net.choices)):
        if net.choices[choice] == NOBODY:
            net.logits[choice] = -np.inf


@inlined
def _run(net: Net, flat: bool | None, arms: int, size: int) -> None:
    if flat is None:
        _run_arms(net, arms, size)
    else:
        _run_flat(net)


@inlined
def _run_flat(net: Net) -> None:
    first, second = net.hidden[0], net.hidden[1]
    _relu(_layer(net, FIRST, net.features, first))
    _relu(_layer(net, SECOND, first, second))
    _layer(net, SCORES, second, first)
    for choice in range(len(net.logits)):
        net.logits[choice] = first[choice]


@inlined
def _run_arms(net: Net, arms: int, size: int) -> None:
    shared, this, that = net.hidden[arms], net.hidden[arms + 1], net.hidden[arms + 2]
    _layer(net, TABLE_IN, net.features[arms * size :], shared)
    pooled, context = this, that
    _clear(pooled)
    for arm in range(arms):
        embedded = _layer(net, ARM_IN, net.features[arm * size : (arm + 1) * size], net.hidden[arm])
        _add(pooled, _relu(_add(embedded, shared, 1.0)), POOLING)
    _relu(_add(_layer(net, CONTEXT, pooled, context), shared, 1.0))
    if net.choices[arms] != NOBODY:
        net.logits[arms] = _layer(net, PASS_SCORE, context, this)[0]

    _layer(net, CONTEXT_OUT, context, shared)
    _clear(net.logits[:arms])
    for arm in range(arms):
        # A seven is worth what it is worth on both its arms.
        choice = arm & ~1 if net.features[arm * size + UNOPENED] else arm
        if net.choices[choice] != NOBODY:
            _relu(_add(_layer(net, ARM_OUT, net.hidden[arm], this), shared, 1.0))
            _relu(_layer(net, JUDGE, this, that))
            net.logits[choice] += _layer(net, SCORE, that, this)[0]


@inlined
def _layer(net: Net, layer: int, inputs: Array, out: Array) -> Array:
    linear(net.weights[layer], inputs, out)
    return out


@inlined
def _clear(values: Array) -> None:
    for unit in range(len(values)):
        values[unit] = 0


@inlined
def _add(total: Array, part: Array, scale: float) -> Array:
    for unit in range(len(total)):
        total[unit] += np.float32(scale) * part[unit]
    return total


@inlined
def _relu(values: Array) -> Array:
    for unit in range(len(values)):
        values[unit] = values[unit] if values[unit] > 0 else np.float32(0)
    return values
