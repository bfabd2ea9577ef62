"""The part of Stable-Baselines3's `VecEnv` contract that has nothing to do with the game."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from fantan_env import FanTanError
from fantan_env.arrays import Array
from fantan_env.game import checks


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

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass
