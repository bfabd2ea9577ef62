"""Worlds that explain the play, and what can be concluded from them."""

import dataclasses
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtrit

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.keys import checked_seed, child_key, child_keys
from fantan_env.observation.layout import Observation
from fantan_env.rules import resolve_rules

from ..statistics import Estimate
from .chains import Chains
from .players import Lineup

USUAL_WORLDS, FEWEST_WORLDS, MOST_WORLDS = 256, 16, 20_000

_SLACK = 0.03  # lets a chain cross the worlds that leave a move unexplained
_SETTLING, _BETWEEN = 10, 4  # steps for each world of a chain: before the first, and between them
_FEWEST_CHAINS = 4  # that must explain every move, or the opponents are taken to stray
_UNIFORM_WORLDS = 512


@dataclasses.dataclass(frozen=True)
class Worlds:
    """Deals that a viewer, who is seat 0, cannot tell from the true one.

    Worlds from one chain resemble each other, and the chains are independent.
    """

    games: Games
    weights: Array  # of each game; they sum to 1
    chains: Array  # the number of each game's chain
    beliefs: Array  # [seat, 52]: the chance that each seat holds each card
    stray: float  # the share of the opponents' choices that were taken to be any legal move

    def estimate(self, values: Array, swing: float = 0.0) -> Estimate:
        """The expectation of something, from its value in each of the games.

        The interval counts each chain as one sample. It also allows for worlds too rare to have
        been drawn, in which the value differs by `swing`.
        """
        if np.shape(values) != self.weights.shape:
            raise FanTanError(f"give one value for each of {len(self.games)} worlds")
        mean = float(self.weights @ values)
        shares = np.bincount(self.chains, self.weights)
        errors = np.bincount(self.chains, self.weights * (values - mean))
        freedom = 1 / (shares @ shares) - 1
        margin = stdtrit(freedom, 0.975) * math.sqrt(errors @ errors * (freedom + 1) / freedom)
        margin = float(max(margin, swing * 3 * (self.weights @ self.weights)))
        return Estimate(mean, mean - margin, mean + margin)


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
    """Worlds for several observations at once. Each one's depend on it and its own seed alone."""
    size, length = plan(stray, worlds)
    uniform = [
        Games.from_observation(observation, rules, worlds=_UNIFORM_WORLDS, seed=seed)
        for observation, seed in zip(observations, seeds, strict=True)
    ]
    starts = Games.of(games[:size] for games in uniform)
    keys = np.concatenate([child_keys(child_key(seed, 3), np.arange(size)) for seed in seeds])
    chains = Chains(starts, np.zeros_like(keys), lineup, keys, stray, _SLACK)
    for _ in range(_SETTLING * length):
        chains.step()

    drawn, log_weights = [], []
    for _ in range(length):
        for _ in range(_BETWEEN):
            chains.step()
        drawn.append(chains.worlds())
        log_weights.append(chains.log_weight)

    every, found = Games.of(drawn), []
    for number, fitting in enumerate(uniform):
        rows = np.arange(number * size, (number + 1) * size)
        games = every[(rows + len(starts) * np.arange(length)[:, None]).ravel()]
        found.append(_weighed(games, np.array(log_weights)[:, rows], stray, fitting))
    return found


def plan(stray: object, worlds: object) -> tuple[int, int]:
    """Check the settings, and give the number of chains and of worlds from each."""
    if not isinstance(stray, Real) or isinstance(stray, bool) or not 0 <= float(stray) <= 1:
        raise FanTanError(f"stray must be a share from 0 to 1, not {stray!r}")
    wanted = whole_number("worlds", worlds, FEWEST_WORLDS, MOST_WORLDS)
    length = round(math.sqrt(wanted) * 2 / 3)
    return round(wanted / length), length


def _weighed(games: Games, log_weights: Array, stray: float, uniform: Games) -> Worlds:
    """`log_weights` is [world, chain]."""
    weights = np.exp(log_weights - max(log_weights.max(), np.finfo(float).min))
    shares = weights.sum(axis=0)
    if shares.sum() ** 2 <= (_FEWEST_CHAINS - 1) * (shares @ shares):
        weights, stray = np.ones_like(weights), max(stray, _SLACK)
    weights /= weights.sum()
    chains = np.indices(weights.shape)[1].ravel()
    beliefs = _beliefs(games.hands(), weights, uniform.hands().mean(axis=0))
    kept = weights.ravel() > 0
    return Worlds(games[kept], weights.ravel()[kept], chains[kept], beliefs, float(stray))


def _beliefs(hands: Array, weights: Array, uniform: Array) -> Array:
    """How often each seat holds each card, drawn towards `uniform` as far as noise explains the
    difference (James and Stein's rule). So a card that could be somewhere is never ruled out."""
    by_chain = np.einsum("wc,wcsk->csk", weights, hands.reshape(*weights.shape, *uniform.shape))
    found = by_chain.sum(axis=0)
    noise = ((by_chain - weights.sum(axis=0)[:, None, None] * found) ** 2).sum()
    distance = ((found - uniform) ** 2).sum()
    doubt = max(noise / distance, 1 / weights.size) if noise < distance else 1.0
    return (found + doubt * (uniform - found)).round(12)  # so that what is certain is exactly 1
