"""Fan Tan for Tianshou: a vector environment, masked heads, and a policy as an agent."""

from typing import Any

import numpy as np
import torch
from tianshou.algorithm.algorithm_base import Policy
from tianshou.data import Batch, to_numpy

from fantan_env.arrays import Array
from fantan_env.envs.single_agent import SingleAgentEnv, TimeStep
from fantan_env.game import checks

__all__ = ["Critic", "FanTanVectorEnv", "MaskedActor", "TianshouPolicy"]


class FanTanVectorEnv(SingleAgentEnv):
    """Tianshou's vector environment, with all the tables stepped in one call.

    The learner has one seat at each, and is asked only when it has a choice. An episode in which it
    never has one is a single step that allows only the pass. An observation is `Batch(obs, mask)`.
    It takes `seed` and the keywords of the Gymnasium environment.
    """

    is_async = is_closed = False
    waiting_id = ()

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        tables = self._make_tables(num_envs, keywords)
        self.env_num = tables.size
        self.observation_space, self.action_space = tables.observation_space, tables.action_space

    def __len__(self) -> int:
        return self.env_num

    def seed(self, seed: int | list[int] | None = None) -> list[list[int | None]]:
        """Seed the tables together, or each with its own, for their next resets."""
        self._tables.reseed(seed)
        seeds: list[Any] = np.broadcast_to(np.array(seed), self.env_num).tolist()
        self.action_space.seed(seeds[0])
        return [[one] for one in seeds]

    def reset(
        self, env_id: Any = None, *, seed: int | None = None, options: Any = None
    ) -> tuple[Batch, Array]:
        """Deal every table, or those named."""
        rows, given = self._tables.checked_rows(env_id), checks.checked_options(self.rules, options)
        if seed is not None:
            self._tables.reseed(seed, rows)
        return _batch(self._tables.deal(rows, [given]), rows), _infos(rows)

    def step(self, action: Array, id: Any = None) -> tuple[Batch, Array, Array, Array, Array]:
        """Move at every table, or at those named."""
        rows = self._tables.checked_rows(id)
        seen, truncated = self._tables.step(action, rows), np.zeros(len(rows), bool)
        return _batch(seen, rows), seen.rewards[rows], seen.done[rows], truncated, _infos(rows)

    def get_env_attr(self, key: str, id: Any = None) -> list[Any]:
        """An attribute of each table named."""
        return list(map(self._tables.get_each(key).__getitem__, self._tables.checked_rows(id)))

    def set_env_attr(self, key: str, value: Any, id: Any = None) -> None:
        """Change `opponents`, `seat` or `on_illegal`."""
        self._tables.set_each(key, value, self._tables.checked_rows(id))

    def render(self) -> list[Any]:
        """Each table, from its learner's seat."""
        return self._rendered()

    def close(self) -> None:
        """Close any window."""
        self._renderer.close()
        self.is_closed = True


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


def _batch(seen: TimeStep, rows: Array) -> Batch:
    return Batch(obs=seen.observations[rows], mask=seen.masks[rows].astype(bool))


def _infos(rows: Array) -> Array:
    return np.array([{"env_id": row} for row in rows.tolist()], object)
