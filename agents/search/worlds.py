"""Worlds for a search: proposed cheaply, and then weighed by an agent's own probabilities."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys

from ..agent import Agent
from .proposals import propose, with_hands

_KEPT = 0.5  # a world is sure to be kept only if it has this share of the mean weight


@dataclasses.dataclass(frozen=True)
class Opponent:
    """How the other seats are taken to have chosen."""

    agent: Agent
    sharpness: float = 1.0  # the power to which its probabilities are raised
    stray: float = 1e-6  # the share of its choices that are any legal move; never 0
    whim: float = 0.02  # the same, for the habits by which worlds are proposed

    def chances(self, observations: Array, masks: Array, actions: Array) -> Array:
        odds = self.agent.probabilities(observations, masks) ** self.sharpness
        chosen = odds[np.arange(len(odds)), actions] / odds.sum(axis=1)
        return (1 - self.stray) * chosen + self.stray / masks.sum(axis=1)


class Worlds(NamedTuple):
    """Each field has a row for each world."""

    games: Games
    start: Array  # which of the starts it fits
    weight: Array
    copies: Array  # how many of the proposals it stands for


def likely_worlds(
    starts: Games, keys: Array, opponent: Opponent, proposals: int, *, merge: bool = True
) -> Worlds:
    """Deals that seat 0 of each start cannot tell from it, weighted by the opponents' moves.

    With `merge`, a deal that is proposed many times is given once.
    """
    hands, proposed = propose(starts, keys, proposals, opponent.whim)
    start = np.repeat(np.arange(len(starts)), proposals)
    hands, proposed = hands.reshape(len(start), -1), proposed.reshape(len(start), -1)
    names = keys[start] if merge else child_keys(keys[:, None], np.arange(proposals)).ravel()
    for hand in hands.T:
        names = child_keys(names, hand)
    rows, copies = _distinct(start, names)[::2]
    start, hands, proposed, names = start[rows], hands[rows], proposed[rows], names[rows]
    games, weight = with_hands(starts[start], hands, names), copies.astype(float)

    kept, size = np.arange(len(start)), len(starts)
    for seat in range(1, starts.rules.players):
        # A seat's choices depend on no hand but its own, and late in a deal there are few of those.
        firsts, same, _ = _distinct(start[kept], hands[kept, seat])
        choices = games[kept[firsts]].choices(seat)
        chances = opponent.chances(choices.observations, choices.masks, choices.action)
        real = np.bincount(choices.game, np.log(chances), len(firsts))[same]
        logs, most = np.log(weight[kept] / proposed[kept, seat]) + real, np.full(size, -np.inf)
        np.maximum.at(most, start[kept], logs)
        weight[kept] = np.exp(logs - most[start[kept]])

        # A light world is mostly dropped, and otherwise stands in for those that were.
        totals = np.bincount(start[kept], weight[kept], size)
        bar = (_KEPT * totals / np.bincount(start[kept], minlength=size).clip(1))[start[kept]]
        lucky = weight[kept] >= bar * child_keys(names[kept], np.array(seat)) / 2.0**63
        weight[kept] = np.maximum(weight[kept], bar)
        kept = kept[lucky]
    return Worlds(games[kept], start[kept], weight[kept], copies[kept])


def _distinct(start: Array, names: Array) -> tuple[Array, Array, Array]:
    """The first row of each distinct pair, each row's pair, and how many rows each pair has."""
    order = np.lexsort((names, start))
    is_new = np.r_[True, (np.diff(start[order]) != 0) | (np.diff(names[order]) != 0)]
    same = np.empty_like(order)
    same[order] = is_new.cumsum() - 1
    return order[is_new], same, np.bincount(same)
