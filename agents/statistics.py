"""Means with 95% intervals."""

import dataclasses

import numpy as np
from scipy.special import stdtrit

from fantan_env.arrays import Array

Bounds = tuple[float, float]  # the least and the most that a value could be

_TAIL = 0.025
_ROUNDING = 1e-12


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        """Half the interval's width."""
        return (self.high - self.low) / 2

    @property
    def lopsided(self) -> bool:
        """Whether the mean is so far from the middle that `mean ± margin` would mislead."""
        return abs(self.mean - (self.low + self.high) / 2) > self.margin / 4 + _ROUNDING

    def __str__(self) -> str:
        if self.lopsided:
            return f"{self.mean:+.3f} ({self.low:+.3f} to {self.high:+.3f})"
        return f"{self.mean:+.3f} ± {self.margin:.3f}"


def estimate(values: Array, bounds: Bounds | None = None) -> Estimate:
    """Student's interval for the mean of independent values.

    Values that are all alike say nothing of the spread. Given `bounds`, the interval then allows
    for as many values at either bound as could have been missed (Clopper and Pearson's limit).
    Leave `bounds` out only where values that are alike must be exact.
    """
    mean, spread, size = float(np.mean(values)), np.std(values, ddof=1), len(values)
    if bounds and spread <= _ROUNDING:
        missed = 1 - _TAIL ** (1 / size)
        low, high = (mean + missed * (bound - mean) for bound in bounds)
        return Estimate(mean, low, high)
    margin = float(stdtrit(size - 1, 1 - _TAIL) * spread / size**0.5)
    return Estimate(mean, mean - margin, mean + margin)


def unpaired_difference(ours: Array, theirs: Array) -> Estimate:
    """Welch's interval for the difference between the means of two independent samples."""
    from scipy import stats  # It is slow to import.

    mean = float(ours.mean() - theirs.mean())
    if all_alike(ours) or all_alike(theirs):  # SciPy warns of this, and it comes to Student's.
        margin = max(estimate(ours).margin, estimate(theirs).margin)
        return Estimate(mean, mean - margin, mean + margin)
    low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    return Estimate(mean, float(low), float(high))


def all_alike(values: Array) -> bool:
    return bool(np.ptp(values) <= _ROUNDING)
