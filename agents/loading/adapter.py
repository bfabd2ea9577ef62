"""The one adapter round a player that is not ours. Nothing that such a player does is trusted."""

import contextlib
import copy
import functools
import inspect
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.checks import checked_action, checked_actions
from fantan_env.game.game import Game, table_of
from fantan_env.rules import Rules

from ..agent import Agent, is_trusted, trusted
from ..answers import Answer
from ..language.agent import TextAgent
from ..user_code import blamed, borrowed_generators, fingerprint, seed_generators

_WITH_KEYS = ("decide", "choose")  # Only a subclass of `Agent` is asked by these.
_METHODS = (*_WITH_KEYS, "act_batch", "act")


def adapted(agent: Agent) -> Agent:
    """The agent as the product may ask it: itself if it is ours, or else behind the adapter."""
    kind: type[PolicyAdapter] = _TextAdapter if isinstance(agent, TextAgent) else PolicyAdapter
    return agent if is_trusted(type(agent)) else kind(agent, agent.rules, agent.name)


@trusted
class PolicyAdapter(Agent):
    """Seeds a policy's draws, gives it copies of the arrays, and checks its answers.

    The policy is a function of an observation, an object with `act` or `act_batch`, or a subclass
    of `Agent`, which is asked by whichever of `methods` it defined last. An object may have
    `probabilities` too. `slow = True` makes an evaluation shorter, and `libraries` names packages
    whose versions a result should record.
    """

    maker: type | None = None  # the policy's class, if that is what was given
    sees_forced_turns = runs_users_code = True

    def __init__(
        self, policy: Any, rules: Rules, name: str, methods: Sequence[str] = _METHODS
    ) -> None:
        super().__init__(rules)
        self.policy, self.name = policy, name
        self.slow = getattr(policy, "slow", False) is True
        libraries = getattr(policy, "libraries", ())
        self.libraries = tuple(map(str, libraries)) if isinstance(libraries, list | tuple) else ()
        self.learns = _learns(policy)
        if inspect.ismethod(policy) and _learns(policy.__self__):
            raise FanTanError(f"{name} is a method of a player that learns; give the player itself")
        if isinstance(policy, Agent):
            for setting in ("sha256", "sees_forced_turns", "thread_safe", "salt", "_seed"):
                setattr(self, setting, getattr(policy, setting))
            kinds = type(policy).__mro__[: type(policy).__mro__.index(Agent)]
            # Ours are safe on threads, but a subclass of one must say so for itself.
            said = policy, *(kind for kind in kinds if not is_trusted(kind))
            self.thread_safe &= any("thread_safe" in vars(one) for one in said)
            own = (method for kind in kinds for method in methods if method in vars(kind))
            self._method = next(own, next(one for one in methods if one != "decide"))
            self._ask = getattr(policy, self._method)
            self._probabilities = policy.probabilities if policy.knows_probabilities else None
            return
        one, many, probabilities = (
            with_rules(found, rules) if callable(found) else None
            for found in (
                getattr(policy, "act", policy),
                getattr(policy, "act_batch", None),
                getattr(policy, "probabilities", None),
            )
        )
        if not (one or many):
            raise FanTanError(
                f"{name} is not an agent: give a name, a path, a function of the observation, "
                "or an object with act or act_batch"
            )
        self._method, self._ask = ("act_batch", many) if many else ("act", one)
        self._probabilities = probabilities

    @property
    def knows_probabilities(self) -> bool:
        return self._probabilities is not None

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        with borrowed_generators(keys[0]):
            if self.takes_one_turn:
                return self._ask_each(observations.copy(), masks.copy(), keys)
            try:
                return self._ask_all(observations, masks, keys, slice(0, None))
            except PolicyError:
                for row in range(len(masks)):  # Find the position at fault, if any one is.
                    self._ask_all(observations, masks, keys, slice(row, row + 1))
                raise

    def chances(self, observations: Array, masks: Array) -> Array:
        if not self._probabilities:
            return super().chances(observations, masks)
        if not len(masks):
            return np.zeros(masks.shape)
        with borrowed_generators(0), blamed(self.name, 0):
            answer = np.array(self._probabilities(observations.copy(), masks.copy()), float)
        fits = answer.shape == masks.shape and (answer >= 0).all()
        if not fits or not np.allclose([answer.sum(1), (answer * masks).sum(1)], 1, atol=1e-4):
            raise PolicyError(
                f"{self.name} gave bad probabilities: each row of {masks.shape} must sum to 1 "
                "over its legal actions, and be 0 elsewhere"
            )
        return answer * masks

    def deal_over(self, deal: Game) -> None:
        if self.learns:
            key = zlib.crc32(table_of(deal).tobytes())
            with borrowed_generators(key), blamed(f"{self.name}, in deal_over,", 0):
                self.policy.deal_over(deal.copy())

    def for_seats(self, keys: Array) -> list[Agent]:
        return [self._another() if self.learns else self for _ in keys]

    def _another(self) -> Agent:
        if self.maker:
            policy = instance_of(self.maker, self.rules, self.name)
        else:
            try:
                policy = copy.deepcopy(self.policy)
            except Exception as error:
                raise FanTanError(
                    f"{self.name} learns, so each seat needs its own copy, but it cannot be copied "
                    f"({error}); give its class in its place, which is then called for each seat"
                ) from error
        if policy is self.policy:
            raise FanTanError(
                f"{self.name} learns, but its copy is itself; give it a class instead"
            )
        twin = type(self)(policy, self.rules, self.name)
        twin.sha256 = self.sha256
        return twin

    def answers(
        self, observations: Array, masks: Array, keys: Array
    ) -> Iterator[tuple[int, Answer]]:
        if not self.takes_one_turn:
            return super().answers(observations, masks, keys)
        return self._one_by_one(observations, masks, keys)

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        """A file is known by its hash. An object's name, such as `<lambda>`, is not enough."""
        return () if self.sha256 else (self._fingerprint,)

    @functools.cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.policy)

    def _one_by_one(self, *turns: Array) -> Iterator[tuple[int, Answer]]:
        for row in range(len(turns[0])):
            try:
                action = self.decide(*(part[row : row + 1] for part in turns)).item()
            except PolicyError as error:
                error.row = row
                raise
            yield row, Answer(action)

    def _ask_each(self, observations: Array, masks: Array, keys: Array) -> Array:
        turns = enumerate(keys.tolist())
        actions = [self.ask_one(observations[row], masks[row], key, row) for row, key in turns]
        return np.array(actions, np.int64)

    @property
    def takes_one_turn(self) -> bool:
        return self._method == "act"

    def ask_one(self, observation: Array, mask: Array, key: int, row: int = 0) -> int:
        """If it `takes_one_turn`. The caller lends the generators, and checks that it is legal."""
        seed_generators(key)
        with blamed(self.name, row):
            answer = self._ask({"observation": observation, "action_mask": mask})
        with blamed(self.name, row, bad_action=True):
            return checked_action(answer)

    def _ask_all(self, observations: Array, masks: Array, keys: Array, rows: slice) -> Array:
        arrays = [observations, masks, keys][: 3 if self._method in _WITH_KEYS else 2]
        with blamed(self.name, rows.start):
            answer = self._ask(*(array[rows].copy() for array in arrays))
        with blamed(self.name, rows.start, bad_action=True):
            return checked_actions(answer, keys[rows].shape)


def instance_of(kind: type, rules: Rules, name: str) -> Any:
    """Call a user's class. Whatever it draws as it is made is the same each time."""
    with borrowed_generators(0), blamed(name, 0):
        policy = with_rules(kind, rules)()
    if isinstance(policy, Agent) and not hasattr(policy, "rules"):
        policy.rules = rules  # Its `__init__` did not call ours.
    return policy


def _learns(policy: Any) -> bool:
    """An object may pass its attributes on to one of our agents, which all have `deal_over`."""
    method = getattr(policy, "deal_over", None)
    owner = getattr(method, "__self__", None)
    if isinstance(owner, Agent) and is_trusted(type(owner)):
        return owner.learns
    return callable(method) and getattr(method, "__func__", None) is not Agent.deal_over


@trusted
class _TextAdapter(PolicyAdapter):
    """The same for a subclass of `TextAgent`, whose replies are still counted."""

    policy: TextAgent

    def __init__(self, policy: TextAgent, rules: Rules, name: str) -> None:
        super().__init__(policy, rules, name)
        self.replies, self.concurrency = policy.replies, policy.concurrency
        self.sees_forced_turns = False

    def settings(self) -> dict[str, Any]:
        with blamed(self.name, 0):
            return dict(self.policy.settings())

    @property
    def settings_fix_questions(self) -> bool:
        return isinstance(self.policy.prompt, str)

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        return *TextAgent.question(self.policy, observation, mask, row), self._fingerprint

    @functools.cached_property
    def _fingerprint(self) -> str:
        return fingerprint(type(self.policy))

    def answers(
        self, observations: Array, masks: Array, keys: Array
    ) -> Iterator[tuple[int, Answer]]:
        if getattr(self._ask, "__func__", None) is not TextAgent.choose:
            yield from self._counted(observations, masks, keys)
            return
        wanted = set(np.flatnonzero(masks.sum(1) > 1).tolist())
        with borrowed_generators(keys[0] if wanted else 0), blamed(self.name, 0):
            for row, answer in self.policy.answers(observations.copy(), masks.copy(), keys.copy()):
                with blamed(self.name, row, bad_action=True):
                    action = checked_action(answer.action)
                if action not in np.flatnonzero(masks[row]):
                    raise PolicyError(f"{self.name} chose the illegal action {action}", row)
                wanted.discard(row)
                yield row, answer._replace(action=action)
        if wanted:
            raise PolicyError(f"{self.name} gave no answer", min(wanted))

    def _counted(self, *turns: Array) -> Iterator[tuple[int, Answer]]:
        """It has a method of its own for moves, so its counts are read before and after each."""
        now = self.policy.replies
        before = copy.copy(now)
        for row, answer in self._one_by_one(*turns):
            illegal, cut_off = now.illegal - before.illegal, now.cut_off - before.cut_off
            fallback, example = now.fallbacks > before.fallbacks, "".join(now.examples[-1:])
            before, limit = copy.copy(now), now.token_limit if cut_off else ""
            yield row, Answer(answer.action, illegal, fallback, example, cut_off, limit)


def with_rules(function: Callable[..., Any], rules: Rules) -> Callable[..., Any]:
    """The callable, handed the rules if it asks for them."""
    with contextlib.suppress(ValueError):  # Some built-ins have no signature.
        if "rules" in inspect.signature(function).parameters:
            return functools.partial(function, rules=rules)
    return function
