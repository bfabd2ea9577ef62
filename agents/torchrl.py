"""Fan Tan for TorchRL: a batched environment, and an actor as an agent."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torchrl.data import Binary, Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase, ExplorationType, set_exploration_type

from fantan_env import FanTanError
from fantan_env.arrays import Array
from fantan_env.envs.single_agent import SingleAgentEnv, TimeStep
from fantan_env.errors import whole_number
from fantan_env.game import checks
from fantan_env.notation import ACTIONS

__all__ = ["ActorPolicy", "FanTanTorchEnv"]


class FanTanTorchEnv(SingleAgentEnv, EnvBase):
    """One learning seat at each of many tables, which is asked only when it has a choice.

    An episode in which it never has one is a single step that allows only the pass. It takes
    `device`, `seed` and the keywords of the Gymnasium environment.
    """

    def __init__(self, num_envs: int, *, device: Any = None, **keywords: Any) -> None:
        size = whole_number("num_envs", num_envs, 1)
        EnvBase.__init__(self, batch_size=[size], device=device)
        tables = self._make_tables(size, keywords)
        highest = torch.as_tensor(tables.observation_space.high).float().repeat(size, 1)
        self.observation_spec = Composite(
            observation=Bounded(torch.zeros_like(highest), highest),
            action_mask=Binary(shape=(size, ACTIONS), dtype=torch.bool),
            shape=(size,),
        )
        self._allowed = torch.ones(size, ACTIONS, dtype=torch.bool, device=self.device)
        self.action_spec = _LegalActions(ACTIONS, (size,), self.device, mask=self._allowed)
        self.reward_spec = Unbounded(shape=(size, 1))

    def render(self) -> list[Any]:
        """Each table, from its learner's seat."""
        return self._rendered()

    def _set_seed(self, seed: int | None) -> None:
        self._tables.reseed(seed)

    def _reset(self, tensordict: TensorDictBase | None = None, **keywords: Any) -> TensorDictBase:
        for name in keywords.keys() - {"seed", "options"}:
            raise FanTanError(f"reset takes seed= and options=, not {name}=")
        given = checks.checked_options(self.rules, keywords.get("options"))
        rows = self._marked(tensordict, "_reset")
        self._tables.require_reset(np.setdiff1d(self._tables.rows, rows))
        if keywords.get("seed") is not None:
            self._tables.reseed(keywords["seed"], rows)
        return self._shown(self._tables.deal(rows, [given]))

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        rows = self._marked(tensordict, "_step")
        actions = checks.integer_actions(tensordict["action"].cpu().numpy(), tuple(self.batch_size))
        self._tables.require_reset()
        seen = self._tables.step(actions[rows], rows)
        result = self._shown(seen)
        result["reward"] = torch.as_tensor(seen.rewards, dtype=torch.float32)[:, None]
        result["done"] = torch.tensor(seen.done)[:, None]
        result["terminated"] = result["done"].clone()
        return result

    def _marked(self, tensordict: TensorDictBase | None, key: str) -> Array:
        chosen = None if tensordict is None else tensordict.get(key, None)
        return self._tables.rows if chosen is None else np.flatnonzero(chosen.cpu().numpy())

    def _shown(self, seen: TimeStep) -> TensorDictBase:
        shown = _as_tensordict(seen.observations, seen.masks).to(self.device)
        self._allowed.copy_(shown["action_mask"])
        return shown


class _LegalActions(Categorical):
    """An action spec whose copies share its mask, so that random actions are legal everywhere.

    `TransformedEnv` and the collectors work from copies of an environment's specs.
    """

    mask: torch.Tensor

    def update_mask(self, mask: torch.Tensor | None) -> None:
        super().update_mask(mask)
        # That keeps a view of the mask, which pickle would part from the environment's own.
        if mask is not None and self.mask.is_set_to(mask):
            self.mask = mask

    def clone(self) -> "_LegalActions":
        return type(self)(self.n, self.shape, self.device, self.dtype, self.mask)

    def is_in(self, actions: torch.Tensor) -> bool:
        # Actions are checked long after they were taken, when the mask is another turn's.
        return Categorical(self.n, self.shape, self.device, self.dtype).is_in(actions)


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
