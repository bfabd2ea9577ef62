"""An agent's result with the luck taken out, and where it loses most.

The fewer moves on which an agent departs from the reference, the less noise is left. So the
shuffles are split in two, and each half is measured against the policy that best imitates the
agent in the other. No game helps to choose its own reference, which keeps the figure unbiased.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fantan_env import FanTanError, Games, Rules, limits
from fantan_env.arrays import Array
from fantan_env.game.keys import checked_seed, child_key

from ..statistics import Estimate, skewed_estimate, within
from .gains import LuckFree, missed_departures
from .imitation import closest
from .kinds import breakdown
from .players import strongest

_BASELINE = 20  # shuffles of the reference, for each of the agent's
_MOST_FITTED, _MOST_JUDGED = 1000, 2000  # games
_USUAL_MISSES = 0.25  # of the choices; with fewer, each departure gets more worlds
_EFFORTS = 0.6, 1.5  # the least and the most
_JUDGING = 0.15  # the effort on where it loses


@dataclasses.dataclass(frozen=True)
class LuckFreeResult:
    """What `luck_free` found."""

    reward: Estimate  # for a game, in the rules' reward
    losses: list[dict[str, Any]]  # as `breakdown` gives them: what is lost to the judge's moves
    judge: str


def check_luck_free(rules: Rules, opponents: Any) -> None:
    """Raise `FanTanError` if games against these opponents could have no luck-free figure."""
    LuckFree(rules, opponents)


def luck_free(
    games: Games,
    seats: Any,
    opponents: Any,
    *,
    shuffles: Any = None,
    seed: int = 0,
    on_progress: Callable[[float], None] | None = None,
) -> LuckFreeResult:
    """The expected reward of whoever held a seat in these finished games, without their luck.

    `seats` is one seat, or one for each game, and the dealer must have been random or rotated.
    `opponents` is the agent that played the other seats, or a list leftward. Games that have the
    same label in `shuffles` count as one sample. `on_progress` is given the share done.
    """
    if not isinstance(games, Games):
        raise FanTanError("luck_free takes finished Games; Games.of makes them from a list")
    rules, seed = games.rules, checked_seed(seed)
    judge = LuckFree(rules, opponents, strongest(rules), effort=_JUDGING)
    others = judge.lineup.opponents
    judge.check(games, seats)
    seats, samples = np.broadcast_to(seats, len(games)), _numbered(shuffles, len(games))

    def tell(part: int, share: float) -> None:
        if on_progress:
            on_progress((part + share) / 3)

    values, margins = [], [missed_departures(rules, len(games))]
    for half in (0, 1):
        own, rest = samples % 2 == half, np.flatnonzero(samples % 2 != half)[:_MOST_FITTED]
        reference, missed = closest(rules, games[rest].choices(seats[rest]), others)
        effort = float(np.clip(_USUAL_MISSES / max(missed, 0.01), *_EFFORTS))
        engine, key = LuckFree(rules, others, reference, effort=effort), child_key(seed, half)
        gains = engine.gains(games[own], seats[own], key, functools.partial(tell, half))
        totals = np.bincount(samples[own] // 2, gains.total) / np.bincount(samples[own] // 2)
        baseline = engine.baseline(_BASELINE * len(totals), key)
        values.append(totals + baseline.mean)
        margins.append(baseline.margin * len(totals) / (samples.max() + 1))
    found = skewed_estimate(np.concatenate(values), *margins)

    judged = samples < max(2, (samples.max() + 1) * _MOST_JUDGED // len(games))
    gains = judge.gains(games[judged], seats[judged], seed, functools.partial(tell, 2))
    losses = breakdown(gains.departures, samples[judged])
    return LuckFreeResult(within(found, limits.return_bounds(rules)), losses, judge.reference.name)


def _numbered(shuffles: Any, games: int) -> Array:
    """Each game's sample, from 0."""
    labels = np.arange(games) if shuffles is None else np.asarray(shuffles)
    if labels.shape != (games,):
        raise FanTanError(f"shuffles must have a label for each of {games} games")
    samples = np.unique(labels, return_inverse=True)[1]
    if not samples.any():
        raise FanTanError("an interval needs at least two shuffles")
    return samples
