"""Fan Tan (Sevens) as a reinforcement-learning environment."""

import gymnasium
import pettingzoo

from .aec import ENV_VERSION, env, parallel_env, raw_env
from .batch import BatchEnv, Step
from .errors import FanTanError, IllegalMoveError, MalformedError
from .notation import PASS
from .observation.view import View, decode
from .rules import Rules

__all__ = [
    "PASS",
    "BatchEnv",
    "FanTanError",
    "IllegalMoveError",
    "MalformedError",
    "Rules",
    "Step",
    "View",
    "decode",
    "env",
    "parallel_env",
    "raw_env",
]

gymnasium.register(
    f"FanTan-v{ENV_VERSION}",
    entry_point="fantan_env.gym:FanTanGym",
    vector_entry_point="fantan_env.gym:FanTanVector",
)
if hasattr(pettingzoo, "register"):  # The registry came with PettingZoo 1.27.
    pettingzoo.register("aec", f"fantan/fantan-v{ENV_VERSION}", env)
    pettingzoo.register("parallel", f"fantan/fantan-v{ENV_VERSION}", parallel_env)
