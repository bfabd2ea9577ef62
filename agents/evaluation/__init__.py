"""Comparing agents. A `Match` is played and gives a `Result`; several of those make a `Report`."""

from ..support.statistics import Estimate
from .api import compare, evaluate, league, suite
from .report import Report
from .result import Result

__all__ = ["Estimate", "Report", "Result", "compare", "evaluate", "league", "suite"]
