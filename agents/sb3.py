"""Fan Tan for Stable-Baselines3: a fast `VecEnv`, our network, and a model as an agent."""

import time
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn
from torch import Tensor

from fantan_env import FanTanError, Rules
from fantan_env.arrays import Array
from fantan_env.envs import spaces
from fantan_env.envs.single_agent import SingleAgentEnv
from fantan_env.game import checks
from fantan_env.rules import GYM_ID

from .network.arm_network import WIDTH, ArmNetwork
from .players.sb3_model import ModelPolicy

__all__ = ["ArmPolicy", "FanTanVecEnv", "ModelPolicy"]


class FanTanVecEnv(SingleAgentEnv, VecEnv):
    """One learning seat at each of many tables, which is asked only when it has a choice.

    An episode in which it never has one is a single step that allows only the pass. It takes
    `seed` and the keywords of the Gymnasium environment.
    """

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        tables = self._make_tables(num_envs, keywords)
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


class ArmPolicy(MaskableActorCriticPolicy):
    """`ArmNetwork` as the policy of MaskablePPO, PPO or A2C, on the full observation.

    Its `policy_kwargs` are the network's `width`, and `optimizer_class` and `optimizer_kwargs`. It
    reads the rules from the observation space. If a wrapper has replaced that, give `rules` too.

    Attributes:
        network: The `ArmNetwork`, whose `save` writes a checkpoint.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        *,
        rules: Rules | None = None,
        width: int = WIDTH,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        use_sde: bool = False,  # PPO passes it, and refuses True for discrete actions
    ) -> None:
        self._own: dict[str, Any] = {"rules": _rules_for(observation_space, rules), "width": width}
        spaces.labelled(observation_space, GYM_ID, self._own["rules"])  # if a wrapper lost that
        optimizer: Any = {"optimizer_class": optimizer_class, "optimizer_kwargs": optimizer_kwargs}
        super().__init__(observation_space, action_space, lr_schedule, **optimizer)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = ArmNetwork(**self._own)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = "observation_space", "action_space", "optimizer_class", "optimizer_kwargs"
        given = {name: getattr(self, name) for name in names}
        return given | self._own | {"lr_schedule": self._dummy_schedule}

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._outputs(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        distribution, values = self._outputs(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self._outputs(obs, action_masks)[0]

    def predict_values(self, obs: Any) -> Tensor:
        return self.network(obs)[1][:, None]

    def _outputs(self, obs: Tensor, action_masks: Any) -> tuple[MaskableDistribution, Tensor]:
        logits, values = self.network(obs)
        distribution = self.action_dist.proba_distribution(logits)
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution, values[:, None]


def _rules_for(space: Space[Any], given: Rules | None) -> Rules:
    found = spaces.rules_of(space)
    if given and found and given != found:
        raise FanTanError(f"ArmPolicy was given {given}, but its environment plays {found}")
    if not (rules := given or found):
        raise FanTanError(
            "ArmPolicy cannot tell the rules from this observation space; if a wrapper has "
            "replaced FanTan-v0's with one like it, give policy_kwargs={'rules': rules}"
        )
    if space != spaces.observation_space(rules):
        raise FanTanError(
            "ArmPolicy reads FanTan-v0's observation as it comes; for the choice view, or one that "
            "a wrapper has changed, use 'MlpPolicy'"
        )
    return rules
