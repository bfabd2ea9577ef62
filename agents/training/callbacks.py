"""A run as Stable-Baselines3's callbacks expect to find it.

What a callback changes either takes effect as under MaskablePPO, or is refused.
"""

import copy
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer
from stable_baselines3.common.callbacks import CallbackList

from fantan_env.errors import FanTanError

from .buffers import SampledBuffer, SeatBuffer

_ONE_MOVE = "give every_move=False, since by default the moves not played are learned from too"
_REWARDS = 'change self.locals["rewards"] in _on_step, and give every_move=False'
ONE_WORKER = "give workers=1, since callbacks see only the first worker's tables"
_NEW_RUN = "begin another run from this one, with init= and"
_NO_DISCOUNT = "nothing is discounted, though rollout_buffer.gae_lambda may be changed"
# The attributes of the model that are fixed for a run, each with what to do instead.
FIXED = {
    "env": f"set model.opponents, or {_NEW_RUN} other rules",
    "n_envs": f"{_NEW_RUN} tables=",
    "n_steps": f"{_NEW_RUN} rollout=",
    "rollout_buffer": f"{_NEW_RUN} rollout=",
    "policy": "load weights into it with set_parameters, or give network=",
    "gamma": _NO_DISCOUNT,
}


def refuse(what: str, route: str = "use MaskablePPO itself, on FanTanVecEnv") -> NoReturn:
    raise FanTanError(f"a callback cannot {what} in this learner: {route}")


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


class PlayedBuffer(MaskableDictRolloutBuffer):
    """The rollout in the usual shapes: for each step and table, the mover and the move played.

    The learner reads `seats`, which has every seat and move, so changes are carried over to it.
    """

    def __init__(self, *arguments: Any, seats: SeatBuffer, workers: int, **keywords: Any) -> None:
        self.seats, self._workers = seats, workers
        self._shown: dict[str, Any] = {}
        super().__init__(*arguments, **keywords)

    def reset(self) -> None:
        super().reset()
        self.seats.reset()
        self.observations = dict(self.seats.observations)
        names = "actions", "action_masks", "episode_starts", "log_probs", "rewards", "values"
        self._shown = {name: getattr(self, name).copy() for name in names}

    def expect(self, **step: Any) -> None:
        """Note a step as it was played, before the callbacks are given it."""
        self._write(self._shown, step)

    def add(self, **step: Any) -> None:  # type: ignore[override]
        """Note the same step as the callbacks left it."""
        self._write(vars(self), step)
        self.pos += 1
        self.full = self.pos == self.buffer_size

    def carry_over_steps(self) -> None:
        seats = self.seats
        if self.gamma != 1:
            refuse("change gamma", _NO_DISCOUNT)
        seats.gae_lambda = self.gae_lambda
        for name, change in self._changes():
            if name != "rewards":
                refuse(f"change {name}")
            self._need_one_move(name)
            seats.rewards[(*np.indices(change.shape), seats.movers)] += change

    def show_advantages(self) -> None:
        played = np.take_along_axis(self.seats.advantages, self.seats.actions[..., None], 2)
        self.advantages, self.returns = played[..., 0], played[..., 0] + self.values
        self._shown |= {name: getattr(self, name).copy() for name in ("advantages", "returns")}

    def carry_over_advantages(self) -> None:
        for name, change in self._changes():
            if name == "rewards":
                refuse("change rewards once the rollout has ended", _REWARDS)
            if name not in ("advantages", "returns"):
                refuse(f"change {name}")
            self._need_one_move(name)
            if name == "advantages":
                self.seats.advantages += change[..., None]
            else:
                self.seats.returns[..., 0] += change

    def compute_returns_and_advantage(self, *arguments: Any, **keywords: Any) -> None:
        refuse("compute the returns again", _REWARDS)

    def get(self, batch_size: int | None = None) -> Any:
        """The usual one flattens the arrays for good, so it is given a copy."""
        twin = copy.copy(self)
        twin.observations = dict(self.observations)
        return MaskableDictRolloutBuffer.get(twin, batch_size)

    def _write(self, arrays: dict[str, Any], step: dict[str, Any]) -> None:
        for name, rows in step.items():
            rows = rows if isinstance(rows, np.ndarray) else rows.detach().cpu().numpy()
            arrays[name][self.pos] = rows.reshape(arrays[name].shape[1:])

    def _changes(self) -> Iterator[tuple[str, Any]]:
        if any(
            self.observations[name] is not rows for name, rows in self.seats.observations.items()
        ):
            refuse("replace the observations", "change them in place")
        for name, shown in self._shown.items():
            if not np.array_equal(now := getattr(self, name), shown, equal_nan=True):
                yield name, np.asarray(now) - shown
                shown[:] = now

    def _need_one_move(self, name: str) -> None:
        if not isinstance(self.seats, SampledBuffer):
            refuse(f"change {name}", _ONE_MOVE)
        if self._workers > 1:
            refuse(f"change {name}", ONE_WORKER)
