"""Fan Tan for Stable-Baselines3: a fast `VecEnv`, and a trained model as an agent."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from fantan_env import FanTanError
from fantan_env.arrays import Array
from fantan_env.envs.single_agent import SingleAgentEnv
from fantan_env.game import checks

from .players.sb3_model import ModelPolicy

__all__ = ["FanTanVecEnv", "ModelPolicy"]


class FanTanVecEnv(SingleAgentEnv, VecEnv):
    """One learning seat at each of many tables, which is asked only when it has a choice.

    An episode in which it never has one is a single step that allows only the pass. It takes
    `seed` and the keywords of the Gymnasium environment.
    """

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        tables = self._make_tables(num_envs, False, keywords)
        VecEnv.__init__(self, tables.size, tables.observation_space, tables.action_space)

    def reset(self) -> Array:
        if len(self._options) != self.num_envs:
            raise FanTanError(f"got {len(self._options)} options for {self.num_envs} tables")
        deals = [checks.checked_options(self.rules, options) for options in self._options]
        if self._seeds[0] is not None:
            self._tables.reseed(self._seeds[0])
        seen = self._tables.deal(self._tables.rows, deals)
        self._reset_seeds()
        self._reset_options()
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._began = time.time()
        return seen.observations

    def step_async(self, actions: Array) -> None:
        self._actions = checks.checked_actions(actions, (self.num_envs,))

    def step_wait(self) -> VecEnvStepReturn:
        last_seen, _, rewards, done = self._tables.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        ended, seconds = np.flatnonzero(done), round(time.time() - self._began, 6)
        for row, observation in zip(ended.tolist(), last_seen[ended], strict=True):
            infos[row] = {
                "terminal_observation": observation,
                "TimeLimit.truncated": False,
                "episode": {"r": self._returns[row], "l": self._lengths[row], "t": seconds},
            }
        self._returns[ended] = self._lengths[ended] = 0
        seen = self._tables.deal(ended).observations if len(ended) else last_seen
        return seen, rewards.astype(np.float32), done, infos

    def action_masks(self) -> Array:
        """The legal actions at each table, as booleans."""
        return self._tables.action_masks()

    def get_images(self) -> list[Any]:
        if self.render_mode != "rgb_array":
            raise FanTanError("for images, make the environment with render_mode='rgb_array'")
        return self._rendered()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in ("action_masks", "render_mode", "metadata"):
            return [getattr(self, attr_name)] * len(self._tables.checked_rows(indices))
        values = self._tables.get_each(attr_name)
        return [values[row] for row in self._tables.checked_rows(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Change `opponents`, `seat` or `on_illegal`."""
        self._tables.set_each(attr_name, value, self._tables.checked_rows(indices))

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> Any:
        rows = self._tables.checked_rows(indices)
        match method_name:
            case "action_masks":
                return self.action_masks()[rows]
            case "render":
                return list(map(self._rendered().__getitem__, rows))
            case "get_wrapper_attr":
                return self.get_attr(arguments[0], indices)
            case "set_wrapper_attr":
                self.set_attr(arguments[0], arguments[1], indices)
                return [True] * len(rows)
        raise FanTanError(
            f"the tables are one batch, with no method {method_name!r} each; for an object at "
            "each table, put gymnasium.make('fantan_env:FanTan-v0') in a DummyVecEnv"
        )

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(self._tables.checked_rows(indices))

    def close(self) -> None:
        self._renderer.close()
