"""A network's move, in compiled code."""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled, inlined
from fantan_env.core.bits import Cards, count, lowest
from fantan_env.core.chance import Key, derive, fraction
from fantan_env.core.state import NOBODY, PASS_BIT, Packed, Table
from fantan_env.observation.encoding import read_mask, recall_turn

from .forward import Net, score_choices


@inlined
def known_moves(trained: Packed, legal: Cards) -> Cards:
    """The legal actions that a network trained under these rules has learned to choose among."""
    return legal if trained.voluntary_pass or legal == PASS_BIT else legal & ~PASS_BIT


@inlined
def network_move(
    trained: Packed, net: Net, table: Table, legal: Cards, sample: bool, key: Key
) -> int:
    if count(legal) == 1:
        return lowest(legal)
    score_choices(trained, net, table, legal)
    if sample:  # The highest logit, with Gumbel noise added, is a draw from the softmax.
        for choice in range(len(net.logits)):
            net.logits[choice] -= np.log(-np.log(fraction(derive(key, choice))))
    return net.choices[likeliest(net)]


@inlined
def likeliest(net: Net) -> int:
    """The legal choice with the highest logit."""
    best = NOBODY
    for choice in range(len(net.choices)):
        if net.choices[choice] != NOBODY and (
            best == NOBODY or net.logits[choice] > net.logits[best]
        ):
            best = choice
    return best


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
        legal = known_moves(trained[0], read_mask(masks[row]))
        if count(legal) > 1 and not recall_turn(rules[0], at[0], observations[row], legal, table):
            return False
        actions[row] = network_move(trained[0], net, table, legal, sample, keys[row])
        if len(logits):
            logits[row, actions[row]] = 0
            for choice in range(len(net.choices) if count(legal) > 1 else 0):
                if net.choices[choice] != NOBODY:
                    logits[row, net.choices[choice]] = net.logits[choice]
    return True
