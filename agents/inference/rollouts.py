"""Valuing a move by playing its deal out: a rollout (Tesauro and Galperin, 1996).

The opponent model plays the other seats, and a *rollout policy* makes the viewer's later moves.
"""

import numpy as np

from fantan_env import Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.keys import checked_seed, child_key
from fantan_env.game.play_outs import Aim, deal_values
from fantan_env.game.rewind import as_one_deal

from ..agent import Player
from ..support.statistics import Estimate, estimate
from .opponent_model import OpponentModel

_AT_ONCE = 2048  # shuffles


def action_values(
    worlds: Games,
    actions: Array | None,
    opponents: OpponentModel,
    rollout_policy: Player,
    aim: Aim = "points",
) -> Array:
    """What each world's deal brings the seat to move, if it takes that world's action.

    Without `actions`, the rollout policy makes this move too. Copies of a world draw alike, so the
    difference of two values is a paired estimate of one action's advantage over the other.
    """
    lineup, seats = (rollout_policy, *opponents.agents), worlds.seat
    actions, values = None if actions is None else worlds._legal(actions), np.empty(len(worlds))
    # A user's policy may draw by a row's place in its batch, so a seed's figures depend on these.
    batches = seats * (len(set(lineup)) > 1 and opponents.seatings is None)
    for rows in (batches == batch for batch in np.unique(batches)):
        tables, first = worlds[rows]._tables, None if actions is None else actions[rows]
        picks = slice(None) if opponents.seatings is None else opponents.seatings[rows]
        by_seat = deal_values(
            worlds.rules, tables, lineup, first, first_seats=seats[rows], aim=aim, picks=picks
        )
        values[rows] = by_seat[np.arange(len(tables)), seats[rows]]
    return values


def par(rules: Rules, opponents: OpponentModel, policy: Player, deals: int, seed: int) -> Estimate:
    """What a policy expects from a deal, over so many fresh shuffles, each from every seat.

    Where all play alike and the rewards sum to zero, that is exactly 0 and nothing is played.
    """
    lineup, values = (policy, *opponents.agents), []
    all_alike = len(set(lineup)) == 1
    if all_alike and unit_of(rules) != "points":
        return Estimate(0.0, 0.0, 0.0)
    for start in range(0, deals, _AT_ONCE):
        key = child_key(child_key(checked_seed(seed), -1), start)
        games = Games(min(_AT_ONCE, deals - start), seed=key, rules=rules)
        if all_alike:
            values.append(deal_values(rules, games._tables, lineup).mean(axis=1))
        else:
            by_seat = [
                deal_values(rules, games.copy()._tables, lineup, first_seats=seat)[:, seat]
                for seat in range(rules.players)
            ]
            values.append(np.mean(by_seat, axis=0))
    return estimate(np.concatenate(values))


def unit_of(rules: Rules) -> str:
    """The reward in which a deal is valued."""
    return as_one_deal(rules).reward_mode
