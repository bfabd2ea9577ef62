"""Comparing agents. A `Match` is played and gives a `Result`; several of those make a `Report`."""

# The way of a figure: `metrics` counts it for each shuffle, and `result.result_of` gives it its
# interval, by `support.statistics.estimate`. `comparison` sets results side by side. `report` holds
# them as `rows`, and `report_sections` lays those out for a reader.

from ..support.statistics import Estimate
from .api import compare, evaluate, league, suite
from .report import Report
from .result import Result

__all__ = ["Estimate", "Report", "Result", "compare", "evaluate", "league", "suite"]
