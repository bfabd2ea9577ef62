"""The one driver that fills seats with players, in `Driver.seat`, and asks them for their moves.

Play-outs, evaluation, training, Gymnasium, TextArena, the terminal and the browser are all built on
it. A *lineup* has a player for each *place*, and places count leftward from a table's first seat.
A *sitting* is a run of deals among the same players.
"""

import functools
import importlib.metadata
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, OwnsArrays
from ..compile.threads import spread
from ..core.episode import PLAYERS_DRAW
from ..core.state import NOBODY, new_tables, repeated
from ..errors import FanTanError, PolicyError
from ..notation import counted
from ..observation.layout import layout_of
from ..observation.reading import moves_at
from ..rules import Rules
from . import dealing, kernels
from .checks import GivenDeal
from .driver_kernels import (
    CALLER,
    CHOICES,
    DEAL_OVER,
    EVERY_TURN,
    FINISHED,
    next_to_ask,
    observe_rows,
    play_rows,
)
from .game import Game, deal_for, game_at, table_of
from .keys import child_keys
from .notes import InstanceProtocol, Notes, require_room, tables_at_once
from .rewind import rewound

_ALL = slice(None)


class PlayerProtocol(Protocol):
    """What a table needs of an agent."""

    name: str
    sees_forced_turns: bool  # whether to ask it even when it has only one legal action
    bot_style: int | None  # one of the core's bots, whose moves a kernel can make
    salt: int  # 0, unless it has a seed of its own
    learns: bool  # whether it is told of each deal, and so needs an instance for each seat
    is_population: bool  # whether it only stands for the players that `for_seats` draws
    keeps_notes: bool  # whether each seat of each game needs an instance, from `take_seat`

    @property
    def footprint(self) -> int:
        """The bytes that each seat's instance takes, if it learns or keeps notes."""

    def decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A legal action for each row, or a `PolicyError`. Randomness comes from the row's key."""

    def decide_with(self, notes: Iterable[Notes], *turns: Array) -> Array:
        """`decide` for a player that keeps notes, given those of each row's seat."""

    def take_seat(self, key: int) -> InstanceProtocol:
        """A new instance, as the player stands now."""

    def keep_seat(self, key: int) -> InstanceProtocol:
        """The instance with which a player that learns goes on to another game of its sitting."""

    def for_seats(self, keys: Array) -> "Sequence[PlayerProtocol]":
        """Who takes each of so many seats for a sitting. Any draw comes from the seat's key."""

    def deal_over(self, deal: Game) -> None:
        """Take note of a finished deal."""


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
    listed = for_each_place(given, places)
    names = [one if isinstance(one, str | os.PathLike) else id(one) for one in listed]
    distinct = dict(zip(names, listed, strict=True))
    players = {name: _loader()(one, rules=rules) for name, one in distinct.items()}
    return [players[name] for name in names]


@functools.cache
def _loader() -> Callable[..., PlayerProtocol]:
    """The agents are built on this package, so they offer `load_player` as an entry point."""
    for found in importlib.metadata.entry_points(group="fantan_env", name="load_player"):
        return found.load()
    raise FanTanError("the agents are not installed; in the project's folder, run: pip install .")


class Driver(OwnsArrays):
    """Tables at which players hold some seats, and the caller holds the rest.

    `tables` is how many to make, or tables in play to take over. They are played under `rules`,
    which players are shown too, unless `shown` gives others. At `imagined` tables, as in a search,
    a player that learns plays as it stands, and is told nothing.
    """

    def __init__(
        self,
        rules: Rules,
        tables: int | Array,
        *,
        caller_sees_forced_turns: bool = False,
        shown: Rules | None = None,
        imagined: bool = False,
        keeps_last_deals: bool = False,
    ) -> None:
        self.rules = rules
        self.tables = tables if isinstance(tables, np.ndarray) else new_tables(tables)
        self.rows = np.arange(len(self.tables))
        self.players: tuple[PlayerProtocol, ...] = ()  # numbered from 1
        self.seating = np.full((len(self.tables), rules.players), CALLER)  # a number for each place
        self.first_seats = np.zeros_like(self.rows)
        # By seat. Tables with the same shuffle need different salts, or players would draw alike.
        self.salts = np.zeros_like(self.seating)
        self.waiting_for = np.full(len(self.tables), FINISHED)
        self.ways = np.array([EVERY_TURN if caller_sees_forced_turns else CHOICES])  # by number
        self.only_bots = True  # so that a kernel can make every move but the caller's
        self.has_sittings = False  # whether anyone is drawn or copied for a sitting
        self._layout, self._shown = layout_of(rules), layout_of(shown or rules)
        self._imagined, self._pauses = imagined, False
        self._last_deals = new_tables(len(self.tables) * keeps_last_deals)
        # The same as `players` and `seating`, but as they were given to `seat`.
        self._given: tuple[PlayerProtocol, ...] = ()
        self._given_seating = self.seating.copy()
        self._notes: dict[tuple[int, int], Notes] = {}  # by table and seat
        self._at_once = len(self.tables)

    # Filling seats.

    def seat(
        self,
        lineup: Sequence[PlayerProtocol | None],
        rows: Array | slice = _ALL,
        picks: Any = _ALL,
        keys: Array | None = None,
    ) -> None:
        """Fill these tables' places, from the next move on. None stands for the caller.

        With `picks`, as indices [table, place], each table takes its own players from the lineup.
        This begins a sitting, for which `keys` are as in `begin_sitting`.
        """
        at_once = self._room_for(lineup, rows, picks)
        self.players = _assign(self.players, self.seating, rows, lineup, picks)
        self._at_once = at_once
        if not self._imagined:
            self._given = _assign(self._given, self._given_seating, rows, lineup, picks)
            self.has_sittings = any(one.learns or one.is_population for one in self._given)
        self.begin_sitting(self.rows[rows], self.rows[rows] if keys is None else keys)

    def _room_for(
        self, lineup: Sequence[PlayerProtocol | None], rows: Array | slice, picks: Any
    ) -> int:
        """How many tables can be played at once, with that lineup seated.

        They all are if the caller steps them, or if players that learn must keep in step.
        """
        if not any(one and (one.keeps_notes or one.learns) for one in lineup):
            return len(self.tables)
        seating = self.seating.copy()
        players = _assign(self.players, seating, rows, lineup, picks)
        sizes = np.array([0, *(one.footprint for one in players)])[seating]
        together = not seating.all() or (not self._imagined and any(one.learns for one in players))
        if not (footprints := [size for size in sizes.max(axis=0).tolist() if size]):
            return len(self.tables)
        at_once = len(self.tables) if together else tables_at_once(footprints)
        largest = max(players, key=lambda one: one.footprint)
        seats = int(np.count_nonzero(sizes[:at_once]))
        require_room(largest.name, int(sizes[:at_once].sum()) // max(1, seats), seats)
        return at_once

    def begin_sitting(
        self, rows: Array, keys: Array, episodes: Array | int = 0, sitting: int | None = None
    ) -> None:
        """Draw each population's seats afresh, by each table's key, and copy those that learn.

        Given how many `episodes` each table has had, it does so only where a `sitting` has ended.
        """
        for number, given in enumerate(self._given, 1):
            if given.is_population or given.learns:
                due = np.reshape(episodes, (-1, 1)) % (sitting or _usual_sitting(given)) == 0
                index, places = np.nonzero((self._given_seating[rows] == number) & due)
                # An episode's own draws come first among its key's children.
                lineup = given.for_seats(child_keys(keys[index], PLAYERS_DRAW + 1 + places))
                self.players = _assign(self.players, self.seating, (rows[index], places), lineup)
        self.ways = np.array([self.ways[CALLER], *map(_way_to_ask, self.players)])
        self.only_bots = all(one.bot_style is not None for one in self.players)
        self._pauses = not self._imagined and any(one.learns for one in self.players)
        if self._pauses and not len(self._last_deals):
            self._last_deals = new_tables(len(self.tables))

    def lineup_at(self, row: int) -> list[PlayerProtocol | None]:
        """Who has each place at a table."""
        return [self.players[one - 1] if one else None for one in self.seating[row].tolist()]

    def by_seat(self, by_place: Array) -> Array:
        """Values as [place] or [table, place], turned to each table's seats: [table, seat]."""
        places = (np.arange(self.rules.players) - self.first_seats[:, None]) % by_place.shape[-1]
        return by_place[places] if by_place.ndim == 1 else by_place[self.rows[:, None], places]

    # Playing.

    @property
    def state(self) -> tuple[Any, ...]:
        """What a kernel that plays on is given."""
        seats = self.seating, self.first_seats, self.salts, self.ways
        return self.waiting_for, self.tables, *seats, self._last_deals, self._pauses

    def deal(self, rows: Array, keys: Array, dealer: int = NOBODY) -> None:
        """Begin an episode at these tables. `advance` comes next."""
        dealing.deal(self.rules, self.tables, rows, keys, GivenDeal(dealer))

    def advance(self, rows: Array, actions: Array | None = None) -> None:
        """Make the caller's legal moves, if any; then play on until it is wanted again."""
        self._play(rows, np.full(len(rows), NOBODY) if actions is None else actions)
        self.ask_players()

    def ask_players(self) -> bool:
        """Play on until no table waits for a player. Returns whether any did."""
        if self._at_once >= len(self.tables):
            return self._ask_at(0, self.waiting_for)
        asked = False
        for start in range(0, len(self.tables), self._at_once):
            asked |= self._ask_at(start, self.waiting_for[start : start + self._at_once])
            self._notes.clear()  # Those games are over.
        return asked

    def _ask_at(self, start: int, waiting_for: Array) -> bool:
        queue, last = np.empty_like(waiting_for), CALLER
        while True:
            number, size = next_to_ask(waiting_for, last, queue)
            if number == DEAL_OVER:  # Nobody is told while a table may be playing the same hands.
                number, size = next_to_ask(waiting_for, CALLER, queue)
            if not size:
                return last != CALLER
            rows, last = queue[:size] + start if start else queue[:size], number
            if number == DEAL_OVER:
                self.tell(rows)
                self._play(rows, np.full(size, NOBODY))
            else:
                self._play(rows, self._moves(self.players[number - 1], rows, *self.observe(rows)))

    def ask(
        self, player: PlayerProtocol, rows: Array, observations: Array, masks: Array, keys: Array
    ) -> Array:
        """A player's moves at these tables. A subclass may take note of them here."""
        if player.keeps_notes:
            return player.decide_with(self.notes_at(player, rows), observations, masks, keys)
        return player.decide(observations, masks, keys)

    def observe(self, rows: Array) -> tuple[Array, Array, Array]:
        """The observation, mask and random key of the seat to move at each of these tables."""
        return self._observe(self.tables, self.salts, rows)

    def _observe(self, tables: Array, salts: Array, rows: Array) -> tuple[Array, Array, Array]:
        seen = *self._shown.blank(len(rows)), np.empty(len(rows), np.int64)
        spread(observe_rows, len(rows), *self._shown.packed, tables, salts, rows, *seen)
        return seen

    def game(self, row: int) -> Game:
        """A copy of one table's game."""
        return game_at(self._shown.rules, self.tables[row : row + 1])

    def returns(self) -> Array:
        """The rewards so far, as [table, seat]."""
        return kernels.returns_at(self.rules, self.tables)

    def _moves(self, player: PlayerProtocol, rows: Array, *asked: Array) -> Array:
        try:
            return self.ask(player, rows, *asked)
        except PolicyError as error:  # Its row becomes its table's.
            # One that has a record is from a table that the player itself was imagining.
            error.row = int(rows[0 if error.record else error.row])
            error.record = error.record or self.game(error.row).record()
            raise

    def _play(self, rows: Array, actions: Array) -> None:
        spread(play_rows, len(rows), self._layout.packed[0], rows, actions, *self.state)

    # Players that learn.

    def tell(self, rows: Array) -> None:
        """Show each player that learns the deal that has just ended at its table."""
        for row in rows.tolist():
            for place, player in enumerate(self.lineup_at(row)):
                if player and player.learns and (deal := self.last_deal(row, place)):
                    seat = (self._last_deals["seat"][row].item() + place) % self.rules.players
                    try:
                        if (notes := self._notes.get((row, seat))) and notes.player is player:
                            notes.catch_up()
                        player.deal_over(deal)
                    except PolicyError as error:
                        error.row, error.record = row, deal.record()
                        raise

    def forget_last_deals(self, rows: Array) -> None:
        self._last_deals["turn"][rows] = 0

    def last_deal(self, row: int, place: int = 0) -> Game | None:
        """A table's latest finished deal, with that place as seat 0, if such deals are kept."""
        kept = self._last_deals[row : row + 1]
        if not kept["turn"].any():
            return None
        return deal_for(self.rules, kept, (kept["seat"].item() + place) % self.rules.players)

    # Players that keep notes.

    def notes_at(self, player: PlayerProtocol, rows: Array) -> list[Notes]:
        """Those of the seat to move at each of these tables, which is then to be asked or told.

        Notes go on only to that seat's very next turn. After a forfeit, a reset or a move that was
        taken back, new ones begin.
        """
        found, players = [], self.rules.players
        fields = (self.tables[name][rows] for name in ("seat", "key", "deals_finished", "turn"))
        columns = (one.tolist() for one in (rows, *fields))
        for row, seat, game, deal, turn in zip(*columns, strict=True):
            notes = self._notes.get((row, seat))
            if not notes or notes.player is not player:
                notes = self._new_notes(player, row, seat, turn)
            elif notes.latest != (game, deal, turn - players):
                if notes.latest[0] == game and notes.latest[1] < deal and turn < players:
                    notes.begins_deal = True
                else:
                    notes = self._new_notes(player, row, seat, turn)
            notes.latest = game, deal, turn
            found.append(notes)
        return found

    def _new_notes(self, player: PlayerProtocol, row: int, seat: int, turn: int) -> Notes:
        stays = player.learns and not self._imagined
        notes = Notes(player, player.keep_seat if stays else player.take_seat)
        for earlier in self._turns_before(row, turn) if turn >= self.rules.players else ():
            notes.add(*earlier)
        self._notes[row, seat] = notes
        return notes

    def _turns_before(self, row: int, turn: int) -> Iterable[tuple[Array, int, int]]:
        """What the seat to move saw at each of its earlier turns, with the key and its action."""
        table, players = self.tables[row : row + 1], self.rules.players
        turns = np.arange(turn % players, turn, players)
        tables = rewound(self.rules, repeated(table, len(turns)), turns)
        salts = self.salts[[row] * len(turns)]
        observations, _, keys = self._observe(tables, salts, np.arange(len(turns)))
        moves = moves_at(self.rules, table)
        return zip(observations, keys.tolist(), (moves[one][1] for one in turns), strict=True)

    # For a caller that plays one `Game` by itself, at the first table.

    def move_in(self, game: Game, key: int) -> int:
        """The move of the player whose turn it is."""
        player, legal = self.mover_in(game), game.legal_actions()
        if player is None:
            return legal[0]
        self.tables[:1] = table_of(game)
        observations, masks, _ = self.observe(self.rows[:1])
        return self._moves(player, self.rows[:1], observations, masks, np.array([key])).item()

    def mover_in(self, game: Game) -> PlayerProtocol | None:
        """The player that `move_in` would ask: None on a forced turn that it does not care for."""
        player = self.lineup_at(0)[game.seat - self.first_seats[0]]
        return player if player and (player.sees_forced_turns or game.legal_actions()[1:]) else None

    def tell_of(self, finished: Game) -> None:
        """`tell`, of a deal that the caller has finished."""
        if self._pauses:
            self._last_deals[:1] = table_of(finished)
            self._last_deals["seat"][0] = self.first_seats[0]
            self.tell(self.rows[:1])


def notes_for(player: PlayerProtocol, rules: Rules, observation: Array, key: int) -> Notes:
    """A new instance's notes, holding the turns that led to an observation."""
    driver = Driver(rules, dealing.worlds_seen(rules, observation, 1, key), imagined=True)
    return driver.notes_at(player, driver.rows)[0]


def _assign(
    players: tuple[PlayerProtocol, ...],
    seating: Array,
    where: Any,
    lineup: Sequence[PlayerProtocol | None],
    picks: Any = _ALL,
) -> tuple[PlayerProtocol, ...]:
    """Write a lineup's numbers into part of a seating. Returns the players that are now in it."""
    known = {id(one): one for one in (None, *players, *lineup)}
    numbers = {name: number for number, name in enumerate(known)}
    seating[where] = np.array([numbers[id(one)] for one in lineup], np.int64)[picks]
    seated = np.bincount(seating.ravel(), minlength=len(known)) > 0
    seated[CALLER] = True
    if not seated.all():
        seating[:] = (seated.cumsum() - 1)[seating]
    return tuple(filter(None, itertools.compress(known.values(), seated)))


def _usual_sitting(given: PlayerProtocol) -> int:
    """A learner stays for good. A population stays one episode, or longer if it learns."""
    if given.is_population:
        return 100 if given.learns else 1
    return 2**62


def _way_to_ask(player: PlayerProtocol) -> int:
    if player.bot_style is not None:
        return player.bot_style
    return EVERY_TURN if player.sees_forced_turns else CHOICES
