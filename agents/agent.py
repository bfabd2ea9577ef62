"""The contract: `Agent` is what a user defines or calls, and `Player` is what a table asks."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from fantan_env import Game
from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.driver import notes_for
from fantan_env.game.notes import InstanceProtocol, Notes
from fantan_env.notation import ACTIONS, PASS
from fantan_env.observation.layout import Observation, layout_of
from fantan_env.observation.turns import checked_turns, first_illegal, plain_turn
from fantan_env.rules import Rules

from .support.answers import Answer, Replies
from .support.importing import Source
from .support.instances import Instance
from .support.seeding import Seeded, borrowed_generators


class Agent(Seeded):
    """A player. It sees an observation and nothing else.

    A subclass defines `act` or `act_batch`, and may define `probabilities`, `deal_begins` and
    `deal_over`. Wherever it sits, its moves are checked, and its draws from `random`, NumPy or
    torch are seeded.
    """

    name: str = "agent"  # what results and errors call it
    rules: Rules  # those that it plays
    slow: bool = False  # whether a move takes milliseconds, so that fewer games are played
    stateless: bool = False  # whether its `act` keeps no notes, so one instance serves every seat
    version: str | None = None  # with it, an evaluation reuses the moves that it has saved
    thread_safe: bool = False  # whether several threads may ask it at once
    sha256: str | None = None  # the hash of the file that it came from

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def act(self, observation: Observation, mask: Array | None = None) -> int:
        """The action for a PettingZoo observation, or for an observation array and its mask."""
        seen, masks, live = checked_turns(self.rules, *as_rows(observation, mask))
        return int(self.act_batch(seen, masks)[0]) if live.item() else PASS

    def act_batch(self, observations: Observation, masks: Array | None = None) -> Array:
        """An action for each row. A finished game's is the pass."""
        observations, masks, live = checked_turns(self.rules, *arrays_of(observations, masks))
        keys, player = self._next_keys(len(masks)), self._as_player()
        if live.all():
            return player.decide(observations, masks, keys)
        actions = np.full(len(masks), PASS)
        actions[live] = player.decide(observations[live], masks[live], keys[live])
        return actions

    def probabilities(self, observations: Observation, masks: Array | None = None) -> Array:
        """How likely it is to take each action, as [row, 53]: one-hot, unless it draws its moves.

        One observation gives one row, as [53]. An agent that cannot know raises `FanTanError`.
        """
        raise _cannot_know(self.name)

    @property
    def knows_probabilities(self) -> bool:
        """Whether `probabilities` gives an answer."""
        return type(self).probabilities is not Agent.probabilities

    def deal_begins(self) -> None:
        """Called before its first turn of each deal, however the last one ended."""

    def deal_over(self, deal: Game) -> None:
        """Learn from a finished deal, in which this player is seat 0 and every hand is shown.

        A player that defines this gets an instance of its own for each seat of each table.
        """

    def _as_player(self) -> "Player":
        if type(self).act is Agent.act:
            raise FanTanError(f"{type(self).__name__} must define act or act_batch")
        return TurnByTurn(Instance(self, self.rules, self.name))

    def __repr__(self) -> str:
        return f"<{self.name} under {self.rules}>"


class Player(Agent):
    """One of our own agents, or the adapter round a user's. It is the driver's `PlayerProtocol`.

    The product asks it only through `decide` and `chances`, with arrays that have been checked. A
    subclass defines `_decide`, and `chances` if it knows them.
    """

    sees_forced_turns = False  # whether it is asked even when it has only one legal action
    bot_style: int | None = None  # one of the core's bots, whose moves a kernel can make
    learns = False  # whether `deal_over` changes it
    is_population = False
    keeps_notes = False  # whether each seat of each game gets an instance, from `take_seat`
    takes_one_turn = False  # at a time, so that each of its moves can be saved as it comes

    # What an evaluation needs to know of it.
    runs_users_code = False  # so it is sent to a worker by name, and its moves are worth saving
    concurrency = 1  # how many games it can work on at once
    source: Source | None = None  # the user's code from which it was loaded by name
    replies: Replies | None = None  # if it counts its `answers`, as a result then does
    samples = False  # whether its network draws its moves
    expert: tuple[str, str] | None = None  # the version and game of the built-in network in it
    libraries: tuple[str, ...] = ()  # whose versions a result records

    def act(self, observation: Observation, mask: Array | None = None) -> int:
        seen, mask = arrays_of(observation, mask)
        legal = type(self).act_batch is Agent.act_batch and plain_turn(self.rules, seen, mask)
        if not legal:  # A subclass has its own way, or the turn is unusual and needs every check.
            return int(self.act_batch(*as_rows(seen, mask))[0])
        if legal.bit_count() == 1 and not self.sees_forced_turns:
            self._calls += 1
            return legal.bit_length() - 1
        return self.decide(seen[None], mask[None], self._next_keys(1)).item()

    def probabilities(self, observations: Observation, masks: Array | None = None) -> Array:
        observations, masks = arrays_of(observations, masks)
        if layout_of(self.rules).array_in(observations).ndim == 1:
            return self.probabilities(*as_rows(observations, masks))[0]
        return self.chances(*checked_turns(self.rules, observations, masks)[:2])

    @property
    def knows_probabilities(self) -> bool:
        kind = type(self)
        return kind.chances is not Player.chances or kind.probabilities is not Player.probabilities

    def decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A legal action for each row, or a `PolicyError`. Randomness comes from the row's key."""
        if not len(masks):
            return np.empty_like(keys)
        if not self.keeps_notes:
            return self._if_legal(masks, self._decide(observations, masks, keys))
        # These are not turns at a table, so each needs those that led to it.
        turns = zip(observations, keys.tolist(), strict=True)
        notes = (notes_for(self, self.rules, *turn) for turn in turns)
        return self.decide_with(notes, observations, masks, keys)

    def decide_with(self, notes: Iterable[Notes | InstanceProtocol], *turns: Array) -> Array:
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

    def chances(self, observations: Array, masks: Array) -> Array:
        """`probabilities` on checked arrays."""
        raise _cannot_know(self.name)

    def under(self, rules: Rules) -> Self:
        """The same player at a table with these rules, which it is known to suit."""
        twin = self if rules == self.rules else copy.copy(self)
        twin.rules = rules
        return twin

    # Instances for seats.

    def for_seats(self, keys: Array) -> "list[Player]":
        """Who takes each of so many seats for a sitting. Only a population draws by the keys."""
        return [copy.deepcopy(self) if self.learns else self for _ in keys]

    @property
    def footprint(self) -> int:
        """The bytes that each seat's instance takes. Ours are too small to count."""
        return 0

    def take_seat(self, key: int) -> InstanceProtocol:
        raise NotImplementedError  # Only a player that `keeps_notes` is asked.

    def keep_seat(self, key: int) -> InstanceProtocol:
        raise NotImplementedError

    # An evaluation's hooks, for a player whose moves are costly.

    def answers(
        self, observations: Array, masks: Array, keys: Array, notes: list[Notes] | None = None
    ) -> Iterator[tuple[int, Answer]]:
        """`decide`, or `decide_with` these notes, giving each row's move as soon as it is known."""
        if self.takes_one_turn:
            moves = self._moves_in_turn(observations, masks, keys, notes)
            return ((row, Answer(action)) for row, action in moves)
        return enumerate(map(Answer, self.decide(observations, masks, keys).tolist()))

    def _moves_in_turn(
        self, observations: Array, masks: Array, keys: Array, notes: list[Notes] | None
    ) -> Iterator[tuple[int, int]]:
        for row in range(len(masks)):
            turn = [part[row : row + 1] for part in (observations, masks, keys)]
            try:
                actions = self.decide_with([notes[row]], *turn) if notes else self.decide(*turn)
            except PolicyError as error:
                error.row = row
                raise
            yield row, actions.item()

    def settings(self) -> dict[str, Any]:
        """What a result records of it, besides its name and file."""
        return {}

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        """Who is asked in a position, and in what words. A saved move is good only for the same."""
        return () if self.version is None else (self.version,)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """The moves that `decide` checks."""
        raise NotImplementedError

    def _as_player(self) -> "Player":
        return self

    def _if_legal(self, masks: Array, actions: Array) -> Array:
        if (row := first_illegal(masks, actions)) >= 0:
            allowed = np.flatnonzero(masks[row]).tolist()
            legal = ", ".join(f"{action} ({self.rules.name(action)})" for action in allowed)
            message = f"{self.name} chose the illegal action {actions[row]}; it could play {legal}"
            raise PolicyError(message, row)
        return actions


class TurnByTurn(Player):
    """Asks a user's `act`. Each seat gets an instance of its own, unless it is `stateless`."""

    takes_one_turn = True

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance.rules)
        self.instance, self.name = instance, instance.name
        is_stateless = instance.member("stateless") is True and not instance.method("deal_begins")
        self.keeps_notes = not is_stateless

    def take_seat(self, key: int) -> Instance:
        return self.instance.another(key)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.decide_with([self.instance] * len(masks), observations, masks, keys)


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
    """One turn, as a batch of one."""
    observation, mask = arrays_of(observation, mask)
    return np.asarray(observation)[None], None if mask is None else np.asarray(mask)[None]


def _cannot_know(name: str) -> FanTanError:
    return FanTanError(
        f"{name} cannot know its probabilities; ask it for moves, or give it a "
        "probabilities(observations, masks) method"
    )
