"""The Gymnasium environments, at the path that their registry entries name."""

from .envs.gym import FanTanGym
from .envs.vector import FanTanVector

__all__ = ["FanTanGym", "FanTanVector"]
