"""MaskablePPO for tables at which the mover changes from step to step."""

import collections
import contextlib
import functools
import io
import time
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import explained_variance
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from fantan_env.arrays import Array
from fantan_env.compile.threads import thread_count
from fantan_env.observation.layout import layout_of

from ..network.checkpoint import MEMBER, checkpoint_bytes
from ..network.seeding import seeded_torch
from ..support.files import write_atomically
from .buffers import EveryMoveBuffer, Minibatch, SampledBuffer
from .callbacks import FIXED, ONE_WORKER, PlayedBuffer, refuse
from .config import Config, is_own
from .devices import usable
from .hooks import Batch, Hooks, hooks_of
from .policy import Policy
from .positions import Positions
from .practice import PracticeTables
from .team import Team

# A borrowed actor would be led astray by a new critic, so it eases in over this many decisions.
_CRITIC_HEAD_START = 100_000
_WORTH_SHARING = 1024 * 64  # a minibatch's rows, times the network's width
_EVERY_OUTPUT = ("stdout", "log", "json", "csv", "tensorboard")
# The attributes that every worker takes from the leader, where a callback may have changed them.
_ORDERS = ("ent_coef", "vf_coef", "max_grad_norm", "clip_range", "clip_range_vf", "target_kl",
           "batch_size", "n_epochs", "normalize_advantage")  # fmt: skip
_A_FUNCTION = "<function>"


class SeatPPO(MaskablePPO):
    """`learn` is Stable-Baselines3's own. It calls `after_update`, which says whether to go on."""

    policy: Policy
    rollout_buffer: Any  # a PlayedBuffer

    def __init__(
        self,
        config: Config,
        tables: PracticeTables,
        actor: Any,
        critic: Any,
        hooks: Hooks | None = None,
        team: Team | None = None,
    ) -> None:
        self.config, self.tables, self._hooks = config, tables, hooks or hooks_of(config, {})
        self._team = team or Team()
        self.opponents: Any = config.opponents  # as `train` takes them, for a callback to change
        self.before_rollout: Callable[[], None] | None = None
        self.after_update: Callable[[dict[str, float]], bool] | None = None
        self.updates, self._going_on = 0, True
        self.settled = True  # False from an update's first step until `after_update` has checked it
        self._player: tuple[Any, Any] = None, None  # for `predict`: what it is of, and the agent
        self._seconds: dict[str, float] = collections.defaultdict(float)
        device = usable(config.device, self._team.turn)
        seats = (EveryMoveBuffer if config.every_move else SampledBuffer)(
            config.rollout,
            tables,
            device,
            gae_lambda=config.gae_lambda,
            judged_shape=critic.read(tables.positions()).shape[1:],
        )
        super().__init__(
            Policy,
            tables,
            learning_rate=self._hooks.learning_rate,
            n_steps=config.rollout,
            batch_size=config.minibatch_after(0),
            n_epochs=config.epochs,
            gamma=1.0,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            ent_coef=self._hooks.entropy(1),
            rollout_buffer_class=PlayedBuffer,
            rollout_buffer_kwargs={"seats": seats, "workers": self._team.size},
            policy_kwargs={
                "actor": actor,
                "critic": critic,
                "optimizer": config.optimizer,
                "fused": device.type != "mps",
            },
            stats_window_size=1000,
            device=device,
        )
        self.set_logger(Logger(None, []))
        self._first_learning, self._first_options = self._learning(), self._options()
        self._set_by_hand: set[str] = set()

    def __setattr__(self, name: str, value: Any) -> None:
        """A callback's setting replaces the schedule, or is refused if it could not take effect."""
        if hasattr(self, "_set_by_hand"):
            if name in FIXED and value != getattr(self, name):
                refuse(f"change {name}", FIXED[name])
            self._set_by_hand.add(name)
        super().__setattr__(name, value)

    def set_random_seed(self, seed: int | None = None) -> None:
        if seed is not None:
            refuse("seed the run", "give seed= to train")

    def collect_rollouts(
        self,
        env: Any,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        if not self._going_on:
            return False
        # Its own generator, so that neither the user's code nor another run can disturb this one.
        self._draws = np.random.default_rng([self.config.seed, self.updates, 1 + self._team.rank])
        self._seconds.clear()
        torch.set_num_threads(1 if self._has_small_steps() else thread_count())
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        seats = rollout_buffer.seats
        callback.on_rollout_start()
        if not self._follow_leader():
            return False
        if self.before_rollout:
            self.before_rollout()
        # Callbacks look these variables up by the names that Stable-Baselines3 gives them.
        for n_steps in range(n_rollout_steps):  # noqa: B007
            with self._timed("inference"), self._seeded(), torch.no_grad():
                seen = self._seen()
                obs_tensor = {name: self._tensor(rows) for name, rows in seen.items()}
                action_masks = env.action_masks()
                logs = self.policy.log_probabilities(obs_tensor).cpu().numpy()
                actions = self._drawn(logs, action_masks)
                seats.add_choice(env, self._judge, seen, logs, actions)
                log_probs = self._tensor(logs[np.arange(len(logs)), actions])
                values = self._tensor(seats.movers_values()[:, None])
            with self._timed("environment"):
                new_obs, rewards, dones, infos = env.step(actions)
                seats.add_outcome(env, dones)
            self.num_timesteps += env.num_envs * self._team.size
            step = {"actions": actions, "action_masks": action_masks, "log_probs": log_probs}
            step |= {"rewards": rewards, "values": values}
            step |= {"episode_starts": self._last_episode_starts}
            rollout_buffer.expect(**step)
            ended = np.flatnonzero(dones)
            as_dealt = new_obs["features"].copy() if self._team.size > 1 else None
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            if as_dealt is not None and not np.array_equal(as_dealt, new_obs["features"]):
                refuse("change new_obs", ONE_WORKER)
            last_infos = [infos[row] for row in ended]
            is_cut_short = any(info.get("TimeLimit.truncated") for info in last_infos)
            if is_cut_short or not np.array_equal(ended, np.flatnonzero(dones)):
                refuse("change how an episode ends")
            self._update_info_buffer(last_infos)
            rollout_buffer.add(**step)
            self._last_obs, self._last_episode_starts = new_obs, dones
        self._seen()
        rollout_buffer.carry_over_steps()
        with self._timed("inference"), self._seeded(), torch.no_grad():
            seats.look_back(env, self._judge)
        rollout_buffer.show_advantages()
        callback.update_locals(locals())
        callback.on_rollout_end()
        rollout_buffer.carry_over_advantages()
        return True

    def train(self) -> None:
        buffer, optimizer = self.rollout_buffer.seats, self.policy.optimizer
        self.policy.set_training_mode(True)
        self._update_learning_rate(optimizer)
        if self.config.init:
            optimizer.param_groups[0]["lr"] *= min(1, self._own_steps / _CRITIC_HEAD_START) ** 2
        self._follow_schedule(batch_size=self.config.minibatch_after(self._own_steps))
        if not self._follow_leader():
            return
        weights = [one for group in optimizer.param_groups for one in group["params"]]
        if self.normalize_advantage:
            buffer.normalize()
        found, self.settled, has_strayed = [], False, False
        with self._timed("learning"), self._seeded():
            for _ in range(self.n_epochs):
                for batch in buffer.get(self.batch_size, self._draws):
                    losses = self._losses(batch)
                    optimizer.zero_grad()
                    losses["loss"].backward()
                    figures = torch.stack(list(losses.values())).detach()
                    found.append(self._team.average(weights, figures))
                    divergence = found[-1][list(losses).index("approx_kl")]
                    if self.target_kl is not None and divergence > 1.5 * self.target_kl:
                        has_strayed = True
                        break
                    for group in optimizer.param_groups:
                        clip_grad_norm_(group["params"], self.max_grad_norm)
                    optimizer.step()
                self._n_updates += 1
                if has_strayed:
                    break
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        measured = dict(zip(losses, torch.stack(found).mean(0).tolist(), strict=True)) | {
            "explained_variance": float(explained),
            "learning_rate": self.lr_schedule(self._current_progress_remaining),
        }
        spent = {f"{part}_seconds": seconds for part, seconds in self._seconds.items()}
        for section, named in (("train", measured), ("time", spent)):
            for name, value in named.items():
                self.logger.record(f"{section}/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", self._now(self.clip_range))
        self.updates += 1
        self._going_on = not self.after_update or self.after_update(measured | spent)

    def _follow_leader(self) -> bool:
        """Take the leader's settings and weights. Says whether it is going on."""
        team, groups = self._team, self.policy.optimizer.param_groups
        if team.size == 1:
            return True
        settings = {name: self._now(getattr(self, name)) for name in _ORDERS}
        options = [{k: v for k, v in group.items() if k != "params"} for group in groups]
        weights, buffer = list(self.policy.parameters()), self.rollout_buffer
        if (
            orders := team.shared((settings, options, self._learning(), buffer.gae_lambda))
        ) is None:
            self._going_on = False
            return False
        if not team.leads:
            settings, options, learning, buffer.gae_lambda = orders
            vars(self).update(settings)
            for group, its_options in zip(groups, options, strict=True):
                group.update(its_options)
            for one, learns in zip(weights, learning, strict=True):
                one.requires_grad_(learns)
        team.copy_leaders(self.policy.state_dict().values())
        return True

    def changed_settings(self) -> dict[str, Any]:
        """What callbacks have set, as JSON. A function is only marked as one."""
        names = sorted(self._set_by_hand & {*_ORDERS, "lr_schedule"})
        changed = {name: _as_json(getattr(self, name)) for name in names}
        if self.rollout_buffer.gae_lambda != self.config.gae_lambda:
            changed["gae_lambda"] = float(self.rollout_buffer.gae_lambda)
        if (learning := self._learning()) != self._first_learning:
            changed["requires_grad"] = learning
        if (options := self._options()) != self._first_options:
            changed["optimizer"] = options
        return changed

    def change_settings(self, changed: dict[str, Any]) -> None:
        for name, value in changed.items():
            if value == _A_FUNCTION:
                warnings.warn(
                    f"a callback had set model.{name} to a function, which is not saved; have it "
                    "set that in _on_training_start",
                    stacklevel=2,
                )
            elif name == "gae_lambda":
                self.rollout_buffer.gae_lambda = value
            elif name == "requires_grad":
                for one, learns in zip(self.policy.parameters(), value, strict=True):
                    one.requires_grad_(learns)
            elif name == "optimizer":
                for group, options in zip(self.policy.optimizer.param_groups, value, strict=True):
                    group.update(options)
            elif name in _ORDERS:
                setattr(self, name, value)

    def _learning(self) -> list[bool]:
        return [one.requires_grad for one in self.policy.parameters()]

    def _options(self) -> list[dict[str, Any]]:
        """The optimiser's, but for those that each update or each device sets."""
        return [
            {k: _as_json(v) for k, v in group.items() if k not in ("params", "lr", "fused")}
            for group in self.policy.optimizer.param_groups
        ]

    def dismiss_workers(self) -> None:
        """Answer their next `_follow_leader` by ending the run."""
        if self._team.leads:
            self._team.shared(None)
        self._team.disband()

    @property
    def _own_steps(self) -> int:
        """One worker's decisions. Following these, more workers make larger steps, not fewer."""
        return self.num_timesteps // self._team.size

    def publish_logs(self) -> None:
        """Write an update's figures, and leave them for callbacks to read in the next rollout."""
        figures = dict(self.logger.name_to_value)
        self.dump_logs(self.updates)
        for name, value in figures.items():
            if name.startswith("train/"):
                self.logger.record(name, value, exclude=_EVERY_OUTPUT)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """This also takes the public environments' observations, as `EvalCallback` gives it."""
        if isinstance(observation, Mapping) and "features" in observation:
            return super().predict(observation, state, episode_start, deterministic, action_masks)  # type: ignore[arg-type]
        # A callback may have changed the weights since the last update.
        weights = [one.detach().sum().item() for one in self.policy.actor.parameters()]
        if self._player[0] != (self.updates, deterministic, weights):
            agent = self.policy.actor.agent(sample=not deterministic)
            agent.seed(self.config.seed + self.updates)
            self._player = (self.updates, deterministic, weights), agent
        agent = self._player[1]
        is_one = np.ndim(layout_of(self.config.rules).array_in(observation)) == 1
        act = agent.act if is_one else agent.act_batch
        return np.asarray(act(observation, action_masks)), state

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
        """Write Stable-Baselines3's archive, with a checkpoint inside for `fantan_agents.load`."""
        archive = io.BytesIO()
        super().save(archive, exclude, include)
        with zipfile.ZipFile(archive, "a") as file:
            file.writestr(MEMBER, checkpoint_bytes(self.policy.actor.export(), self.num_timesteps))
        if isinstance(path, io.IOBase):
            path.write(archive.getvalue())
            return
        path = Path(path) if Path(path).suffix else Path(f"{path}.zip")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, archive.getvalue())

    def _excluded_save_params(self) -> list[str]:
        ours = ["tables", "after_update", "policy_kwargs", "_player", "_last_obs"]
        ours += ["rollout_buffer_kwargs", "_set_by_hand", "before_rollout", "opponents", "_team"]
        ours += ["_hooks", "learning_rate", "lr_schedule"]  # A user's may not pickle.
        return [*super()._excluded_save_params(), *ours]

    def set_progress(self, done: float) -> None:
        config, remaining = self.config, 1 - done
        self._current_progress_remaining = remaining
        self._follow_schedule(ent_coef=self._hooks.entropy(remaining))
        if done and not config.steps:  # The best guess, for callbacks that read it.
            self._total_timesteps = round(self.num_timesteps / done)

    def try_extra_loss(self) -> None:
        """Find its faults before anything is written, on the tables as they stand."""
        if extra_loss := self._hooks.extra_loss:
            # The mode is that of a gradient step, so undo what batch norm learns from the trial.
            buffers = {name: one.clone() for name, one in self.policy.named_buffers()}
            self.policy.set_training_mode(True)
            seen = {name: self._tensor(rows) for name, rows in self.tables.observe().items()}
            with seeded_torch(self.config.seed, self.device):
                logs = self.policy.log_probabilities(seen)
                batch = self._batch(seen, logs, self.tables.positions)
                weights = [one for one in self.policy.parameters() if one.requires_grad]
                extra_loss.check_gradient(batch, weights)
            self.policy.set_training_mode(False)
            for name, before in buffers.items():
                self.policy.get_buffer(name).detach().copy_(before)

    def _batch(self, seen: Any, logs: Tensor, positions: Callable[[], Positions]) -> Batch:
        return Batch(self.policy, seen, logs, positions, 1.0 - self._current_progress_remaining)

    def _follow_schedule(self, **settings: float) -> None:
        vars(self).update({k: v for k, v in settings.items() if k not in self._set_by_hand})

    def _now(self, schedule: Any) -> float:
        return schedule(self._current_progress_remaining) if callable(schedule) else schedule

    def _seen(self) -> dict[str, Array]:
        seen: Any = self._last_obs
        if not np.array_equal(seen["choices"], self.tables.choices):
            refuse("play at the training tables", "evaluate on a FanTanVecEnv of its own")
        return seen

    def _losses(self, batch: Minibatch) -> dict[str, Tensor]:
        """PPO's loss, summed over each position's moves by their weights."""
        rows = len(batch.weights)
        logs = self.policy.log_probabilities(batch.seen)
        moved = (logs - batch.log_probs).clamp(-20, 20)
        ratio, limit = moved.exp(), self._now(self.clip_range)
        clipped = ratio.clamp(1 - limit, 1 + limit)
        gains = batch.weights * batch.advantages
        policy_loss = -torch.min(gains * ratio, gains * clipped).sum() / rows
        entropy_loss = (logs.exp() * logs).sum() / rows
        values = self.policy.critic(batch.judged)
        if self.clip_range_vf is not None:
            reach = self._now(self.clip_range_vf)
            values = batch.values + (values - batch.values).clamp(-reach, reach)
        value_loss = torch.nn.functional.mse_loss(values, batch.returns)
        loss = policy_loss + self.ent_coef * entropy_loss + self.vf_coef * value_loss
        extra = {}
        if self._hooks.extra_loss:
            positions = functools.partial(self.rollout_buffer.seats.positions, batch.rows)
            extra["extra_loss"] = self._hooks.extra_loss(self._batch(batch.seen, logs, positions))
            loss = loss + extra["extra_loss"]
        with torch.no_grad():
            divergence = (batch.weights * (ratio - 1 - moved)).sum() / rows
            clip_fraction = (batch.weights * (ratio != clipped)).sum() / rows
        return {
            "loss": loss,
            "policy_gradient_loss": policy_loss,
            "value_loss": value_loss,
            "entropy_loss": entropy_loss,
            "approx_kl": divergence,
            "clip_fraction": clip_fraction,
        } | extra

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """A run may be timed instead of counted, so `set_progress` does this."""

    def _has_small_steps(self) -> bool:
        """More threads would gain nothing, and on a busy machine would wait for each other."""
        config = self.config
        units = config.minibatch_after(self._own_steps) * config.width
        return units < _WORTH_SHARING and not (is_own(config.network) or config.critic)

    def _seeded(self) -> contextlib.AbstractContextManager[None]:
        """A user's module may draw from the global generators, as dropout does."""
        if is_own(self.config.network) or self.config.critic:
            return seeded_torch(int(self._draws.integers(2**63)), self.device)
        if self.config.extra_loss:  # Seeded apart, so that a loss of 0 changes nothing.
            return seeded_torch(int(self._draws.spawn(1)[0].integers(2**63)), self.device)
        return contextlib.nullcontext()

    def _drawn(self, log_probs: Array, legal: Array) -> Array:
        """The highest, with Gumbel noise added. A NaN is left for the loss to report."""
        noisy = np.nan_to_num(log_probs) + self._draws.gumbel(size=legal.shape)
        return np.where(legal, noisy, -np.inf).argmax(1)

    def _judge(self, positions: Positions) -> tuple[Array, Array]:
        judged = self.policy.critic.read(positions)
        return judged, self.policy.critic(self._tensor(judged)).cpu().numpy()

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    @contextlib.contextmanager
    def _timed(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[part] += time.perf_counter() - start


def _as_json(setting: Any) -> Any:
    if callable(setting):
        return _A_FUNCTION
    return setting.tolist() if isinstance(setting, Tensor) else np.asarray(setting).tolist()
