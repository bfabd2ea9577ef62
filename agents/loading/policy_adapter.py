"""The one adapter round a player that is not ours. Nothing that such a player does is trusted."""

import contextlib
import copy
import functools
import gc
import inspect
import time
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.checks import checked_actions
from fantan_env.game.game import Game, table_of
from fantan_env.game.notes import IF_STATELESS, Notes, require_room
from fantan_env.notation import PASS
from fantan_env.observation.layout import Observation
from fantan_env.observation.turns import checked_turns
from fantan_env.rules import Rules

from ..agent import Agent, Player, TurnByTurn, as_rows
from ..support.answers import Answer
from ..support.importing import is_ours
from ..support.instances import Instance
from ..support.seeding import borrowed_generators
from ..support.user_code import blamed
from .probability_check import require_one_policy

_COSTLY, _LONG = 0.002, 10  # seconds to make an instance, and to make them all
_BYTES_BETWEEN_COLLECTIONS = 2**29
_USERS_SETTINGS = {"name", "slow", "stateless", "version", "thread_safe", "libraries"}


def adapted(instance: Instance) -> Player:
    """A policy as the product may ask it: itself if it is ours, or else behind the adapter."""
    policy = instance.policy
    if isinstance(policy, Player) and (is_ours(type(policy)) or _changes_only_prompts(policy)):
        return policy.under(instance.rules)
    return PolicyAdapter(instance.suited())


def _changes_only_prompts(subclass: Player) -> bool:
    """Such a subclass of `TextAgent` chooses no move, so it may be asked as ours are."""
    redefined = {name for name in _own_names(subclass) if name[:2] != "__"} & {*dir(Player)}
    return subclass.runs_users_code and redefined <= _USERS_SETTINGS


def _own_names(agent: Agent) -> list[str]:
    """What a user's classes define, with the latest first. Within one, `act` comes last."""
    kinds = (kind for kind in type(agent).__mro__ if not is_ours(kind))
    return [name for kind in kinds for name in sorted(vars(kind), reverse=True)]


class PolicyAdapter(TurnByTurn):
    """Seeds a policy's draws, gives it copies of the arrays, and checks its answers.

    The policy is a function of an observation, an object with `act` or `act_batch`, or a subclass
    of `Agent`.
    """

    sees_forced_turns = runs_users_code = True

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        policy = instance.policy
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
        self._method = self._asked_by()
        self.takes_one_turn = self._method == "act"
        self.keeps_notes &= self.takes_one_turn
        if isinstance(policy, Agent):
            self.sha256, self.salt, self._seed = policy.sha256, policy.salt, policy._seed
            self.sees_forced_turns = self.keeps_notes
            # Ours are safe on threads, but a subclass of one must say so for itself.
            is_said = "thread_safe" in (*vars(policy), *_own_names(policy))
            self.thread_safe = policy.thread_safe and is_said
        if isinstance(policy, Player):
            self.replies, self.samples = policy.replies, policy.samples
        self._origin: PolicyAdapter | None = None  # if it was made to hold a seat for a sitting
        self._is_one_policy = False  # as far as has been checked
        self._seconds_making, self._bytes_made = 0.0, 0

    def _asked_by(self) -> str:
        """An `Agent` has both `act` and `act_batch`, so it is asked by the one that is its own."""
        policy, methods = self.policy, ("act_batch", "act")
        if isinstance(policy, Agent):
            own = [name for name in _own_names(policy) if name in methods]
            own += ["decide"] * isinstance(policy, Player)
        else:
            own = [name for name in methods if self.instance.method(name)]
        if not own:
            raise FanTanError(
                f"{self.name} is not an agent: give a name, a path, a function of the observation, "
                "or an object with act or act_batch"
            )
        if not self.instance.method("deal_begins"):
            return own[0]
        if "act" not in own:
            raise FanTanError(
                f"{self.name} is asked about many games at once, so its deal_begins could not be "
                "called; give it act, or remove deal_begins"
            )
        return "act"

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
        seen, masks, live = checked_turns(self.rules, *as_rows(observation, mask))
        keys = self._next_keys(1)
        return super()._decide(seen, masks, keys).item() if live.item() else PASS

    def deal_begins(self) -> None:
        with borrowed_generators(0):
            self.instance.deal_begins(self.salt ^ self._calls)

    def deal_over(self, deal: Game) -> None:
        if self.learns:
            key = zlib.crc32(table_of(deal).tobytes())
            with borrowed_generators(key), blamed(f"in deal_over, {self.name}", 0):
                self.instance.call("deal_over", deal.copy())
            self.instance.in_deal = False

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        if self.takes_one_turn:
            return super()._decide(observations, masks, keys)
        with borrowed_generators(keys[0]):
            try:
                return self._ask_all(observations, masks, keys, slice(0, None))
            except PolicyError:
                for row in range(len(masks)):  # Find the position at fault, if any one is.
                    self._ask_all(observations, masks, keys, slice(row, row + 1))
                raise

    def _ask_all(self, observations: Array, masks: Array, keys: Array, rows: slice) -> Array:
        arrays = [observations, masks, keys][: 3 if self._method == "decide" else 2]
        with blamed(self.name, rows.start):
            answer = self.instance.call(self._method, *(array[rows].copy() for array in arrays))
        with blamed(self.name, rows.start, bad_action=True):
            return checked_actions(answer, keys[rows].shape)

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
                require_room(self.name, self.instance.state.size, 1)
                return copy.deepcopy(self)
        return self

    # Instances for seats.

    @functools.cached_property
    def footprint(self) -> int:
        """Asking for it also refuses a policy that cannot be copied."""
        if self._origin or not (self.keeps_notes or self.learns):
            return self._origin.footprint if self._origin else 0
        size = max(1, self.instance.state.size)
        require_room(self.name, size, 1)
        if not self.instance.maker:
            self.instance.another(0)
        return size

    def for_seats(self, keys: Array) -> list[Player]:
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
        instance = super().take_seat(key)
        if self.replies:
            instance.policy.replies = self.replies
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

    # A subclass of `TextAgent` still has its prompts recorded and its replies counted.

    def settings(self) -> dict[str, Any]:
        with blamed(self.name, 0):
            return dict(self.policy.settings()) if self.replies else {}

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        asked = self.policy.question if self.replies else super().question
        return asked(observation, mask, row)

    def answers(
        self, observations: Array, masks: Array, keys: Array, notes: list[Notes] | None = None
    ) -> Iterator[tuple[int, Answer]]:
        if not self.replies:
            yield from super().answers(observations, masks, keys, notes)
            return
        before = copy.copy(self.replies)
        for row, action in self._moves_in_turn(observations, masks, keys, notes):
            yield row, self.replies.since(before, action)
            before = copy.copy(self.replies)
