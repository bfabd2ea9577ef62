"""The network's forward pass and its choice of move, compiled, with no torch.

It takes one position at a time and skips the inputs that are zero, which most are. So a move never
depends on what else is in the batch, and search can call it in the middle of a play-out.
"""

from typing import NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, compiled, inlined
from fantan_env.core.bits import Cards, count, lowest
from fantan_env.core.chance import Key, derive, fraction
from fantan_env.core.state import NOBODY, PASS_BIT, Packed, Table, pack
from fantan_env.observation.encoding import read_mask, recall_turn

from .beliefs import new_beliefs
from .features import UNOPENED, feature_size, write_choices, write_features
from .linear import BLOCK, add, linear
from .model import Model

TABLE_IN, ARM_IN, CONTEXT, CONTEXT_OUT, ARM_OUT, JUDGE, SCORE, PASS_SCORE = range(8)
FIRST, SECOND, SCORES = range(3)
POOLING = 0.25  # the weight of each arm in the sum over the table
_PLAIN, _RELU = -np.inf, 0.0  # floors for a layer's outputs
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
    hidden: Array  # a row for each arm, three more, and one that stays zero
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
        hidden=_aligned_zeros(arms + 4, weights.shape[2]),
        choices=np.zeros(arms + 1, np.int64),
        logits=np.zeros(arms + 1, np.float32),
    )


def _aligned_zeros(*shape: int) -> Array:
    """Floats that begin on a cache line, with the spare block after them that `linear` reads."""
    size = 4 * int(np.prod(shape))
    room = np.zeros(size + _CACHE_LINE + 4 * BLOCK, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(np.float32).reshape(shape)


@compiled
def choose_rows(
    start: int,
    stop: int,
    trained: Array,
    net: Net,
    room: Array,
    rules: Array,
    at: Array,
    sample: bool,
    observations: Array,
    masks: Array,
    keys: Array,
    actions: Array,
    logits: Array,
) -> bool:
    """Write each row's action, and its logits if there are rows for them.

    Returns False at a position that no deal could lead to.
    """
    table = room[0]
    for row in range(start, stop):
        legal = read_mask(masks[row])
        if not trained[0].voluntary_pass and legal != PASS_BIT:  # It never learned when to pass.
            legal &= ~PASS_BIT
        if count(legal) > 1 and not recall_turn(rules[0], at[0], observations[row], legal, table):
            return False
        actions[row] = network_move(trained[0], net, table, legal, sample, keys[row])
        if len(logits):
            logits[row, actions[row]] = 0
            for choice in range(len(net.choices) if count(legal) > 1 else 0):
                if net.choices[choice] != NOBODY:
                    logits[row, net.choices[choice]] = net.logits[choice]
    return True


@inlined
def network_move(
    trained: Packed, net: Net, table: Table, legal: Cards, sample: bool, key: Key
) -> int:
    """The legal action with the highest logit, or a draw from their softmax."""
    if count(legal) == 1:
        return lowest(legal)
    score_choices(trained, net, table, legal)
    best = NOBODY
    for choice in range(len(net.choices)):
        if sample:  # The highest logit, with Gumbel noise added, is such a draw.
            net.logits[choice] -= np.log(-np.log(fraction(derive(key, choice))))
        is_legal = net.choices[choice] != NOBODY
        if is_legal and (best == NOBODY or net.logits[choice] > net.logits[best]):
            best = choice
    return net.choices[best]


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
    first, second, nothing = net.hidden[0], net.hidden[1], net.hidden[-1]
    linear(net.weights[FIRST], net.features, nothing, _RELU, first)
    linear(net.weights[SECOND], first, nothing, _RELU, second)
    linear(net.weights[SCORES], second, nothing, _PLAIN, first)
    for choice in range(len(net.logits)):
        net.logits[choice] = first[choice]


@inlined
def _run_arms(net: Net, arms: int, size: int) -> None:
    weights, features, hidden, logits = net.weights, net.features, net.hidden, net.logits
    shared, this, that, nothing = hidden[arms], hidden[arms + 1], hidden[arms + 2], hidden[arms + 3]
    linear(weights[TABLE_IN], features[arms * size :], nothing, _PLAIN, shared)
    pooled, context = this, that
    for arm in range(arms):
        linear(weights[ARM_IN], features[arm * size : (arm + 1) * size], shared, _RELU, hidden[arm])
        add(pooled if arm else nothing, hidden[arm], POOLING, pooled)
        logits[arm] = 0
    linear(weights[CONTEXT], pooled, shared, _RELU, context)
    if net.choices[arms] != NOBODY:
        linear(weights[PASS_SCORE], context, nothing, _PLAIN, this)
        logits[arms] = this[0]

    linear(weights[CONTEXT_OUT], context, nothing, _PLAIN, shared)
    for arm in range(arms):
        # A seven is worth what it is worth on both its arms.
        choice = arm & ~1 if features[arm * size + UNOPENED] else arm
        if net.choices[choice] != NOBODY:
            linear(weights[ARM_OUT], hidden[arm], shared, _RELU, this)
            linear(weights[JUDGE], this, nothing, _RELU, that)
            linear(weights[SCORE], that, nothing, _PLAIN, this)
            logits[choice] += this[0]
