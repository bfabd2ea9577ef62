"""Games that can be played, copied and redrawn, with every move checked."""

from .game import Game
from .games import Games
from .position_reader import read_position
from .rewind import Choices
