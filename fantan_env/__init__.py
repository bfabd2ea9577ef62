"""Fan Tan (Sevens) as a reinforcement-learning environment."""

import gymnasium
import numpy
import pettingzoo

from .envs.aec import env, parallel_env, raw_env
from .envs.batch import BatchEnv, Step
from .errors import FanTanError, IllegalMoveError, MalformedError
from .game import POT, Choices, Game, Games, Payment, read_position
from .notation import PASS
from .observation.symmetry import Symmetries
from .observation.view import View, decode, history, slices
from .render import draw
from .render.describe import describe, describe_rules
from .render.ledger import ledger
from .rules import ENV_VERSION, Rules

__version__ = "0.4.0"

__all__ = [
    "PASS",
    "POT",
    "BatchEnv",
    "Choices",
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
    f"FanTan-v{ENV_VERSION}",
    entry_point="fantan_env.gym:FanTanGym",
    vector_entry_point="fantan_env.gym:FanTanVector",
)
if hasattr(pettingzoo, "register"):  # The registry came with PettingZoo 1.27.
    pettingzoo.register("aec", f"fantan/fantan-v{ENV_VERSION}", env)
    pettingzoo.register("parallel", f"fantan/fantan-v{ENV_VERSION}", parallel_env)
