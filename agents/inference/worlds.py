"""Worlds that explain the play, drawn by either of two Metropolis kernels.

`sampled_worlds` runs the reversible chains, whose independence gives an honest interval.
`weighted_worlds` is importance sampling from the fast kernel, for search, which needs only speed.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys
from fantan_env.observation.layout import Observation

from ..statistics import Estimate, estimate, unseen
from .chains import Chains
from .odds import usual_odds
from .opponent_model import OpponentModel
from .proposals import propose, with_hands

_LEAST_EPSILON = 0.02  # in burn-in: it lets a chain cross the worlds that leave a move unexplained
_CHAINS, _MOST_CHAINS = 0.25, 512  # for each world, and in all
_BURN_IN = 0.2  # steps for each turn of the opponents, times the root of `worlds`
_THINNING = 4  # steps from one world of a chain to the next
_FEWEST_CHAINS = 6  # that must explain every move, or else `_LEAST_EPSILON` is kept
_UNIFORM, _MOST_UNIFORM = 16, 20_000  # uniform worlds for each world, and in all
_KEPT = 0.5  # a weighted world is sure to be kept only if it has this share of the mean weight


@dataclasses.dataclass(frozen=True)
class Worlds:
    """Deals that a viewer, who is seat 0, cannot tell from the true one.

    Worlds from one chain resemble each other, and the chains are independent.
    """

    games: Games
    chains: Array  # the number of each game's chain
    beliefs: Array  # [seat, 52]: the chance that each seat holds each card
    stray: float  # the share of the opponents' choices that were taken to be any legal move

    def estimate(self, values: Array, swing: float = 0.0) -> Estimate:
        """The expectation of something, from its value in each of the games.

        The interval counts each chain as one sample. It also allows for worlds too rare to have
        been drawn, in which the value differs by `swing`.
        """
        if np.shape(values) != self.chains.shape:
            raise FanTanError(f"give one value for each of {len(self.games)} worlds")
        found = estimate(np.bincount(self.chains, values) / np.bincount(self.chains))
        margin = max(found.margin, unseen(swing, len(self.games)))
        return Estimate(found.mean, found.mean - margin, found.mean + margin)


class WeightedWorlds(NamedTuple):
    """The worlds of many positions. Each field has a row for each world."""

    games: Games
    start: Array  # which of the positions it fits
    weight: Array  # its importance weight
    copies: Array  # how many of the proposals it stands for


def sampled_worlds(
    observations: Sequence[Observation],
    seeds: Sequence[int],
    rules: Rules,
    opponents: OpponentModel,
    worlds: int,
) -> list[Worlds]:
    """About so many worlds for each observation. They do not depend on the other observations."""
    size, starts, uniform = int(np.clip(_CHAINS * worlds, 2 * _FEWEST_CHAINS, _MOST_CHAINS)), [], []
    for observation, seed in zip(observations, seeds, strict=True):
        number = min(_UNIFORM * worlds, _MOST_UNIFORM)
        fitting = Games.from_observation(observation, rules, worlds=number, seed=seed)
        starts.append(fitting[:size])
        uniform.append(fitting.hands().mean(axis=0))
    keys = child_keys(child_keys(np.array(seeds), np.array(3))[:, None], np.arange(size))
    games, kept, epsilons = _burned_in(Games.of(starts), keys, opponents, worlds)

    owners, lengths = np.nonzero(kept)[0], np.rint(worlds / kept.sum(axis=1)).astype(int)
    chains = Chains(games[kept.ravel()], 0, opponents, keys[kept] >> 1, epsilons[owners])
    drawn = [chains.worlds()]
    for taken in range(1, lengths.max()):
        chains.step(_THINNING * (taken < lengths[owners]))
        drawn.append(chains.worlds())

    found, every = [], Games.of(drawn)
    for owner, length in enumerate(lengths):
        rows = np.flatnonzero(owners == owner) + len(owners) * np.arange(length)[:, None]
        own, numbers = every[rows.ravel()], np.indices(rows.shape)[1].ravel()
        beliefs = _beliefs(own.hands().reshape(*rows.shape, rules.players, -1), uniform[owner])
        found.append(Worlds(own, numbers, beliefs, float(epsilons[owner])))
    return found


def _burned_in(
    starts: Games, keys: Array, opponents: OpponentModel, worlds: int
) -> tuple[Games, Array, Array]:
    """Run chains, with keys as [observation, chain], until they forget their starts.

    Gives their worlds, which of them to go on from, and each observation's epsilon.
    """
    epsilon = opponents.epsilon
    loose = Chains(starts, 0, opponents, keys.ravel(), max(epsilon, _LEAST_EPSILON))
    theirs = starts.turn * (1 - 1 / starts.rules.players)
    loose.step(np.ceil(_BURN_IN * math.sqrt(worlds) * theirs).astype(int))
    if epsilon >= _LEAST_EPSILON:
        return loose.games, np.ones(keys.shape, bool), np.full(len(keys), epsilon)

    # Rejection sampling takes the extra epsilon out again.
    strict = Chains(loose.games, 0, opponents, keys.ravel())
    odds = np.exp(strict.log_likelihood - loose.log_likelihood).reshape(keys.shape)
    kept = child_keys(keys, np.array(0)) / 2.0**63 * odds.max(axis=1, keepdims=True) < odds
    enough = kept.sum(axis=1) >= _FEWEST_CHAINS
    return loose.games, kept | ~enough[:, None], np.where(enough, epsilon, _LEAST_EPSILON)


def _beliefs(hands: Array, uniform: Array) -> Array:
    """How often each seat holds each card, from hands as [world, chain, seat, 52].

    That is drawn towards `uniform` as far as noise explains the difference (James and Stein's
    rule), so what could be is never ruled out.
    """
    by_chain = hands.mean(axis=0)
    found = by_chain.mean(axis=0)
    noise = by_chain.var(axis=0, ddof=1).sum() / len(by_chain)
    distance = ((found - uniform) ** 2).sum()
    doubt = max(noise / distance, 1 / hands[:, :, 0, 0].size) if noise < distance else 1.0
    return found + doubt * (uniform - found)


def weighted_worlds(
    starts: Games,
    keys: Array,
    opponents: OpponentModel,
    proposals: int,
    proposal_epsilon: float,
    *,
    merge: bool = True,
) -> WeightedWorlds:
    """Worlds for seat 0 of each start, proposed by the usual choice model and then weighted.

    With `merge`, a deal that is proposed many times is given once.
    """
    hands, proposed = propose(starts, keys, proposals, usual_odds(starts.rules, proposal_epsilon))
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
        seen = choices.observations, choices.masks
        likelihoods = opponents.likelihoods(choices.seat, *seen, choices.action)
        real = np.bincount(choices.game, np.log(likelihoods), len(firsts))[same]
        logs, most = np.log(weight[kept] / proposed[kept, seat]) + real, np.full(size, -np.inf)
        np.maximum.at(most, start[kept], logs)
        weight[kept] = np.exp(logs - most[start[kept]])

        # A light world is mostly dropped, and otherwise stands in for those that were.
        totals = np.bincount(start[kept], weight[kept], size)
        bar = (_KEPT * totals / np.bincount(start[kept], minlength=size).clip(1))[start[kept]]
        lucky = weight[kept] >= bar * child_keys(names[kept], np.array(seat)) / 2.0**63
        weight[kept] = np.maximum(weight[kept], bar)
        kept = kept[lucky]
    return WeightedWorlds(games[kept], start[kept], weight[kept], copies[kept])


def _distinct(start: Array, names: Array) -> tuple[Array, Array, Array]:
    """The first row of each distinct pair, each row's pair, and how many rows each pair has."""
    order = np.lexsort((names, start))
    is_new = np.r_[True, (np.diff(start[order]) != 0) | (np.diff(names[order]) != 0)]
    same = np.empty_like(order)
    same[order] = is_new.cumsum() - 1
    return order[is_new], same, np.bincount(same)
