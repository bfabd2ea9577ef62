"""The contract between a player and a table."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game import Game
from fantan_env.game.keys import call_keys, checked_seed, child_key
from fantan_env.game.notes import Notes, Seat
from fantan_env.notation import ACTIONS, PASS
from fantan_env.observation.layout import Observation, layout_of
from fantan_env.observation.turns import checked_turns, first_illegal, plain_turn
from fantan_env.rules import Rules

from .support.answers import Answer, Replies
from .support.importing import Source
from .support.user_code import borrowed_generators

Kind = TypeVar("Kind", bound=type)

_TRUSTED: set[type] = set()


def trusted(kind: Kind) -> Kind:
    """Put one of our classes on the list of those that are asked directly. No subclass follows."""
    _TRUSTED.add(kind)
    return kind


def is_trusted(kind: type) -> bool:
    return kind in _TRUSTED


class Agent:
    """A player. It sees an observation and nothing else.

    A subclass defines `act` or `act_batch`, and may define `probabilities`, `deal_begins` and
    `deal_over`. Wherever it sits, its moves are checked, and its draws from `random`, NumPy or
    torch are seeded.
    """

    name = "agent"
    sha256: str | None = None  # of the file that it came from
    stateless = False  # whether its `act` keeps no notes, so one instance may serve every seat
    version: str | None = None  # of a user's policy; with it, an evaluation reuses saved moves
    sees_forced_turns = False  # whether it is asked even when it has only one legal action
    thread_safe = False
    slow = False  # takes milliseconds for a move, so it is evaluated in small pieces
    bot_style: int | None = None  # one of the core's bots, whose moves a kernel can make
    salt = 0  # mixed into its keys in a play-out, if it has a seed of its own
    learns = False  # whether `deal_over` changes it
    is_population = False
    keeps_notes = False  # whether each seat of each game gets an instance, from `take_seat`

    # Like the hooks below, these are read only from a trusted class, so a subclass may reuse them.
    runs_users_code = False  # so it is sent to a worker by name, and its moves are worth saving
    concurrency = 1  # how many games it can work on at once
    source: Source | None = None  # the user's code from which it was loaded by name
    replies: Replies | None = None  # if it counts its `answers`, as a result then does
    samples = False  # whether its network draws its moves
    expert: tuple[str, str] | None = None  # the version and game of the built-in network in it
    libraries: tuple[str, ...] = ()  # whose versions a result records

    _seed: int | None = None  # drawn at the first move, so that copies made before then differ
    _calls = 0

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def seed(self, seed: int | None) -> None:
        """Restart the random numbers that `act` and `act_batch` use."""
        self._seed, self._calls = None if seed is None else checked_seed(seed), 0
        self.salt = 0 if self._seed is None else child_key(self._seed, 0)

    def act(self, observation: Observation, mask: Array | None = None) -> int:
        """The action for a PettingZoo observation, or for an observation array and its mask."""
        seen, mask = arrays_of(observation, mask)
        legal = type(self) in _TRUSTED and plain_turn(self.rules, seen, mask)
        if not legal:
            return int(self.act_batch(*as_rows(seen, mask))[0])
        if legal.bit_count() == 1 and not self.sees_forced_turns:
            self._calls += 1
            return legal.bit_length() - 1
        return self.decide(seen[None], mask[None], self._next_keys(1)).item()

    def act_batch(self, observations: Observation, masks: Array | None = None) -> Array:
        """An action for each row. A finished game's is the pass."""
        observations, masks, live = checked_turns(self.rules, *arrays_of(observations, masks))
        keys, player = self._next_keys(len(masks)), self._adapted("choose")
        if live.all():
            return player.decide(observations, masks, keys)
        actions = np.full(len(masks), PASS)
        actions[live] = player.decide(observations[live], masks[live], keys[live])
        return actions

    def probabilities(self, observations: Observation, masks: Array | None = None) -> Array:
        """How likely it is to take each action, as [row, 53]: one-hot, unless it draws its moves.

        One observation gives one row, as [53]. An agent that cannot know raises `FanTanError`.
        """
        observations, masks = arrays_of(observations, masks)
        if layout_of(self.rules).array_in(observations).ndim == 1:
            return self.probabilities(*as_rows(observations, masks))[0]
        return self.chances(*self.checked(observations, masks))

    @property
    def knows_probabilities(self) -> bool:
        """Whether `probabilities` gives an answer."""
        return self._defines("chances") or self._defines("probabilities")

    def deal_begins(self) -> None:
        """Called before its first turn of each deal, however the last one ended."""

    def deal_over(self, deal: Game) -> None:
        """Learn from a finished deal, in which this player is seat 0 and every hand is shown.

        A player that defines this gets an instance of its own for each seat of each table.
        """

    def for_seats(self, keys: Array) -> "list[Agent]":
        """Who takes each of so many seats for a sitting. Only a population draws by the keys."""
        return [copy.deepcopy(self) if self.learns else self for _ in keys]

    def under(self, rules: Rules) -> Self:
        """The same player at a table with these rules, which it is known to suit."""
        twin = self if rules == self.rules else copy.copy(self)
        twin.rules = rules
        return twin

    @property
    def footprint(self) -> int:
        """The bytes that each seat's instance takes. Ours are too small to count."""
        return 0

    def take_seat(self, key: int) -> Seat:
        raise NotImplementedError  # Only a player that `keeps_notes` is asked.

    def keep_seat(self, key: int) -> Seat:
        raise NotImplementedError

    # The product asks a player through `decide` and `chances` alone, with arrays that are checked.

    def decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A legal action for each row, or a `PolicyError`."""
        if type(self) not in _TRUSTED:
            return self._adapted("choose", "act_batch", "act").decide(observations, masks, keys)
        if not len(masks):
            return np.empty_like(keys)
        return self._if_legal(masks, self.choose(observations, masks, keys))

    def decide_with(self, notes: Iterable[Notes | Seat], *turns: Array) -> Array:
        """`decide`, with each row put to an instance of its own."""
        *arrays, keys = turns
        actions: list[int] = []
        with borrowed_generators(0):
            try:
                for seat, seen, mask, key in zip(notes, *arrays, keys.tolist(), strict=True):
                    actions.append(seat.move(seen, mask, key))
            except PolicyError as error:
                error.row = len(actions)
                raise
        return self._if_legal(arrays[1], np.array(actions, np.int64))

    def _if_legal(self, masks: Array, actions: Array) -> Array:
        if (row := first_illegal(masks, actions)) >= 0:
            allowed = np.flatnonzero(masks[row]).tolist()
            legal = ", ".join(f"{action} ({self.rules.name(action)})" for action in allowed)
            message = f"{self.name} chose the illegal action {actions[row]}; it could play {legal}"
            raise PolicyError(message, row)
        return actions

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        """The moves that `decide` checks. Any randomness is taken from each row's key."""
        if not self._defines("act"):
            raise FanTanError(f"{type(self).__name__} must define act, act_batch or choose")
        return self._adapted("act").choose(observations, masks, keys)

    def chances(self, observations: Array, masks: Array) -> Array:
        """`probabilities` on checked arrays."""
        raise FanTanError(
            f"{self.name} cannot know its probabilities; ask it for moves, or give it a "
            "probabilities(observations, masks) method"
        )

    # An evaluation's hooks, for a player whose moves are costly.

    def answers(
        self, observations: Array, masks: Array, keys: Array
    ) -> Iterator[tuple[int, Answer]]:
        """`decide`, giving each row's move as soon as it is known."""
        return enumerate(map(Answer, self.decide(observations, masks, keys).tolist()))

    def answers_with(
        self, notes: list[Notes] | None, *turns: Array
    ) -> Iterator[tuple[int, Answer]]:
        """The same a row at a time, by `decide_with` if there are `notes`."""
        for row in range(len(turns[0])):
            turn = [part[row : row + 1] for part in turns]
            try:
                actions = self.decide_with([notes[row]], *turn) if notes else self.decide(*turn)
            except PolicyError as error:
                error.row = row
                raise
            yield row, Answer(actions.item())

    def settings(self) -> dict[str, Any]:
        """What a result records of it, besides its name and file."""
        return {}

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        """Who is asked in a position, and in what words. A saved move is good only for the same."""
        return () if self.version is None else (self.version,)

    @property
    def settings_fix_questions(self) -> bool:
        """Whether a move can be used again though it was saved without its `question`."""
        return not self.runs_users_code

    def checked(self, observations: Observation, masks: Array | None) -> tuple[Array, Array]:
        """Rows of observations and masks, as arrays that compiled code may safely read."""
        return checked_turns(self.rules, *arrays_of(observations, masks))[:2]

    def _next_keys(self, rows: int) -> Array:
        if self._seed is None:
            self._seed = checked_seed(None)
        self._calls += 1
        return call_keys(self._seed, self._calls, rows)

    def _adapted(self, *methods: str) -> "Agent":
        """A subclass that is called directly is checked as it would be at a table."""
        if type(self) in _TRUSTED:
            return self
        from .loading.adapter import Instance, PolicyAdapter  # It is an `Agent` itself.

        return PolicyAdapter(Instance(self, self.rules, self.name), methods)

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Agent, method)

    def __repr__(self) -> str:
        return f"<{self.name} under {self.rules}>"


def one_hot(actions: Array) -> Array:
    """The probabilities of an agent that is sure to take these actions."""
    return np.eye(ACTIONS)[actions]


def arrays_of(observation: Any, mask: Any) -> tuple[Any, Any]:
    """The array and the mask of a PettingZoo dict. A mask that is given as well comes first."""
    if type(observation) is not dict and not isinstance(observation, Mapping):
        return observation, mask
    mask = observation.get("action_mask") if mask is None else mask
    return observation.get("observation", observation), mask


def as_rows(observation: Any, mask: Array | None) -> tuple[Array, Array | None]:
    return np.asarray(observation)[None], None if mask is None else np.asarray(mask)[None]
