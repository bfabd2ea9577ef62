"""Guessing the hidden hands. A world is one whole deal that fits everything public."""

import numpy as np

from fantan_env.compile.jit import apart, inlined
from fantan_env.core.bits import Cards, count
from fantan_env.core.deal import legal_actions, take_turn
from fantan_env.core.history import next_move
from fantan_env.core.state import Packed, Table

from ..network.choosing import known_moves, likeliest
from ..network.forward import Net, score_choices

# Opponents are taken to play the network's likelier moves more often than it would sample them,
# and now and then to play anything. So no choice, not even a voluntary pass, rules a world out.
_SHARPNESS, _WHIM = 2.0, 0.03


@apart
def replay_and_weigh(
    rules: Packed, trained: Packed, net: Net, known: Table, world: Table, least: float
) -> float:
    """Play the known moves in a freshly dealt world, and return how likely the opponents' were.

    Gives up, returning 0, as soon as that falls below `least`.
    """
    likelihood = 1.0
    while world.turn < known.turn:
        move, legal = next_move(known, world), legal_actions(rules, world)
        if world.seat != known.seat and count(legal) > 1:
            likelihood *= _chance_of(trained, net, world, legal, move)
            if likelihood < least:
                return 0.0
        take_turn(rules, world, move)
    return likelihood


@inlined
def _chance_of(trained: Packed, net: Net, table: Table, legal: Cards, move: int) -> float:
    score_choices(trained, net, table, known_moves(trained, legal))
    highest, chosen, total = net.logits[likeliest(net)], 0.0, 0.0
    for choice in range(len(net.choices)):
        if net.logits[choice] > -np.inf:
            odds = np.exp(_SHARPNESS * (net.logits[choice] - highest))
            chosen += odds * (net.choices[choice] == move)
            total += odds
    return (1 - _WHIM) * chosen / total + _WHIM / count(legal)
