"""MaskablePPO for tables at which the mover changes from step to step.

Stable-Baselines3 credits each row with the rewards of the rows after it, which here are other
players' turns. So the rollout and the buffer keep a value and a reward for every seat, and a
decision's advantage is its own seat's. The update is MaskablePPO's own.
"""

import collections
import contextlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import get_device

from fantan_env.core.state import Array
from fantan_env.errors import FanTanError

from .config import Config
from .policy import Actor, Critic, Policy
from .tables import PracticeTables

_LOGGED = (
    "loss",
    "policy_gradient_loss",
    "value_loss",
    "entropy_loss",
    "approx_kl",
    "clip_fraction",
    "explained_variance",
    "learning_rate",
)


class SeatBuffer:
    """One rollout. Its arrays are made once, so memory stays flat."""

    def __init__(
        self,
        steps: int,
        observation_space: Any,
        action_space: Any,
        device: torch.device,
        *,
        n_envs: int,
        gae_lambda: float,
        gamma: float,
        players: int,
    ) -> None:
        self._device, self._decay, self._gamma = device, gae_lambda, gamma
        self.observations = np.zeros((steps, n_envs, *observation_space.shape), np.float32)
        self.masks = np.zeros((steps, n_envs, action_space.n), bool)
        self.actions, self.movers = np.zeros((2, steps, n_envs), np.int64)
        self.log_probs, self.advantages, self.ended = np.zeros((3, steps, n_envs), np.float32)
        self.rewards = np.zeros((steps, n_envs, players), np.float32)  # by seat
        self.values, self.returns = np.zeros((2, steps, n_envs, players), np.float32)  # by place

    def compute_advantages(self, last_values: Array, last_movers: Array) -> None:
        """Generalised advantage estimation, for all seats along each table's own steps."""
        ahead, trace = _rotated(last_values, -last_movers), 0
        for step in reversed(range(len(self.values))):
            values = _rotated(self.values[step], -self.movers[step])
            carried = self._gamma * (1 - self.ended[step, :, None])
            trace = self.rewards[step] + carried * (ahead + self._decay * trace) - values
            by_place = _rotated(trace, self.movers[step])
            self.advantages[step], self.returns[step] = by_place[:, 0], self.values[step] + by_place
            ahead = values

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        parts = (
            self.observations,
            self.actions,
            self.values,
            self.log_probs,
            self.advantages,
            self.returns,
            self.masks,
        )
        columns = [torch.from_numpy(part).flatten(0, 1) for part in parts]
        rows = self.actions.size
        for batch in torch.randperm(rows).tensor_split(max(1, rows // batch_size)):
            seen, actions, values, logs, advantages, returns, masks = (
                column.index_select(0, batch).to(self._device) for column in columns
            )
            yield MaskableRolloutBufferSamples(
                seen, actions, values.flatten(), logs, advantages, returns.flatten(), masks
            )


def _rotated(rows: Array, by: Array) -> Array:
    """Each row, beginning from its column `by`."""
    columns = (np.arange(rows.shape[1]) + by[:, None]) % rows.shape[1]
    return np.take_along_axis(rows, columns, axis=1)


class SeatPPO(MaskablePPO):
    policy: Policy
    rollout_buffer: Any

    def __init__(self, config: Config, tables: PracticeTables) -> None:
        self.config, self.tables = config, tables
        self.seconds: dict[str, float] = collections.defaultdict(float)
        torch.manual_seed(config.seed)
        actor = Actor(config.rules, config.architecture)
        critic = Critic(tables.arms, *tables.critic_sizes, config.width, config.rules.players)
        super().__init__(
            Policy,
            tables,
            learning_rate=lambda remaining: config.learning_rate * remaining,
            n_steps=config.rollout,
            batch_size=config.minibatch,
            n_epochs=config.epochs,
            gamma=1.0,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            rollout_buffer_class=SeatBuffer,  # type: ignore[arg-type]
            rollout_buffer_kwargs={"players": config.rules.players},
            policy_kwargs={"actor": actor, "critic": critic, "actor_size": tables.actor_size},
            device=_usable(config.device),
        )
        self.set_logger(Logger(None, []))

    def learn_once(self, progress: float) -> dict[str, float]:
        """Play one rollout and learn from it. Returns the update's statistics."""
        self._current_progress_remaining = 1 - progress
        self.ent_coef = self.config.entropy * (1 - progress)
        self.seconds.clear()
        self.collect_rollouts()
        with self._timed("learning"):
            self.train()
        logged = {name: float(self.logger.name_to_value[f"train/{name}"]) for name in _LOGGED}
        return logged | {f"{part}_seconds": spent for part, spent in self.seconds.items()}

    def weights_are_finite(self) -> bool:
        return all(weights.isfinite().all() for weights in self.policy.parameters())

    def tensors(self) -> dict[str, torch.Tensor]:
        """The weights and the optimiser's state, as safetensors can store them."""
        named = {f"weights/{name}": value for name, value in self.policy.state_dict().items()}
        for index, state in self.policy.optimizer.state_dict()["state"].items():
            named |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
        return {name: value.cpu() for name, value in named.items()}

    def load_tensors(self, tensors: dict[str, torch.Tensor]) -> None:
        weights, optimizer = {}, self.policy.optimizer.state_dict()
        for name, value in tensors.items():
            match name.split("/"):
                case ["weights", key]:
                    weights[key] = value
                case ["optimizer", index, key]:
                    optimizer["state"].setdefault(int(index), {})[key] = value
        try:
            self.policy.load_state_dict(weights)
        except RuntimeError:
            raise FanTanError("the saved state does not fit the run's config.toml") from None
        self.policy.optimizer.load_state_dict(optimizer)

    @torch.no_grad()
    def collect_rollouts(self, *unused: Any, **unused_too: Any) -> bool:
        tables, buffer = self.tables, self.rollout_buffer
        seen: Any = tables.reset() if self._last_obs is None else self._last_obs
        for step in range(self.n_steps):
            with self._timed("inference"):
                buffer.observations[step], buffer.masks[step] = seen, tables.action_masks()
                observations, masks = self._tensor(seen), self._tensor(buffer.masks[step])
                logs = self.policy.log_probabilities(observations, masks)
                # Adding Gumbel noise draws from the policy. Unlike `multinomial`, it lets a NaN
                # through to where the trainer reports it.
                noisy = logs.nan_to_num() - torch.empty_like(logs).exponential_().log()
                actions = noisy.masked_fill(~masks, -torch.inf).argmax(1, keepdim=True)
                buffer.actions[step], buffer.movers[step] = actions[:, 0].cpu(), tables.movers
                buffer.log_probs[step] = logs.gather(1, actions)[:, 0].cpu()
                buffer.values[step] = self.policy.predict_values(observations).cpu()
            with self._timed("environment"):
                seen, buffer.rewards[step], buffer.ended[step], _ = tables.step(
                    buffer.actions[step]
                )
        with self._timed("inference"):
            last_values = self.policy.predict_values(self._tensor(seen)).cpu().numpy()
            buffer.compute_advantages(last_values, tables.movers)
        self._last_obs = seen
        self.num_timesteps += self.n_steps * self.n_envs
        return True

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    @contextlib.contextmanager
    def _timed(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[part] += time.perf_counter() - start


def _usable(name: str) -> torch.device:
    try:
        device = get_device("auto") if name.lower() == "auto" else torch.device(name.lower())
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise FanTanError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return device
