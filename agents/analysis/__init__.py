"""What a move is worth, from what one seat knows: advice, reviews, and results without the luck."""

from ..inference.worlds import Worlds
from .advice import Advice, analyse, sample_worlds
from .luck import LuckFreeResult, luck_free
from .reviews import Review, ReviewedMove, ReviewedSeat, review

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
