"""Fan Tan for Stable-Baselines3: a fast `VecEnv`, and a trained model as an agent."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from fantan_env.arrays import Array
from fantan_env.envs import spaces
from fantan_env.envs.one_seat import OneSeat
from fantan_env.errors import FanTanError
from fantan_env.game import checks
from fantan_env.rules import Rules

__all__ = ["FanTanVecEnv", "ModelPolicy"]


class WholeBatchVecEnv(VecEnv):
    """The chores of a `VecEnv` whose tables are one batch, rather than an object each."""

    render_mode = None

    def action_masks(self) -> Array:
        raise NotImplementedError

    def step_async(self, actions: Array) -> None:
        self._actions = checks.checked_actions(actions, (self.num_envs,))

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> Any:
        if method_name != "action_masks":
            raise FanTanError(f"the tables are one batch, with no method {method_name!r} each")
        masks = self.action_masks()
        return masks if indices is None else masks[list(self._get_indices(indices))]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass


class FanTanVecEnv(WholeBatchVecEnv):
    """One learning seat at each of many tables, which is asked only when it has a choice.

    An episode in which it never has one is a single step that allows only the pass.
    """

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        tables = self._tables = OneSeat(num_envs, False, **keywords)
        self.rules = tables.rules
        super().__init__(tables.size, tables.observation_space, tables.action_space)

    def reset(self) -> Array:
        deals = [checks.checked_options(self.rules, options) for options in self._options]
        if self._seeds[0] is not None:
            self._tables.reseed(self._seeds[0])
        seen = self._tables.deal(self._tables.rows, deals)
        self._reset_seeds()
        self._reset_options()
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        return seen.observations

    def step_wait(self) -> VecEnvStepReturn:
        last_seen, _, rewards, done = self._tables.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        ended = np.flatnonzero(done)
        for row, observation in zip(ended.tolist(), last_seen[ended], strict=True):
            infos[row] = {
                "terminal_observation": observation,
                "TimeLimit.truncated": False,
                "episode": {"r": self._returns[row], "l": self._lengths[row]},
            }
        self._returns[ended] = self._lengths[ended] = 0
        seen = self._tables.deal(ended).observations if len(ended) else last_seen
        return seen, rewards.astype(np.float32), done, infos

    def action_masks(self) -> Array:
        return self._tables.action_masks()


class ModelPolicy:
    """A MaskablePPO model in the form that `load` and `evaluate` take. It always gets its mask."""

    def __init__(self, model: MaskablePPO, *, sample: bool = False) -> None:
        self._policy, self._sample = model.policy, sample

    def act_batch(self, observations: Array, masks: Array) -> Array:
        actions, _ = self._policy.predict(
            observations, action_masks=masks.astype(bool), deterministic=not self._sample
        )
        return actions


def load_zip(path: Path, rules: Rules, sample: bool) -> ModelPolicy:
    """Unpickle a saved MaskablePPO, which can run any code that the file holds."""
    try:
        with torch.random.fork_rng(devices=[]):  # Loading reseeds torch.
            model = MaskablePPO.load(path, device="cpu")
    except Exception as error:
        raise FanTanError(f"cannot load {path} as a MaskablePPO model: {error}") from error
    if model.observation_space != spaces.observation_space(rules):
        raise FanTanError(f"{path} was not trained on the observations of {rules}")
    return ModelPolicy(model, sample=sample)
