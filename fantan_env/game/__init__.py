"""Games that can be played, copied and redrawn, with every move checked."""

from .many import Games
from .payments import POT, Payment
from .single import Game

__all__ = ["POT", "Game", "Games", "Payment"]
