"""What a move is worth, from what one seat knows: advice, reviews, and results without the luck."""

from .advice import Advice, analyse
from .chains import Chains
from .findings import Review, ReviewedMove, ReviewedSeat
from .gains import Gains, LuckFree
from .kinds import KINDS, STAGES, Departures, breakdown
from .luck import LuckFreeResult, check_luck_free, luck_free
from .players import Lineup
from .reviewing import review
from .worlds import Worlds, sample_worlds

__all__ = [
    "KINDS",
    "STAGES",
    "Advice",
    "Chains",
    "Departures",
    "Gains",
    "Lineup",
    "LuckFree",
    "LuckFreeResult",
    "Review",
    "ReviewedMove",
    "ReviewedSeat",
    "Worlds",
    "analyse",
    "breakdown",
    "check_luck_free",
    "luck_free",
    "review",
    "sample_worlds",
]
