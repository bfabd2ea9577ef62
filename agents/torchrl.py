"""Fan Tan for TorchRL: a batched environment, and an actor as an agent."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torchrl.data import Binary, Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase, ExplorationType, set_exploration_type

from fantan_env import checks
from fantan_env.arrays import Array
from fantan_env.envs.one_seat import OneSeat
from fantan_env.errors import whole_number
from fantan_env.notation import ACTIONS
from fantan_env.observation.layout import layout_of
from fantan_env.rules import Rules, resolve_rules

__all__ = ["ActorPolicy", "FanTanTorchEnv"]


class FanTanTorchEnv(EnvBase):
    """One learning seat at each of many tables, which is asked only when it has a choice.

    An episode in which it never has one is a single step that allows only the pass.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        opponents: Any = "heuristic",
        seat: int | None = None,
        seed: int | None = None,
        on_illegal: str = "forfeit",
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        size = whole_number("num_envs", num_envs, 1)
        super().__init__(batch_size=[size])
        self.rules = resolve_rules(rules, rule_keywords)
        self._tables = OneSeat(
            self.rules, size, opponents, seat=seat, on_illegal=on_illegal, forced_turns=False
        )
        self._tables.reseed(seed)

        highest = torch.as_tensor(layout_of(self.rules).high).float().repeat(size, 1)
        self.observation_spec = Composite(
            observation=Bounded(torch.zeros_like(highest), highest),
            action_mask=Binary(shape=(size, ACTIONS), dtype=torch.bool),
            shape=(size,),
        )
        self.action_spec = Categorical(ACTIONS, shape=(size,))
        self.reward_spec = Unbounded(shape=(size, 1))

    def _set_seed(self, seed: int | None) -> None:
        self._tables.reseed(seed)

    def _reset(self, tensordict: TensorDictBase | None = None, **keywords: Any) -> TensorDictBase:
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        rows = self._tables.seated.rows if chosen is None else np.flatnonzero(chosen.cpu().numpy())
        self._tables.deal(rows, checks.checked_deal(self.rules, keywords.get("options")))
        return self._observe()

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions = checks.checked_actions(tensordict["action"].cpu().numpy(), tuple(self.batch_size))
        rewards, done = self._tables.step(self._tables.seated.rows, actions)
        result = self._observe()
        result["reward"] = torch.as_tensor(rewards, dtype=torch.float32)[:, None]
        result["done"] = torch.tensor(done)[:, None]
        result["terminated"] = result["done"].clone()
        return result

    def _observe(self) -> TensorDictBase:
        seen = _as_tensordict(*self._tables.observe())
        # So that `rand_action`, and a rollout with no policy, make legal moves.
        self.action_spec.update_mask(seen["action_mask"].clone())
        return seen


class ActorPolicy:
    """An actor in the form that `load` and `evaluate` take. It plays its likeliest action."""

    def __init__(self, actor: TensorDictModuleBase) -> None:
        self._actor = actor

    def act_batch(self, observations: Array, masks: Array) -> Array:
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            return self._actor(_as_tensordict(observations, masks))["action"].numpy()


def _as_tensordict(observations: Array, masks: Array) -> TensorDictBase:
    return TensorDict(
        observation=torch.as_tensor(observations).float(),
        action_mask=torch.as_tensor(masks).bool(),
        batch_size=[len(masks)],
    )
