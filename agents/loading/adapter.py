"""The one adapter round a player that is not ours. Nothing that such a player does is trusted."""

import contextlib
import copy
import functools
import gc
import inspect
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.checks import checked_action, checked_actions
from fantan_env.game.driver import notes_for
from fantan_env.game.game import Game, table_of
from fantan_env.game.notes import IF_STATELESS, Notes, require_room
from fantan_env.notation import PASS
from fantan_env.observation.layout import Observation
from fantan_env.observation.turns import checked_turns
from fantan_env.rules import Rules

from ..agent import Agent, arrays_of, as_rows, is_trusted, trusted
from ..network.agent import SoftmaxAgent
from ..players.language.agent import TextAgent
from ..support.answers import Answer
from ..support.user_code import blamed, borrowed_generators
from .agreement import require_one_policy
from .instances import Instance

_WITH_KEYS = ("decide", "choose")  # Only a subclass of `Agent` is asked by these.
_METHODS = (*_WITH_KEYS, "act_batch", "act")
_COSTLY, _LONG = 0.002, 10  # seconds to make an instance, and to make them all
_BYTES_BETWEEN_COLLECTIONS = 2**29


def adapted(instance: Instance) -> Agent:
    """A policy as the product may ask it: itself if it is ours, or else behind the adapter."""
    if is_trusted(type(instance.policy)):
        return instance.policy
    return (_TextAdapter if isinstance(instance.policy, TextAgent) else PolicyAdapter)(instance)


@trusted
class PolicyAdapter(Agent):
    """Seeds a policy's draws, gives it copies of the arrays, and checks its answers.

    The policy is a function of an observation, an object with `act` or `act_batch`, or a subclass
    of `Agent`, which is asked by whichever of `methods` it defined last. If that is `act`, each
    seat of each game gets an instance of its own, unless it is `stateless`.
    """

    sees_forced_turns = runs_users_code = True

    def __init__(self, instance: Instance, methods: Sequence[str] = _METHODS) -> None:
        super().__init__(instance.rules)
        self.instance, policy = instance, instance.policy
        self.slow = instance.member("slow") is True
        libraries, version = instance.member("libraries"), instance.member("version")
        self.libraries = tuple(map(str, libraries)) if isinstance(libraries, list | tuple) else ()
        self.version = str(version) if isinstance(version, str | int | float) else None
        self.learns = instance.method("deal_over") is not None
        owner = inspect.ismethod(policy) and Instance(policy.__self__, self.rules, self.name)
        if owner and owner.method("deal_over"):
            raise FanTanError(
                f"{self.name} is a method of a player that learns; give the player itself"
            )
        begins = instance.method("deal_begins") is not None
        self._method = self._asked_by(methods, begins)
        if begins and self._method != "act" and methods is _METHODS:
            raise FanTanError(
                f"{self.name} is asked about many games at once, so its deal_begins could not be "
                "called; give it act, or remove deal_begins"
            )
        is_stateless = instance.member("stateless") is True and not begins
        self.keeps_notes = self._method == "act" and not is_stateless
        if isinstance(policy, Agent):
            for setting in ("sha256", "thread_safe", "salt", "_seed"):
                setattr(self, setting, getattr(policy, setting))
            self.samples = isinstance(policy, SoftmaxAgent) and policy.samples
            self.sees_forced_turns = policy.sees_forced_turns or self.keeps_notes
            # Ours are safe on threads, but a subclass of one must say so for itself.
            said = policy, *(kind for kind in _kinds_of(policy) if not is_trusted(kind))
            self.thread_safe &= any("thread_safe" in vars(one) for one in said)
        self._origin: PolicyAdapter | None = None  # if it was made to hold a seat for a sitting
        self._is_one_policy = False  # as far as has been checked
        self._seconds_making, self._bytes_made = 0.0, 0

    def _asked_by(self, methods: Sequence[str], begins: bool) -> str:
        if isinstance(self.policy, Agent):
            kinds = _kinds_of(self.policy)
            own = [method for kind in kinds for method in methods if method in vars(kind)]
            own = own or [next(one for one in methods if one != "decide")]
        else:
            own = [one for one in ("act_batch", "act") if self.instance.method(one)]
        if not own:
            raise FanTanError(
                f"{self.name} is not an agent: give a name, a path, a function of the observation, "
                "or an object with act or act_batch"
            )
        return "act" if begins and "act" in own else own[0]

    @property
    def name(self) -> str:
        return self.instance.name

    @name.setter
    def name(self, name: str) -> None:
        self.instance.name = name

    @property
    def policy(self) -> Any:
        return self.instance.policy

    @property
    def takes_one_turn(self) -> bool:
        return self._method == "act"

    @property
    def knows_probabilities(self) -> bool:
        if isinstance(self.policy, Agent):
            return self.policy.knows_probabilities
        return self.instance.method("probabilities") is not None

    def seed(self, seed: int | None) -> None:
        super().seed(seed)
        if isinstance(self.policy, Agent):
            self.policy.seed(seed)

    def under(self, rules: Rules) -> Self:
        twin = super().under(rules)
        if twin is not self:
            twin.instance = self.instance.under(rules)
        return twin

    # In a loop of the user's own, it is the one instance that was loaded.

    def act(self, observation: Observation, mask: Array | None = None) -> int:
        if not self.keeps_notes:
            return super().act(observation, mask)
        seen, masks, live = checked_turns(self.rules, *as_rows(*arrays_of(observation, mask)))
        keys = self._next_keys(1)
        return self._ask_itself(seen, masks, keys).item() if live.item() else PASS

    def deal_begins(self) -> None:
        with borrowed_generators(0):
            self.instance.deal_begins(self.salt ^ self._calls)

    def deal_over(self, deal: Game) -> None:
        if self.learns:
            key = zlib.crc32(table_of(deal).tobytes())
            with borrowed_generators(key), blamed(f"{self.name}, in deal_over,", 0):
                self.instance.call("deal_over", deal.copy())
            self.instance.in_deal = False

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        if self.keeps_notes:  # These are not turns at a table, so each needs those that led to it.
            turns = zip(observations, keys.tolist(), strict=True)
            notes = (notes_for(self, self.rules, *turn) for turn in turns)
            return self.decide_with(notes, observations, masks, keys)
        if self.takes_one_turn:
            return self._ask_itself(observations, masks, keys)
        with borrowed_generators(keys[0]):
            try:
                return self._ask_all(observations, masks, keys, slice(0, None))
            except PolicyError:
                for row in range(len(masks)):  # Find the position at fault, if any one is.
                    self._ask_all(observations, masks, keys, slice(row, row + 1))
                raise

    def _ask_itself(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.decide_with([self.instance] * len(masks), observations, masks, keys)

    def _ask_all(self, observations: Array, masks: Array, keys: Array, rows: slice) -> Array:
        arrays = [observations, masks, keys][: 3 if self._method in _WITH_KEYS else 2]
        with blamed(self.name, rows.start):
            answer = self.instance.call(self._method, *(array[rows].copy() for array in arrays))
        with blamed(self.name, rows.start, bad_action=True):
            return checked_actions(answer, keys[rows].shape)

    def answers(
        self, observations: Array, masks: Array, keys: Array
    ) -> Iterator[tuple[int, Answer]]:
        if not self.takes_one_turn:
            return super().answers(observations, masks, keys)
        return self.answers_with(None, observations, masks, keys)

    def chances(self, observations: Array, masks: Array) -> Array:
        if not self.knows_probabilities:
            return super().chances(observations, masks)
        found = self._stated_chances(observations, masks)
        first = self._origin or self
        if not first._is_one_policy:
            trial = first.for_a_trial()
            require_one_policy(trial, trial._stated_chances)
            first._is_one_policy = True
        return found

    def _stated_chances(self, observations: Array, masks: Array) -> Array:
        if not len(masks):
            return np.zeros(masks.shape)
        with borrowed_generators(0), blamed(self.name, 0):
            stated = self.instance.call("probabilities", observations.copy(), masks.copy())
            answer = np.array(stated, float)
        fits = answer.shape == masks.shape and (answer >= 0).all()
        if not fits or not np.allclose([answer.sum(1), (answer * masks).sum(1)], 1, atol=1e-4):
            raise PolicyError(
                f"{self.name} gave bad probabilities: each row of {masks.shape} must sum to 1 "
                "over its legal actions, and be 0 elsewhere"
            )
        return answer * masks

    def for_a_trial(self) -> Self:
        """A copy if one can be had cheaply, which spares the policy's own counts and generators."""
        if not self.slow:
            with contextlib.suppress(FanTanError):
                require_room(self.name, self.instance.holdings.size, 1)
                return copy.deepcopy(self)
        return self

    # Instances for seats.

    @functools.cached_property
    def footprint(self) -> int:
        """Asking for it also refuses a policy that cannot be copied."""
        if self._origin or not (self.keeps_notes or self.learns):
            return self._origin.footprint if self._origin else 0
        size = max(1, self.instance.holdings.size)
        require_room(self.name, size, 1)
        if not self.instance.maker:
            self.instance.another(0)
        return size

    def for_seats(self, keys: Array) -> list[Agent]:
        if not self.learns:
            return [self] * len(keys)
        require_room(self.name, self.footprint, len(keys))
        twins = [copy.copy(self) for _ in keys]
        with borrowed_generators(0):
            for twin, key in zip(twins, keys.tolist(), strict=True):
                twin.instance, twin._origin = self.take_seat(key), self
        return [*twins]

    def keep_seat(self, key: int) -> Instance:
        """Without `deal_begins`, only a new instance is rid of the notes of a deal cut short."""
        if self._origin and self.instance.in_deal and not self.instance.method("deal_begins"):
            self.instance = self._origin.take_seat(key)
        return self.instance

    def take_seat(self, key: int) -> Instance:
        self._bytes_made += self.footprint
        if self._bytes_made > _BYTES_BETWEEN_COLLECTIONS:  # Python counts objects, and not bytes.
            self._bytes_made = 0
            gc.collect()
        began = time.perf_counter()
        instance = self.instance.another(key)
        if (seconds := time.perf_counter() - began) > _COSTLY:
            self._seconds_making += seconds
            if self._seconds_making > _LONG:
                self._seconds_making = -np.inf
                warnings.warn(
                    f"{self.name} takes {1000 * seconds:,.0f} ms to make for each seat of each "
                    f"game; {IF_STATELESS}",
                    stacklevel=1,
                )
        return instance


def _kinds_of(policy: Agent) -> tuple[type, ...]:
    return type(policy).__mro__[: type(policy).__mro__.index(Agent)]


@trusted
class _TextAdapter(PolicyAdapter):
    """The same for a subclass of `TextAgent`, whose replies are still counted."""

    policy: TextAgent

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.replies, self.concurrency = self.policy.replies, self.policy.concurrency
        self.sees_forced_turns = self.keeps_notes

    def take_seat(self, key: int) -> Instance:
        instance = super().take_seat(key)
        instance.policy.replies = self.replies
        return instance

    def settings(self) -> dict[str, Any]:
        with blamed(self.name, 0):
            return dict(self.policy.settings())

    @property
    def settings_fix_questions(self) -> bool:
        return isinstance(self.policy.prompt, str)

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        return TextAgent.question(self.policy, observation, mask, row)

    def answers(
        self, observations: Array, masks: Array, keys: Array
    ) -> Iterator[tuple[int, Answer]]:
        if getattr(self.instance.member(self._method), "__func__", None) is not TextAgent.choose:
            yield from self.answers_with(None, observations, masks, keys)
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

    def answers_with(
        self, notes: list[Notes] | None, *turns: Array
    ) -> Iterator[tuple[int, Answer]]:
        """It has a method of its own for moves, so its counts are read before and after each."""
        now = self.policy.replies
        before = copy.copy(now)
        for row, answer in super().answers_with(notes, *turns):
            illegal, cut_off = now.illegal - before.illegal, now.cut_off - before.cut_off
            fallback, example = now.fallbacks > before.fallbacks, "".join(now.examples[-1:])
            before, limit = copy.copy(now), now.token_limit if cut_off else ""
            yield row, Answer(answer.action, illegal, fallback, example, cut_off, limit)
