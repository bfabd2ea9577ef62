"""Sampling worlds (determinizations) that explain the play, in three ways.

`sampled_worlds` is MCMC, whose independent chains give an honest interval.
`weighted_worlds` is importance sampling from `proposals`, for search, which needs only speed.
`resampled_worlds` gives honest intervals from those proposals too, wherever they fit the play.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.keys import child_key, child_keys
from fantan_env.notation import CARDS
from fantan_env.observation.layout import Observation

from ..support.statistics import Estimate, student_margin, unseen
from .choice_model import usual_odds
from .mcmc import Chains
from .opponent_model import OpponentModel
from .proposals import propose, with_hands

_LEAST_EPSILON = 0.02  # in burn-in: it lets a chain cross the worlds that leave a move unexplained
_CHAINS, _MOST_CHAINS = 0.25, 512  # for each world, and in all
_BURN_IN = 0.2  # steps for each turn of the opponents, times the root of `worlds`
_THINNING = 4  # steps from one world of a chain to the next
_FEWEST_CHAINS = 6  # that must explain every move, or else `_LEAST_EPSILON` is kept
_UNIFORM, _MOST_UNIFORM = 16, 20_000  # uniform worlds for each world, and in all
_KEPT = 0.5  # a weighted world is sure to be kept only if it has this share of the mean weight
_SPARE, _LENGTH = 3, 12  # a round's proposals for each world, and for each of its chains
_ROUNDS, _ROUNDS_OF_BOTS = 2, 8  # the most, since each proposal asks the opponents about it
_FEWEST_EFFECTIVE = 16  # worlds, by Kish's formula, that the weighted proposals must be worth
_STRICT_WORLDS = 256  # Their chains are enough for some to explain every move.
_PROPOSAL_EPSILON = 0.1
_BLOCK = 8  # resampled worlds that count as one chain, for the noise in beliefs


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
        mean, lengths = float(np.mean(values)), np.bincount(self.chains)
        spread = student_margin(np.bincount(self.chains, values - mean) / lengths.mean())
        margin = max(spread, unseen(swing, len(self.games)))
        return Estimate(mean, mean - margin, mean + margin)


class WeightedWorlds(NamedTuple):
    """The worlds of many positions. Each field has a row for each world."""

    games: Games
    start: Array  # which of the positions it fits
    weight: Array  # its importance weight
    copies: Array  # how many of the proposals it stands for


def sampled_worlds(
    observation: Observation, seed: int, rules: Rules, opponents: OpponentModel, worlds: int
) -> Worlds:
    """About so many worlds, from chains that start at uniform draws."""
    size = int(np.clip(_CHAINS * worlds, 2 * _FEWEST_CHAINS, _MOST_CHAINS))
    number = min(_UNIFORM * worlds, _MOST_UNIFORM)
    uniform = Games.from_observation(observation, rules, worlds=number, seed=seed)
    keys = child_keys(child_key(seed, 3), np.arange(size))
    starts, keys, opponents = _burned_in(uniform[:size], keys, opponents, worlds)

    length = round(worlds / len(starts))
    games = Games.of(Chains(starts, 0, opponents, keys >> 1).sample(length, _THINNING))
    hands = games.hands().reshape(length, len(starts), rules.players, CARDS)
    beliefs = _beliefs(hands, uniform.hands().mean(axis=0))
    return Worlds(games, np.tile(np.arange(len(starts)), length), beliefs, opponents.epsilon)


def _burned_in(
    starts: Games, keys: Array, opponents: OpponentModel, worlds: int
) -> tuple[Games, Array, OpponentModel]:
    """Run chains until they forget their starts. Gives the worlds, keys and model to go on with."""
    lenient = dataclasses.replace(opponents, epsilon=max(opponents.epsilon, _LEAST_EPSILON))
    loose = Chains(starts, 0, lenient, keys)
    theirs = starts.turn[0] * (1 - 1 / starts.rules.players)
    for _ in range(math.ceil(_BURN_IN * math.sqrt(worlds) * theirs)):
        loose.step()
    if opponents.epsilon < _LEAST_EPSILON:  # Rejection sampling takes the extra epsilon out again.
        odds = np.exp(Chains(loose.games, 0, opponents, keys).log_likelihood - loose.log_likelihood)
        kept = child_keys(keys, np.array(0)) / 2.0**63 * odds.max() < odds
        if kept.sum() >= _FEWEST_CHAINS:
            return loose.games[kept], keys[kept], opponents
    return loose.games, keys, lenient


def resampled_worlds(
    observation: Observation, seed: int, rules: Rules, opponents: OpponentModel, worlds: int
) -> Worlds:
    """At most about so many worlds, by sampling importance resampling (Rubin, 1987).

    There are fewer if few proposals explain the play. If hardly any do, they come from MCMC.
    """
    chains = max(2 * _FEWEST_EFFECTIVE, worlds * _SPARE // _LENGTH)
    rounds = _ROUNDS_OF_BOTS if opponents.cheap else _ROUNDS
    starts, hands, logs = [], np.empty((0, rules.players), np.int64), np.empty(0)
    for key in child_keys(seed, np.arange(rounds)).tolist():
        starts.append(Games.from_observation(observation, rules, worlds=chains, seed=key))
        more_hands, more_logs = _proposed(starts[-1], key, opponents)
        hands, logs = np.vstack([hands, more_hands]), np.r_[logs, more_logs]
        weights = np.exp(logs - logs.max()) if logs.max() > -np.inf else np.zeros(len(logs))
        effective = weights.sum() ** 2 / max(1, (weights**2).sum())
        if effective >= max(worlds / 2, _FEWEST_EFFECTIVE):
            break
    if effective < _FEWEST_EFFECTIVE:
        return _from_chains(observation, seed, rules, opponents, worlds)

    size = math.ceil(min(worlds, 2 * effective) / _BLOCK) * _BLOCK
    evenly = (np.arange(size) + key / 2.0**63) / size
    rows = np.searchsorted(weights.cumsum(), evenly * weights.sum()).clip(max=len(weights) - 1)
    keys = child_keys(seed, rounds + np.arange(size))
    games = with_hands(Games.of(starts)[rows // _LENGTH], hands[rows], keys)
    fitting = Games.from_observation(observation, rules, worlds=_UNIFORM * 64, seed=seed)
    blocks = games.hands().reshape(-1, _BLOCK, rules.players, CARDS).swapaxes(0, 1)
    beliefs = _beliefs(blocks, fitting.hands().mean(axis=0))
    numbers = np.unique(rows // _LENGTH, return_inverse=True)[1]
    return Worlds(games, numbers, beliefs, opponents.epsilon)


def joined(batches: Sequence[Worlds]) -> Worlds:
    """Independent batches of one position's worlds, as one."""
    firsts = np.cumsum([0, *(one.chains.max() + 1 for one in batches[:-1])])
    return Worlds(
        Games.of(one.games for one in batches),
        np.concatenate([one.chains + first for one, first in zip(batches, firsts, strict=True)]),
        np.average([one.beliefs for one in batches], 0, [len(one.games) for one in batches]),
        max(one.stray for one in batches),
    )


def _from_chains(
    observation: Observation, seed: int, rules: Rules, opponents: OpponentModel, worlds: int
) -> Worlds:
    """Such worlds cost more, so there are fewer. But without an epsilon, most chains are lost."""
    asked = max(_FEWEST_EFFECTIVE, worlds // (2 if opponents.cheap else 4))
    if opponents.epsilon < _LEAST_EPSILON:
        asked = max(worlds, min(4 * worlds, _STRICT_WORLDS))
    found = sampled_worlds(observation, seed, rules, opponents, asked)
    return dataclasses.replace(found, games=found.games[:worlds], chains=found.chains[:worlds])


def _proposed(starts: Games, key: int, opponents: OpponentModel) -> tuple[Array, Array]:
    """The hands of a short chain from each start, and their log weights, all on one scale."""
    players, odds = starts.rules.players, usual_odds(starts.rules, _PROPOSAL_EPSILON)
    keys = child_keys(key, -1 - np.arange(len(starts)))
    hands, proposed = (one.reshape(-1, players) for one in propose(starts, keys, _LENGTH, odds))
    start = np.arange(len(hands)) // _LENGTH
    games, logs = with_hands(starts[start], hands, keys[start]), np.zeros(len(hands))
    for seat in range(1, players):
        if logs.max() == -np.inf:
            break
        # As in `weighted_worlds`, a light proposal is dropped, or stands in for those that were.
        bar = logs.max() + np.log(np.exp(logs - logs.max()).mean())
        luck = child_keys(child_keys(key, np.array([-(2**32) - seat])), np.arange(len(logs)))
        logs = np.where(np.exp(logs - bar) > luck / 2.0**63, np.maximum(logs, bar), -np.inf)
        alive = np.flatnonzero(logs > -np.inf)
        _, firsts, same = np.unique(hands[alive, seat], return_index=True, return_inverse=True)
        real = _log_likelihoods(games[alive[firsts]], seat, opponents)[same]
        logs[alive] += real - np.log(proposed[alive, seat])
    return hands, logs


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
        real = _log_likelihoods(games[kept[firsts]], seat, opponents)[same]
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


def _log_likelihoods(games: Games, seat: int, opponents: OpponentModel) -> Array:
    """Of one seat's choices in each game."""
    made = games.choices(seat)
    likelihoods = opponents.likelihoods(made.seat, made.observations, made.masks, made.action)
    with np.errstate(divide="ignore"):
        return np.bincount(made.game, np.log(likelihoods), len(games))


def _distinct(start: Array, names: Array) -> tuple[Array, Array, Array]:
    """The first row of each distinct pair, each row's pair, and how many rows each pair has."""
    order = np.lexsort((names, start))
    is_new = np.r_[True, (np.diff(start[order]) != 0) | (np.diff(names[order]) != 0)]
    same = np.empty_like(order)
    same[order] = is_new.cumsum() - 1
    return order[is_new], same, np.bincount(same)
