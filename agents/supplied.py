"""Other people's policies, behind the `Agent` interface. Nothing that they return is trusted."""

import contextlib
import contextvars
import inspect
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fantan_env.checks import checked_action, checked_actions
from fantan_env.core.state import Array
from fantan_env.errors import FanTanError, MalformedError
from fantan_env.rules import Rules

from .agent import Agent, PolicyError

_reseeding = contextvars.ContextVar("reseeding", default=False)


class Supplied(Agent):
    """A function of an observation, or an object with `act`, `act_batch` or both.

    A class is made into an object first. Any of these is also given `rules` if it has an argument
    of that name.
    """

    sees_forced_turns = True
    thread_safe = False

    def __init__(self, rules: Rules, policy: Any, name: str) -> None:
        super().__init__(rules)
        self.name = name
        if inspect.isclass(policy):
            with self._blamed(0):
                policy = _WithRules(policy, rules)()
        self.slow = getattr(policy, "slow", False) is True
        one = getattr(policy, "act", policy)
        many = getattr(policy, "act_batch", None)
        self._one = _WithRules(one, rules) if callable(one) else None
        self._many = _WithRules(many, rules) if callable(many) else None
        if not (self._one or self._many):
            raise FanTanError(
                f"{name} is not an agent: give a name, a path, a function of the observation, "
                "or an object with act or act_batch"
            )

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        if not len(masks):
            return np.empty_like(keys)
        if self._many:
            _seed_globals(keys[0])
            actions = self._ask_all(self._many, observations, masks)
        else:
            actions = np.empty_like(keys)
            for row, key in enumerate(keys):
                _seed_globals(key)
                actions[row] = self._ask(row, observations, masks)
        for row in np.flatnonzero(masks[np.arange(len(masks)), actions] == 0)[:1]:
            allowed = np.flatnonzero(masks[row]).tolist()
            legal = ", ".join(f"{action} ({self.rules.name(action)})" for action in allowed)
            message = f"{self.name} chose the illegal action {actions[row]}; it could play {legal}"
            raise PolicyError(message, int(row))
        return actions

    def _ask(self, row: int, observations: Array, masks: Array) -> int:
        assert self._one
        seen = {"observation": observations[row].copy(), "action_mask": masks[row].copy()}
        with self._blamed(row):
            answer = self._one(seen)
        with self._blamed(row, MalformedError):
            return checked_action(answer)

    def _ask_all(self, many: Callable[..., Any], observations: Array, masks: Array) -> Array:
        def ask(rows: slice) -> Array:
            with self._blamed(rows.start):
                answer = many(observations[rows].copy(), masks[rows].copy())
            with self._blamed(rows.start, MalformedError):
                return checked_actions(answer, (len(masks[rows]),))

        try:
            return ask(slice(0, None))
        except PolicyError:
            for row in range(len(masks)):  # Find the position at fault, if any one is.
                ask(slice(row, row + 1))
            raise

    @contextlib.contextmanager
    def _blamed(self, row: int, kind: type[Exception] = Exception) -> Iterator[None]:
        try:
            yield
        except (kind, SystemExit) as error:
            what = f"raised {type(error).__name__}" if kind is Exception else "gave a bad action"
            raise PolicyError(f"{self.name} {what}: {error}", row) from error


class _WithRules:
    """A callable that is handed the rules if it asks for them. It pickles if the callable does."""

    def __init__(self, function: Callable[..., Any], rules: Rules) -> None:
        self._function = function
        self._keywords = {}
        with contextlib.suppress(ValueError):  # Some built-ins have no signature.
            if "rules" in inspect.signature(function).parameters:
                self._keywords = {"rules": rules}

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments, **self._keywords)


@contextlib.contextmanager
def global_randomness() -> Iterator[None]:
    """A block in which each question to a policy reseeds `random` and `numpy.random`.

    That makes its draws repeat, however the games are batched. Both are restored afterwards.
    """
    before, token = (random.getstate(), np.random.get_state()), _reseeding.set(True)
    try:
        yield
    finally:
        _reseeding.reset(token)
        random.setstate(before[0])
        np.random.set_state(before[1])


def _seed_globals(key: int) -> None:
    if _reseeding.get():
        random.seed(int(key))
        np.random.seed(key % 2**32)
