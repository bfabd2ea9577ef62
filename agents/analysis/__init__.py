"""What a move is worth, from what one seat knows: advice, reviews, and results without the luck."""

from .advice import Advice, analyse
from .findings import Review, ReviewedMove, ReviewedSeat
from .luck import LuckFreeResult, luck_free
from .luck import check_luck_free as check_luck_free
from .reviewing import review
from .worlds import Worlds, sample_worlds

__all__ = [
    "Advice",
    "LuckFreeResult",
    "Review",
    "ReviewedMove",
    "ReviewedSeat",
    "Worlds",
    "analyse",
    "luck_free",
    "review",
    "sample_worlds",
]
