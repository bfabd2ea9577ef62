"""Many tables at which agents hold some seats and the caller holds the rest.

The Gymnasium environments, training and evaluation are all built on this.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .core.bits import count, lowest
from .core.chance import Stream, below, derive, episode_key
from .core.deal import legal_actions
from .core.episode import SEAT_DRAW, begin_episode, step, turn_key
from .core.jit import compiled
from .core.state import NOBODY, Array, Packed, Table, new_tables, pack
from .notation import ACTIONS
from .observation.encoding import observe
from .observation.layout import Offsets, layout_of
from .rules import Rules
from .threads import spread

CALLER = 0  # in a seating; the agents are numbered from 1
FINISHED = -1  # in `waiting_for`


class Player(Protocol):
    """What a table needs of an agent."""

    # Whether to ask it even when it has only one legal action.
    sees_forced_turns: bool

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A legal action for each row, with any randomness taken from that row's key."""


class SeatedTables:
    def __init__(
        self, rules: Rules, size: int, agents: Sequence[Player], *, caller_sees_forced_turns: bool
    ) -> None:
        self.rules = rules
        self.agents = agents
        self.tables = new_tables(size)
        self.rows = np.arange(size)
        self.seating = np.zeros((size, rules.players), np.int64)
        # Tables with the same shuffle need different salts, or their agents would draw alike.
        self.salts = np.zeros((size, rules.players), np.int64)
        self.waiting_for = np.full(size, FINISHED)
        self.asking = self.rows[:0]  # the tables of the batch that an agent was last given
        self._caller_sees_forced_turns = caller_sees_forced_turns

    def deal(self, rows: Array, keys: Array, dealer: int = NOBODY) -> None:
        """Begin an episode at these tables. Seat them, then call `advance`."""
        spread(_deal, len(rows), pack(self.rules), self.tables, rows, keys, dealer)

    def advance(self, rows: Array, actions: Array | None = None) -> None:
        """Make the caller's legal moves, if any; then play on until it is wanted again."""
        self._play(rows, np.full(len(rows), NOBODY) if actions is None else actions)
        while (self.waiting_for > CALLER).any():
            for number, agent in enumerate(self.agents, 1):
                self.asking = np.flatnonzero(self.waiting_for == number)
                if len(self.asking):
                    seats = self.tables["seat"][self.asking]
                    self._play(self.asking, agent.choose(*self.observe(self.asking, seats)))

    def observe(self, rows: Array, seats: Array) -> tuple[Array, Array, Array]:
        """The observation, mask and random key for one seat at each of these tables."""
        layout = layout_of(self.rules)
        seen = (
            np.empty((len(rows), layout.size), layout.dtype),
            np.empty((len(rows), ACTIONS), np.int8),
            np.empty(len(rows), np.int64),
        )
        where = self.tables, self.salts, rows, seats
        spread(_observe, len(rows), pack(self.rules), layout.offsets, *where, *seen)
        return seen

    def collect_rewards(self) -> Array:
        """Every seat's rewards since they were last collected."""
        earned = self.tables["rewards"][:, : self.rules.players]
        rewards = earned.copy()
        earned[:] = 0
        return rewards

    def _play(self, rows: Array, actions: Array) -> None:
        always = [self._caller_sees_forced_turns, *(one.sees_forced_turns for one in self.agents)]
        seats = self.seating, np.array(always), self.waiting_for
        spread(_play, len(rows), pack(self.rules), self.tables, *seats, rows, actions)


def episode_keys(stream: Stream, seed: int, tables: Array, episodes: Array) -> Array:
    keys = np.empty(len(tables), np.int64)
    _draw_keys(int(stream), seed, tables, episodes, keys)
    return keys


def drawn_seats(keys: Array, players: int) -> Array:
    """A random seat for each episode."""
    seats = np.empty_like(keys)
    _draw_seats(keys, players, seats)
    return seats


@compiled
def _draw_keys(stream: int, seed: int, tables: Array, episodes: Array, keys: Array) -> None:
    for index in range(len(keys)):
        keys[index] = episode_key(stream, seed, tables[index], episodes[index])


@compiled
def _draw_seats(keys: Array, players: int, seats: Array) -> None:
    for index in range(len(keys)):
        seats[index] = below(derive(keys[index], SEAT_DRAW), players)


@compiled
def _deal(
    start: int, stop: int, rules: Packed, tables: Array, rows: Array, keys: Array, dealer: int
) -> None:
    for index in range(start, stop):
        begin_episode(rules, tables[rows[index]], keys[index], dealer)


@compiled
def _play(
    start: int,
    stop: int,
    rules: Packed,
    tables: Array,
    seating: Array,
    asked_always: Array,
    waiting_for: Array,
    rows: Array,
    actions: Array,
) -> None:
    for index in range(start, stop):
        row = rows[index]
        if actions[index] != NOBODY:
            step(rules, tables[row], actions[index])
        waiting_for[row] = _play_forced_turns(rules, tables[row], seating[row], asked_always)


@compiled
def _play_forced_turns(rules: Packed, table: Table, seating: Array, asked_always: Array) -> int:
    """Play on until someone must be asked, and return who."""
    while not table.over:
        legal = legal_actions(rules, table)
        if count(legal) > 1 or asked_always[seating[table.seat]]:
            return seating[table.seat]
        step(rules, table, lowest(legal))
    return FINISHED


@compiled
def _observe(
    start: int,
    stop: int,
    rules: Packed,
    at: Offsets,
    tables: Array,
    salts: Array,
    rows: Array,
    seats: Array,
    observations: Array,
    masks: Array,
    keys: Array,
) -> None:
    for index in range(start, stop):
        row, seat = rows[index], seats[index]
        observe(rules, at, tables[row], seat, observations[index], masks[index])
        keys[index] = turn_key(tables[row], salts[row, seat])
