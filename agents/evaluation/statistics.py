"""Earlier path of `metrics` and `fantan_agents.statistics`."""

from ..statistics import Estimate, estimate, unpaired_difference
from .metrics import direction, headline

__all__ = ["Estimate", "direction", "estimate", "headline", "unpaired_difference"]
