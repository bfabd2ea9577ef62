"""Means with 95% intervals. The unit is the shuffle, since its games are not independent."""

import dataclasses

import numpy as np
from scipy.special import stdtrit

from fantan_env.arrays import Array
from fantan_env.rules import Rules

from .playing import PER_DEAL, TALLIES, WHOLE_WIN


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ± {self.margin:.3f}"


def estimate(values: Array) -> Estimate:
    """Student's interval for the mean of independent values."""
    mean, size = float(np.mean(values)), len(values)
    margin = float(stdtrit(size - 1, 0.975) * np.std(values, ddof=1) / size**0.5)
    return Estimate(mean, mean - margin, mean + margin)


def unpaired_difference(ours: Array, theirs: Array) -> Estimate:
    """Welch's interval for the difference between the means of two independent samples."""
    mean, sizes = float(ours.mean() - theirs.mean()), np.array([len(ours), len(theirs)])
    errors = np.array([ours.var(ddof=1), theirs.var(ddof=1)]) / sizes
    if not errors.any():
        return Estimate(mean, mean, mean)
    freedom = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    margin = float(stdtrit(freedom, 0.975) * errors.sum() ** 0.5)
    return Estimate(mean, mean - margin, mean + margin)


def metrics(rules: Rules) -> list[str]:
    """What there is to report under these rules."""
    absent = {
        "chips": not rules.has_chips,
        "points": rules.scoring == "cards" and rules.reward_mode != "points",
    }
    per_deal = [name for name in PER_DEAL if not absent.get(name)]
    return [*per_deal, "series_won"] if rules.series_to else per_deal


def headline(rules: Rules) -> str:
    """The metric that the rules' reward stands for, on which agents are ranked."""
    if rules.reward_mode == "win":
        return "series_won" if rules.series_to else "win_rate"
    return rules.reward_mode


def direction(metric: str) -> int:
    """1 where more is better, and -1 where less is."""
    return -1 if metric == "points" else 1


def per_shuffle(tallies: Array, metric: str) -> Array:
    """One value for each shuffle, whose mean and spread give the metric and its interval."""
    totals = tallies[:, :, TALLIES.index(metric)].sum(axis=1)
    if metric == "series_won":
        return totals / (WHOLE_WIN * tallies.shape[1])
    deals = tallies[:, :, TALLIES.index("deals")].sum(axis=1)
    if (deals == deals[0]).all():
        return totals / deals
    # Series differ in length, so a figure per deal is a ratio. This is the delta method for it.
    ratio = totals.sum() / deals.sum()
    return ratio + (totals - ratio * deals) / deals.mean()
