"""Games that can be played, copied and redrawn, with every move checked."""

from .many import Games
from .payments import POT, Payment
from .position_reader import read_position
from .revisiting import Choices
from .single import Game
