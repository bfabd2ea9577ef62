"""Worlds that explain the play, and what can be concluded from them."""

import dataclasses
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.keys import checked_seed, child_keys
from fantan_env.observation.layout import Observation
from fantan_env.rules import resolve_rules

from ..statistics import Estimate, estimate, unseen
from .chains import Chains
from .players import Lineup

USUAL_WORLDS, FEWEST_WORLDS, MOST_WORLDS = 256, 16, 20_000

_SLACK = 0.02  # lets a chain cross the worlds that leave a move unexplained
_CHAINS, _MOST_CHAINS = 0.25, 512  # for each world, and in all
_SETTLING = 0.2  # steps for each turn of the opponents, times the root of `worlds`
_BETWEEN = 4  # steps from one world of a chain to the next
_FEWEST_CHAINS = 6  # that must explain every move, or the opponents are taken to stray
_UNIFORM_WORLDS = 16  # for each world, but no more than `MOST_WORLDS`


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


def sample_worlds(
    observation: Observation,
    rules: Rules | None = None,
    *,
    opponents: Any = None,
    stray: float = 0.0,
    worlds: int = USUAL_WORLDS,
    seed: int | None = None,
    **rule_keywords: Any,
) -> Worlds:
    """About so many deals that fit an observation, each as likely as it makes the opponents' moves.

    The arguments are those of `analyse`, but the viewer need not be to move.
    """
    rules = resolve_rules(rules, rule_keywords)
    lineup = Lineup.of(rules, opponents)
    return sample_each([observation], [checked_seed(seed)], rules, lineup, stray, worlds)[0]


def sample_each(
    observations: Sequence[Observation],
    seeds: Sequence[int],
    rules: Rules,
    lineup: Lineup,
    stray: float,
    worlds: int,
) -> list[Worlds]:
    """`sample_worlds` for several observations at once, which is faster and gives the same."""
    check_settings(stray, worlds)
    size, starts, uniform = int(np.clip(_CHAINS * worlds, 2 * _FEWEST_CHAINS, _MOST_CHAINS)), [], []
    for observation, seed in zip(observations, seeds, strict=True):
        number = min(_UNIFORM_WORLDS * worlds, MOST_WORLDS)
        fitting = Games.from_observation(observation, rules, worlds=number, seed=seed)
        starts.append(fitting[:size])
        uniform.append(fitting.hands().mean(axis=0))
    keys = child_keys(child_keys(np.array(seeds), np.array(3))[:, None], np.arange(size))
    games, kept, strays = _settled(Games.of(starts), keys, lineup, stray, worlds)

    owners, lengths = np.nonzero(kept)[0], np.rint(worlds / kept.sum(axis=1)).astype(int)
    chains = Chains(games[kept.ravel()], np.array(0), lineup, keys[kept] >> 1, strays[owners])
    drawn = [chains.worlds()]
    for taken in range(1, lengths.max()):
        chains.step(_BETWEEN * (taken < lengths[owners]))
        drawn.append(chains.worlds())

    found, every = [], Games.of(drawn)
    for owner, length in enumerate(lengths):
        rows = np.flatnonzero(owners == owner) + len(owners) * np.arange(length)[:, None]
        own, numbers = every[rows.ravel()], np.indices(rows.shape)[1].ravel()
        beliefs = _beliefs(own.hands().reshape(*rows.shape, rules.players, -1), uniform[owner])
        found.append(Worlds(own, numbers, beliefs, float(strays[owner])))
    return found


def check_settings(stray: object, worlds: object) -> None:
    if not isinstance(stray, Real) or isinstance(stray, bool) or not 0 <= float(stray) <= 1:
        raise FanTanError(f"stray must be a share from 0 to 1, not {stray!r}")
    whole_number("worlds", worlds, FEWEST_WORLDS, MOST_WORLDS)


def _settled(
    starts: Games, keys: Array, lineup: Lineup, stray: float, worlds: int
) -> tuple[Games, Array, Array]:
    """Run chains, with keys as [observation, chain], until they forget their starts.

    Gives their worlds, which of them to go on from, and how far each observation's opponents stray.
    """
    viewer = np.array(0)
    loose = Chains(starts, viewer, lineup, keys.ravel(), max(stray, _SLACK))
    theirs = starts.turn * (1 - 1 / starts.rules.players)
    loose.step(np.ceil(_SETTLING * math.sqrt(worlds) * theirs).astype(int))
    if stray >= _SLACK:
        return loose.games, np.ones(keys.shape, bool), np.full(len(keys), stray)

    # Rejection sampling takes the slack out again.
    strict = Chains(loose.games, viewer, lineup, keys.ravel(), stray)
    odds = np.exp(strict.log_chance - loose.log_chance).reshape(keys.shape)
    kept = child_keys(keys, np.array(0)) / 2.0**63 * odds.max(axis=1, keepdims=True) < odds
    enough = kept.sum(axis=1) >= _FEWEST_CHAINS
    return loose.games, kept | ~enough[:, None], np.where(enough, stray, _SLACK)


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
