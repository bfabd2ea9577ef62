"""The one driver that seats players at tables and asks them for their moves.

Play-outs, evaluation, training, Gymnasium, TextArena, the terminal and the browser are all built on
it. A *lineup* has a player for each *place*, and places count leftward from a table's first seat.
"""

import itertools
import os
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, OwnsArrays
from ..compile.threads import spread
from ..core.state import NOBODY, new_tables
from ..errors import FanTanError, PolicyError
from ..notation import counted
from ..observation.layout import layout_of
from ..rules import Rules
from . import dealing, kernels
from .checks import GivenDeal
from .driver_kernels import (
    CALLER,
    CHOICES,
    EVERY_TURN,
    FINISHED,
    next_to_ask,
    observe_rows,
    play_rows,
)
from .game import Game, game_at, table_of

_ALL = slice(None)


class Player(Protocol):
    """What a table needs of an agent."""

    sees_forced_turns: bool  # whether to ask it even when it has only one legal action
    bot_style: int | None  # one of the core's bots, whose moves a kernel can make
    salt: int  # 0, unless it has a seed of its own

    def decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A legal action for each row, or a `PolicyError`. Randomness comes from the row's key."""


def for_each_place(given: Any, places: int) -> list[Any]:
    """One agent for all of so many places, or a list with one for each, as such a list."""
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if len(listed) not in (1, places):
        raise FanTanError(
            f"{counted(len(listed), 'agent')} cannot fill {counted(places, 'seat')}: "
            f"give one agent or a list of {places}"
        )
    return listed * (places // len(listed))


def lineup_of(given: Any, rules: Rules, places: int) -> list[Any]:
    """The player for each place. An agent that is given twice is loaded once."""
    from fantan_agents.loading import load_player  # The agents are built on this package.

    listed = for_each_place(given, places)
    names = [one if isinstance(one, str | os.PathLike) else id(one) for one in listed]
    distinct = dict(zip(names, listed, strict=True))
    players = {name: load_player(one, rules=rules) for name, one in distinct.items()}
    return [players[name] for name in names]


class Driver(OwnsArrays):
    """Tables at which players hold some seats, and the caller holds the rest.

    `tables` is how many to make, or tables in play to take over. They are played under `rules`,
    which players are shown too, unless `shown` gives others.
    """

    def __init__(
        self,
        rules: Rules,
        tables: int | Array,
        *,
        caller_sees_forced_turns: bool = False,
        shown: Rules | None = None,
    ) -> None:
        self.rules = rules
        self.tables = tables if isinstance(tables, np.ndarray) else new_tables(tables)
        self.rows = np.arange(len(self.tables))
        self.players: tuple[Player, ...] = ()  # numbered from 1
        self.seating = np.full((len(self.tables), rules.players), CALLER)  # a number for each place
        self.first_seats = np.zeros_like(self.rows)
        # By seat. Tables with the same shuffle need different salts, or players would draw alike.
        self.salts = np.zeros_like(self.seating)
        self.waiting_for = np.full(len(self.tables), FINISHED)
        self.ways = np.array([EVERY_TURN if caller_sees_forced_turns else CHOICES])  # by number
        self._layout, self._shown = layout_of(rules), layout_of(shown or rules)

    def seat(
        self, lineup: Sequence[Player | None], rows: Array | slice = _ALL, picks: Any = _ALL
    ) -> None:
        """Fill these tables' places, from the next move on. None stands for the caller.

        With `picks`, as indices [table, place], each table takes its own players from the lineup.
        """
        known = {id(one): one for one in (None, *self.players, *lineup)}
        numbers = {name: number for number, name in enumerate(known)}
        self.seating[rows] = np.array([numbers[id(one)] for one in lineup])[picks]
        seated = np.bincount(self.seating.ravel(), minlength=len(known)) > 0
        seated[CALLER] = True
        self.seating[:] = (seated.cumsum() - 1)[self.seating]
        self.players = tuple(filter(None, itertools.compress(known.values(), seated)))
        self.ways = np.array([self.ways[CALLER], *map(_way_to_ask, self.players)])

    def by_seat(self, by_place: Array) -> Array:
        """A value for each place, turned to each table's seats: [table, seat]."""
        return by_place[(np.arange(self.rules.players) - self.first_seats[:, None]) % len(by_place)]

    @property
    def state(self) -> tuple[Array, ...]:
        """What a kernel that plays on is given."""
        return self.tables, self.seating, self.first_seats, self.salts, self.ways, self.waiting_for

    def deal(self, rows: Array, keys: Array, dealer: int = NOBODY) -> None:
        """Begin an episode at these tables. `advance` comes next."""
        dealing.deal(self.rules, self.tables, rows, keys, GivenDeal(dealer))

    def advance(self, rows: Array, actions: Array | None = None) -> None:
        """Make the caller's legal moves, if any; then play on until it is wanted again."""
        self._play(rows, np.full(len(rows), NOBODY) if actions is None else actions)
        self.ask_players()

    def ask_players(self) -> bool:
        """Play on until no table waits for a player. Returns whether any did."""
        queue, last = np.empty_like(self.rows), CALLER
        while True:
            number, size = next_to_ask(self.waiting_for, last, queue)
            if not size:
                return last != CALLER
            rows, last = queue[:size], number
            self._play(rows, self._moves(self.players[number - 1], rows, *self.observe(rows)))

    def move_in(self, game: Game, key: int) -> int:
        """The move of the player whose turn it is, for a caller that plays one game by itself."""
        player, legal = self.mover_in(game), game.legal_actions()
        if player is None:
            return legal[0]
        self.tables[:1] = table_of(game)
        observations, masks, _ = self.observe(self.rows[:1])
        return self._moves(player, self.rows[:1], observations, masks, np.array([key])).item()

    def mover_in(self, game: Game) -> Player | None:
        """The player that `move_in` would ask: None on a forced turn that it does not care for."""
        number = self.seating[0, game.seat - self.first_seats[0]]
        player = self.players[number - 1] if number != CALLER else None
        return player if player and (player.sees_forced_turns or game.legal_actions()[1:]) else None

    def ask(
        self, player: Player, rows: Array, observations: Array, masks: Array, keys: Array
    ) -> Array:
        """A player's moves at these tables. A subclass may take note of them here."""
        return player.decide(observations, masks, keys)

    def observe(self, rows: Array) -> tuple[Array, Array, Array]:
        """The observation, mask and random key of the seat to move at each of these tables."""
        seen = *self._shown.blank(len(rows)), np.empty(len(rows), np.int64)
        spread(observe_rows, len(rows), *self._shown.packed, self.tables, self.salts, rows, *seen)
        return seen

    def game(self, row: int) -> Game:
        """A copy of one table's game."""
        return game_at(self._shown.rules, self.tables[row : row + 1])

    def returns(self) -> Array:
        """The rewards so far, as [table, seat]."""
        return kernels.returns_at(self.rules, self.tables)

    def _moves(self, player: Player, rows: Array, *asked: Array) -> Array:
        try:
            return self.ask(player, rows, *asked)
        except PolicyError as error:  # Its row becomes its table's.
            error.row = int(rows[error.row])
            error.record = self.game(error.row).record()
            raise

    def _play(self, rows: Array, actions: Array) -> None:
        spread(play_rows, len(rows), self._layout.packed[0], *self.state, rows, actions)


def _way_to_ask(player: Player) -> int:
    if player.bot_style is not None:
        return player.bot_style
    return EVERY_TURN if player.sees_forced_turns else CHOICES
