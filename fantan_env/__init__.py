"""Fan Tan (Sevens) as a reinforcement-learning environment."""

# From the bottom up, each part using only those before it:
#   rules.py       every setting, and the variants
#   core/          the rules of play, compiled; begin with deal.py
#   observation/   what one seat can see, as an array
#   position.py    what can be read from a table
#   render/        text and pictures
#   game/          Game, Games, records, and driver.py, which fills the seats with players
#   envs/, jax/    PettingZoo, BatchEnv, and JAX
#   gym.py         Gymnasium

import gymnasium
import numpy
import pettingzoo

from .envs.aec import choice_env, env, parallel_env, raw_env
from .envs.batch import BatchEnv, Step
from .envs.choices import Choices
from .errors import FanTanError, IllegalMoveError, MalformedError
from .game.game import Game
from .game.games import Games
from .game.position_reader import read_position
from .game.rewind import Decisions
from .notation import PASS
from .observation.symmetry import Symmetries
from .observation.view import View, decode, history, slices
from .position import POT, Payment
from .render.describe import describe, describe_rules
from .render.ledger import ledger
from .render.renderer import draw
from .rules import CHOICE_GYM_ID, CHOICE_VERSION, ENV_VERSION, GYM_ID, Rules

__version__ = "0.4.0"

__all__ = [
    "PASS",
    "POT",
    "BatchEnv",
    "Choices",
    "Decisions",
    "FanTanError",
    "Game",
    "Games",
    "IllegalMoveError",
    "MalformedError",
    "Payment",
    "Rules",
    "Step",
    "Symmetries",
    "View",
    "choice_env",
    "decode",
    "describe",
    "describe_rules",
    "draw",
    "env",
    "history",
    "ledger",
    "parallel_env",
    "raw_env",
    "read_position",
    "slices",
]

if numpy.dtype(int).itemsize < 8:  # A set of cards has 52 bits, and would silently lose some.
    raise ImportError(
        f"NumPy {numpy.__version__} has 32-bit integers here, and Fan Tan needs 64. "
        'In a 64-bit Python, run: pip install "numpy>=2"'
    )

gymnasium.register(
    GYM_ID, "fantan_env.gym:FanTanGym", vector_entry_point="fantan_env.gym:FanTanVector"
)
gymnasium.register(
    CHOICE_GYM_ID,
    "fantan_env.gym:FanTanChoiceGym",
    vector_entry_point="fantan_env.gym:FanTanChoiceVector",
)
if hasattr(pettingzoo, "register"):  # The registry came with PettingZoo 1.27.
    pettingzoo.register("aec", f"fantan/fantan-v{ENV_VERSION}", env)
    pettingzoo.register("aec", f"fantan/fantan_choice-v{CHOICE_VERSION}", choice_env)
    pettingzoo.register("parallel", f"fantan/fantan-v{ENV_VERSION}", parallel_env)
