"""Fan Tan for Tianshou: a vector environment, masked heads, and a policy as an agent."""

from typing import Any

import numpy as np
import torch
from tianshou.algorithm.algorithm_base import Policy
from tianshou.data import Batch, to_numpy

from fantan_env import checks, spaces
from fantan_env.arrays import Array
from fantan_env.envs.one_seat import OneSeat
from fantan_env.errors import FanTanError, whole_number
from fantan_env.rules import Rules, resolve_rules

__all__ = ["Critic", "FanTanVectorEnv", "MaskedActor", "TianshouPolicy"]


class FanTanVectorEnv:
    """What a `Collector` needs of a vector environment, with all the tables stepped in one call.

    The learner has one seat at each, and is asked only when it has a choice. An episode in which it
    never has one is a single step that allows only the pass. An observation is `Batch(obs, mask)`.
    """

    is_async = False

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
        self.rules = resolve_rules(rules, rule_keywords)
        self.env_num = whole_number("num_envs", num_envs, 1)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space()
        self._tables = OneSeat(
            self.rules, num_envs, opponents, seat=seat, on_illegal=on_illegal, forced_turns=False
        )
        self._tables.reseed(seed)

    def __len__(self) -> int:
        return self.env_num

    def seed(self, seed: int | None = None) -> None:
        self._tables.reseed(seed)

    def reset(self, env_id: Any = None, *, options: Any = None) -> tuple[Batch, Array]:
        rows = self._rows(env_id)
        self._tables.deal(rows, checks.checked_deal(self.rules, options))
        return self._observe(rows), _infos(rows)

    def step(self, action: Array, id: Any = None) -> tuple[Batch, Array, Array, Array, Array]:
        rows = self._rows(id)
        rewards, done = self._tables.step(rows, checks.checked_actions(action, rows.shape))
        truncated = np.zeros(len(rows), bool)
        return self._observe(rows), rewards[rows], done[rows], truncated, _infos(rows)

    def close(self) -> None:
        pass

    def _rows(self, ids: Any) -> Array:
        if ids is None:
            return self._tables.seated.rows
        rows = [whole_number("an id", one, 0, self.env_num - 1) for one in np.ravel(ids).tolist()]
        if len(set(rows)) < len(rows):
            raise FanTanError("an id is repeated; name each table at most once")
        return np.array(rows, np.int64)

    def _observe(self, rows: Array) -> Batch:
        observations, masks = self._tables.observe()
        return Batch(obs=observations[rows], mask=masks[rows].astype(bool))


class MaskedActor(torch.nn.Module):
    """The legal logits of a network that maps observation arrays to logits and values.

    Tianshou's policy-gradient methods leave masking to the actor.
    """

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, obs: Batch, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        logits, _ = self.network(torch.as_tensor(obs.obs))
        return logits.masked_fill(~torch.as_tensor(obs.mask), -torch.inf), state


class Critic(torch.nn.Module):
    """The values of the same network."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, obs: Batch) -> torch.Tensor:
        return self.network(torch.as_tensor(obs.obs))[1]


class TianshouPolicy:
    """A Tianshou policy in the form that `load` and `evaluate` take. It always gets its mask."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def act_batch(self, observations: Array, masks: Array) -> Array:
        seen = Batch(obs=Batch(obs=observations, mask=masks.astype(bool)), info=Batch())
        with torch.no_grad():
            return to_numpy(self._policy(seen).act)


def _infos(rows: Array) -> Array:
    return np.array([{"env_id": row} for row in rows.tolist()], object)
