"""Means with 95% intervals."""

import dataclasses
import math

import numpy as np
from scipy.special import stdtrit

from fantan_env.arrays import Array

Bounds = tuple[float, float]  # the least and the most that a value could be

Z = 1.96  # the normal distribution's margin, in standard errors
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
        """Whether the mean is off the middle, so that `mean ± margin` would mislead."""
        return not math.isclose(self.mean - self.low, self.high - self.mean, abs_tol=_ROUNDING)

    def __str__(self) -> str:
        return written(self)


def written(found: Estimate, digits: int = 3, sign: str = "+", unit: str = "") -> str:
    """`mean ± margin`, or `mean (low to high)`. Only an exact figure shows a margin of 0."""
    shown = min(max(found.mean, found.low), found.high)  # An unbiased mean may be past a bound.
    mean, low, high = (f"{part:{sign}.{digits}f}" for part in (shown, found.low, found.high))
    if found.lopsided:
        return f"{mean}{unit} ({low} to {high})"
    margin = max(found.margin, 10**-digits) if found.margin > _ROUNDING else 0
    return f"{mean}{unit} ± {margin:.{digits}f}"


def estimate(values: Array, bounds: Bounds | None = None) -> Estimate:
    """Student's interval for the mean of independent values.

    Given `bounds`, it stays within them. Values that are all alike say nothing of the spread, so
    it then allows for as many values at either bound as could have been missed (Clopper and
    Pearson's limit). Leave `bounds` out only where values that are alike must be exact.
    """
    mean, spread, size = float(np.mean(values)), np.std(values, ddof=1), len(values)
    if bounds and spread <= _ROUNDING:
        missed = 1 - _TAIL ** (1 / size)
        low, high = (mean + missed * (bound - mean) for bound in bounds)
        return Estimate(mean, low, high)
    margin = float(stdtrit(size - 1, 1 - _TAIL) * spread / size**0.5)
    found = Estimate(mean, mean - margin, mean + margin)
    return within(found, bounds) if bounds else found


def unseen(swing: float, size: int) -> float:
    """How far a mean may be off because of cases too rare to be among its `size` values.

    What never happens in n tries may still have a chance of 3/n (the rule of three), and each
    such case is taken to move a value by `swing`. Student's interval knows nothing of them.
    """
    return 3 * swing / size


def skewed_estimate(values: Array, *margins: float) -> Estimate:
    """The mean of independent values that are mostly small and now and then large.

    A sample with too few of the large ones understates both its mean and its spread. So Student's
    margin grows by the skewness term of the Cornish-Fisher expansion (Johnson's correction).
    `margins` are further independent errors, such as `unseen`.
    """
    found, offsets = estimate(values), values - np.mean(values)
    lean = 0 if all_alike(values) else abs(np.sum(offsets**3) / np.sum(offsets**2)) / len(values)
    margin = math.hypot(found.margin + (2 * Z**2 + 1) / 6 * lean, *margins)
    return Estimate(found.mean, found.mean - margin, found.mean + margin)


def within(found: Estimate, bounds: Bounds) -> Estimate:
    """The same mean, with an interval that holds only what can happen.

    An unbiased mean may itself stray past a bound. Its interval then starts from that bound.
    """
    stray = found.mean - float(np.clip(found.mean, *bounds))
    low, high = np.clip([found.low - stray, found.high - stray], *bounds).tolist()
    return Estimate(found.mean, low, high)


def scaled(found: Estimate, scale: float, shift: float = 0) -> Estimate:
    """The same figure in another unit."""
    mean, *ends = (scale * part + shift for part in dataclasses.astuple(found))
    return Estimate(mean, *sorted(ends))


def gaps(bounds: Bounds) -> Bounds:
    """The bounds of a difference between two values that have these."""
    low, high = bounds
    return low - high, high - low


def independent_difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """Adds the errors on each side apart, since either may be lopsided (Zou and Donner's way)."""
    mean = ours.mean - theirs.mean
    below = math.hypot(ours.mean - ours.low, theirs.high - theirs.mean)
    above = math.hypot(ours.high - ours.mean, theirs.mean - theirs.low)
    return Estimate(mean, mean - below, mean + above)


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
