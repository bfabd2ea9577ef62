"""Choosing the number of shuffles for a wanted interval.

A pilot on other shuffles measures the spread, and is thrown away. The real run's length is fixed
before it starts, so its own luck cannot stop it early.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.game.keys import Stream

from .comparison import at_each_table
from .match import MOST_DEALS, Match
from .runner import Runner

_FEWEST = 100  # Below this, the normal approximation is not to be trusted.
_Z = 1.96


def pilot_for(matches: Sequence[Match]) -> list[Match]:
    """A tenth of each match as it was planned."""
    return [
        dataclasses.replace(match, deals=max(_FEWEST, match.deals // 10), stream=Stream.PILOT)
        for match in matches
    ]


def deals_for(precision: float, pilot: Sequence[Match], runner: Runner) -> int:
    """Enough shuffles to bring every headline figure and paired difference within `precision`."""
    if not 0 < precision < math.inf:
        raise FanTanError(f"precision must be a number above 0, not {precision}")
    results = list(runner.results(pilot))
    samples = [result.values for result in results]
    for group in at_each_table(results):
        samples += [one.values - other.values for one, other in itertools.combinations(group, 2)]
    spread = max(map(_generous_variance, samples)) ** 0.5
    if _Z * spread / precision > MOST_DEALS**0.5:
        raise FanTanError(
            f"precision {precision} needs more than the limit of {MOST_DEALS:,} shuffles; "
            f"the finest possible here is about {_Z * spread / MOST_DEALS**0.5:.2g}"
        )
    return max(_FEWEST, math.ceil((_Z * spread / precision) ** 2))


def _generous_variance(values: Array) -> float:
    """Two standard errors above the pilot's variance, so that the target is seldom missed."""
    squares = (values - values.mean()) ** 2
    return float(squares.mean() + 2 * squares.std() / np.sqrt(len(values)))
