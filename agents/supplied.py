"""Other people's policies, behind the `Agent` interface. Nothing that they return is trusted."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.checks import checked_actions
from fantan_env.rules import Rules

from .agent import Agent
from .foreign import ask_each, blamed, borrowed_generators


class Supplied(Agent):
    """A function of an observation, or an object with `act`, `act_batch` or both.

    A class is made into an object first. Any of these is also given `rules` if it has an argument
    of that name. An object may have `probabilities` too. `slow = True` on any of them makes an
    evaluation shorter, and `libraries` names packages whose versions a result should record.
    """

    sees_forced_turns = True
    thread_safe = False
    _foreign = True

    def __init__(self, rules: Rules, policy: Any, name: str) -> None:
        super().__init__(rules)
        self.name = name
        if inspect.isclass(policy):
            with borrowed_generators(0), blamed(name, 0):
                policy = with_rules(policy, rules)()
        self.slow = getattr(policy, "slow", False) is True
        libraries = getattr(policy, "libraries", ())
        self.libraries = tuple(map(str, libraries)) if isinstance(libraries, list | tuple) else ()
        methods = getattr(policy, "act", policy), *(getattr(policy, n, None) for n in _OPTIONAL)
        self._one, self._many, self._chances = (
            with_rules(method, rules) if callable(method) else None for method in methods
        )
        if not (self._one or self._many):
            raise FanTanError(
                f"{name} is not an agent: give a name, a path, a function of the observation, "
                "or an object with act or act_batch"
            )

    @property
    def knows_probabilities(self) -> bool:
        return self._chances is not None

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        if self._many:
            return self._ask_all(self._many, observations, masks)
        assert self._one
        return ask_each(self.name, self._one, observations, masks, keys)

    def chances(self, observations: Array, masks: Array) -> Array:
        if not self._chances:
            return super().chances(observations, masks)
        with blamed(self.name, 0):
            answer = np.array(self._chances(observations.copy(), masks.copy()), float)
        fits = answer.shape == masks.shape and (answer >= 0).all()
        if not fits or not np.allclose([answer.sum(1), (answer * masks).sum(1)], 1, atol=1e-4):
            raise PolicyError(
                f"{self.name} gave bad probabilities: each row of {masks.shape} must sum to 1 "
                "over its legal actions, and be 0 elsewhere"
            )
        return answer * masks

    def _ask_all(self, many: Callable[..., Any], observations: Array, masks: Array) -> Array:
        def ask(rows: slice) -> Array:
            with blamed(self.name, rows.start):
                answer = many(observations[rows].copy(), masks[rows].copy())
            with blamed(self.name, rows.start, bad_action=True):
                return checked_actions(answer, (len(masks[rows]),))

        try:
            return ask(slice(0, None))
        except PolicyError:
            for row in range(len(masks)):  # Find the position at fault, if any one is.
                ask(slice(row, row + 1))
            raise


_OPTIONAL = ("act_batch", "probabilities")


def takes_one_at_a_time(agent: Agent) -> bool:
    """Whether a batch would only be put to it row by row."""
    if isinstance(agent, Supplied):
        return agent._many is None
    return not (agent._defines("choose") or agent._defines("act_batch"))


def with_rules(function: Callable[..., Any], rules: Rules) -> Callable[..., Any]:
    """The callable, handed the rules if it asks for them."""
    with contextlib.suppress(ValueError):  # Some built-ins have no signature.
        if "rules" in inspect.signature(function).parameters:
            return functools.partial(function, rules=rules)
    return function
