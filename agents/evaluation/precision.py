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

from ..support.statistics import Bounds, Z, all_alike, unusual_share
from .comparison import at_each_table, difference_bounds
from .match import MOST_DEALS, Match
from .result import Result

_FEWEST = 100  # Below this, the normal approximation is not to be trusted.
_FEWEST_SITTINGS = 20  # whose means are nearer to normal
_FEWEST_UNUSUAL = 50  # where most values are alike; with fewer, the interval is widened
_MISSED = -math.log(0.025)  # the most unlike values that a sample with none could have expected


def pilot_for(matches: Sequence[Match]) -> list[Match]:
    """A tenth of each match as it was planned."""
    return [
        dataclasses.replace(
            match,
            deals=_at_least(match.deals // 10, match.length),
            stream=Stream.PILOT,
            luck_free=False,
        )
        for match in matches
    ]


def deals_for(precision: float, pilot: Sequence[Result]) -> int:
    """Enough shuffles to bring every headline figure and paired difference within `precision`."""
    samples = [(result.values, result._bounds) for result in pilot]
    for group in at_each_table(pilot):
        for one, other in itertools.combinations(group, 2):
            samples += [(one.values - other.values, difference_bounds(one, other))]
    length = pilot[0].sitting or 1
    finest = max(_margin_at(MOST_DEALS // length, *sample) for sample in samples)
    if precision < finest:
        raise FanTanError(
            f"precision {precision} needs more than the limit of {MOST_DEALS:,} shuffles; "
            f"the finest possible here is about {finest:.2g}"
        )
    needed = max(
        need(precision, *one) for one in samples for need in (_deals_for, _for_rare_values)
    )
    return _at_least(length * min(needed, MOST_DEALS // length), length)


def _at_least(deals: float, length: int) -> int:
    """So many shuffles or more, in whole sittings, and enough to be trusted."""
    return length * max(_FEWEST_SITTINGS, math.ceil(max(_FEWEST, deals) / length))


def _margin_at(deals: int, values: Array, bounds: Bounds | None) -> float:
    at_one = _deals_for(1, values, bounds) / deals
    return at_one if all_alike(values) else at_one**0.5


def _deals_for(precision: float, values: Array, bounds: Bounds | None) -> float:
    if all_alike(values):
        return _for_unseen_values(precision, bounds)
    # Two standard errors above the pilot's variance, so that the target is seldom missed.
    squares = (values - values.mean()) ** 2
    variance = float(squares.mean() + 2 * squares.std() / np.sqrt(len(values)))
    return (Z * variance**0.5 / precision) ** 2


def _for_rare_values(precision: float, values: Array, bounds: Bounds | None) -> float:
    """Enough to show their spread, unless fewer would do even if none of them came up."""
    share = unusual_share(values)
    if not 0 < share < 0.5:
        return 0
    return min(_FEWEST_UNUSUAL / share, _for_unseen_values(precision, bounds))


def _for_unseen_values(precision: float, bounds: Bounds | None) -> float:
    return _MISSED * (bounds[1] - bounds[0]) / 2 / precision if bounds else 0
