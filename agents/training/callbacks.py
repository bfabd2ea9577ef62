"""The model and its buffer, as Stable-Baselines3's callbacks expect to find them.

What a callback changes either takes effect as under MaskablePPO, or is refused.
"""

import contextlib
import copy
import io
import json
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer
from stable_baselines3.common.callbacks import CallbackList
from torch import Tensor

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.observation.layout import layout_of

from ..network.checkpoint import MEMBER, checkpoint_bytes
from ..support.files import write_atomically
from .buffers import SampledBuffer, SeatBuffer
from .config import Config

_STOCK = "use MaskablePPO itself, on FanTanVecEnv"
_ONE_MOVE = "give every_move=False, since by default the moves not played are learned from too"
_ONE_WORKER = "give workers=1, since callbacks see only the first worker's tables"
_REWARDS = 'change self.locals["rewards"] in _on_step, and give every_move=False'
_NEW_RUN = "begin another run from this one, with init= and"
_NO_DISCOUNT = "nothing is discounted, though rollout_buffer.gae_lambda may be changed"
# The attributes of the model that are fixed for a run, each with what to do instead.
_FIXED = {
    "env": f"set model.opponents, or {_NEW_RUN} other rules",
    "n_envs": f"{_NEW_RUN} tables=",
    "n_steps": f"{_NEW_RUN} rollout=",
    "rollout_buffer": f"{_NEW_RUN} rollout=",
    "policy": "load weights into it with set_parameters, or give network=",
    "gamma": _NO_DISCOUNT,
}
_CHANGEABLE = ("ent_coef", "vf_coef", "max_grad_norm", "clip_range", "clip_range_vf", "target_kl",
               "batch_size", "n_epochs", "normalize_advantage")  # fmt: skip
_READ_ONLY = ("actions", "action_masks", "episode_starts", "log_probs", "rewards", "values")
_EVERY_OUTPUT = ("stdout", "log", "json", "csv", "tensorboard")
_A_FUNCTION = "<function>"


def refuse(what: str, route: str = _STOCK) -> NoReturn:
    raise FanTanError(f"a callback cannot {what} in this learner: {route}")


class CallbackModel(MaskablePPO):
    """What a callback may ask of `self.model`. `SeatPPO` adds the learning."""

    policy: Any  # a Policy
    rollout_buffer: Any  # a MoverBuffer

    def __init__(self, config: Config, *arguments: Any, **keywords: Any) -> None:
        self.config, self.updates = config, 0
        self.opponents: Any = config.opponents  # as `train` takes them, for a callback to change
        self._player: tuple[Any, Any] = None, None  # for `predict`: what it is of, and the agent
        super().__init__(*arguments, **keywords)
        self._as_built = _as_json(self._settings_of_parts())
        self._set_by_hand: set[str] = set()

    def __setattr__(self, name: str, value: Any) -> None:
        """A callback's setting replaces the schedule, or is refused if it could not take effect."""
        if hasattr(self, "_set_by_hand"):
            if name in _FIXED and value != getattr(self, name):
                refuse(f"change {name}", _FIXED[name])
            self._set_by_hand.add(name)
        super().__setattr__(name, value)

    def _follow_schedule(self, **settings: float) -> None:
        vars(self).update({k: v for k, v in settings.items() if k not in self._set_by_hand})

    def set_random_seed(self, seed: int | None = None) -> None:
        if seed is not None:
            refuse("seed the run", "give seed= to train")

    def settings(self) -> dict[str, Any]:
        """All that a callback may change, but for the weights and the learning rate."""
        return {name: getattr(self, name) for name in _CHANGEABLE} | self._settings_of_parts()

    def changed_settings(self) -> dict[str, Any]:
        """What callbacks have set, as JSON. A function is only marked as one."""
        now = _as_json(self.settings() | {"lr_schedule": self.lr_schedule})
        return {
            name: value
            for name, value in now.items()
            if name in self._set_by_hand or value != self._as_built.get(name, value)
        }

    def change_settings(self, settings: dict[str, Any]) -> None:
        for name, value in settings.items():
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
            elif name in _CHANGEABLE:
                setattr(self, name, value)

    def _settings_of_parts(self) -> dict[str, Any]:
        not_settings = "params", "lr", "fused"  # Each update or each device sets its own.
        return {
            "gae_lambda": self.rollout_buffer.gae_lambda,
            "requires_grad": [one.requires_grad for one in self.policy.parameters()],
            "optimizer": [
                {name: value for name, value in group.items() if name not in not_settings}
                for group in self.policy.optimizer.param_groups
            ],
        }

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


class MoverBuffer(MaskableDictRolloutBuffer):
    """The rollout in the usual shapes: for each step and table, the mover and the move played.

    The learner reads `seats`, which has every seat and move. So the arrays here are read-only,
    but for those whose changes can be passed on to it.
    """

    def __init__(self, *arguments: Any, seats: SeatBuffer, workers: int, **keywords: Any) -> None:
        self.seats, self._workers = seats, workers
        super().__init__(*arguments, **keywords)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "gamma" and value != 1:
            refuse("change gamma", _NO_DISCOUNT)
        if name in (*_READ_ONLY, "observations") and vars(self).get("_writable"):
            refuse(f"replace the buffer's {name}", _REWARDS if name == "rewards" else _STOCK)
        super().__setattr__(name, value)

    def reset(self) -> None:
        self._writable: dict[str, Array] = {}
        super().reset()
        self.seats.reset()
        self.observations = self.seats.observations
        for name in _READ_ONLY:
            self._writable[name] = getattr(self, name).view()
            getattr(self, name).flags.writeable = False

    def add(self, **step: Array | Tensor) -> None:  # type: ignore[override]
        for name, array in self._writable.items():
            array[self.pos] = _copied(step[name]).reshape(array.shape[1:])
        self.pos += 1
        self.full = self.pos == self.buffer_size

    def show_advantages(self) -> None:
        played = np.take_along_axis(self.seats.advantages, self.seats.actions[..., None], 2)
        self.advantages, self.returns = played[..., 0], played[..., 0] + self.values

    @contextlib.contextmanager
    def passing_on_changes(self, arrays: Mapping[str, Any], *names: str) -> Iterator[None]:
        """Round a callback, which may change or replace these. A tensor cannot be read-only."""
        before = {name: _copied(arrays[name]) for name in names or arrays}
        try:
            yield
        except ValueError as error:
            if "read-only" not in str(error):
                raise
            routes = f"to change rewards, {_REWARDS}; for anything else, {_STOCK}"
            raise FanTanError(f"a callback wrote to a read-only array: {routes}") from error
        for name, old in before.items():
            if not np.array_equal(new := _copied(arrays[name]), old, equal_nan=True):
                self._pass_on(name, new, old)

    def _pass_on(self, name: str, new: Array, old: Array) -> None:
        seats = self.seats
        if name not in ("rewards", "advantages", "returns", "new_obs"):
            refuse(f"change {name}")
        if self._workers > 1:  # Only then is `new_obs` watched.
            refuse(f"change {name}", _ONE_WORKER)
        if not isinstance(seats, SampledBuffer):
            refuse(f"change {name}", _ONE_MOVE)
        if name == "rewards":
            seats.rewards[self.pos, np.arange(self.n_envs), seats.movers[self.pos]] += new - old
        elif name == "advantages":
            seats.advantages += (new - old)[..., None]
        else:
            seats.returns[..., 0] += new - old

    def compute_returns_and_advantage(self, *arguments: Any, **keywords: Any) -> None:
        refuse("compute the returns again", _REWARDS)

    def get(self, batch_size: int | None = None) -> Any:
        """The usual one flattens the arrays for good, so it is given a copy."""
        twin = copy.copy(self)
        twin._writable = {}
        twin.observations = dict(self.observations)
        return MaskableDictRolloutBuffer.get(twin, batch_size)


class TimedCallbacks(CallbackList):
    """The callbacks of a run that ends by the clock, and so has no total of steps."""

    def _on_training_start(self) -> None:
        self.locals = _WithoutTotal(self.locals)
        del self.locals["total_timesteps"]
        super()._on_training_start()


class _WithoutTotal(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        if name == "total_timesteps":
            raise FanTanError("a timed run has no total_timesteps for a callback: give steps=")
        raise KeyError(name)


def _copied(rows: Array | Tensor) -> Array:
    return np.array(rows.detach().cpu().numpy() if isinstance(rows, Tensor) else rows)


def _as_json(settings: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(settings, default=lambda one: _A_FUNCTION if callable(one) else one.tolist())
    return json.loads(text)
