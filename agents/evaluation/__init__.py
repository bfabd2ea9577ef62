"""Comparing agents: matches, leagues, the standard suite, and their reports."""

from ..statistics import Estimate
from .report import Report
from .result import Result
from .studies import compare, evaluate, league, suite

__all__ = ["Estimate", "Report", "Result", "compare", "evaluate", "league", "suite"]
