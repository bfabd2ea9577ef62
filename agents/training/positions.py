"""Positions with every hand open, as the critic is shown them, and the moves between them."""

import dataclasses
import functools

import numpy as np

from fantan_env.arrays import Array
from fantan_env.game.driver import Driver
from fantan_env.game.games import games_at
from fantan_env.rules import Rules

from ..network.inputs import choices_of


@dataclasses.dataclass(frozen=True)
class Positions:
    rules: Rules
    tables: Array
    learning: Array  # [n, players]: whether each seat is the learner's
    # Whether a deal has just ended. The next one's cards are luck that no move is credited with.
    undealt: Array

    @functools.cached_property
    def movers(self) -> Array:
        return self.tables["seat"].astype(np.int64)

    @property
    def over(self) -> Array:
        return self.tables["over"] != 0

    @property
    def scores(self) -> Array:
        return self.tables["scores"][:, : self.rules.players]

    @property
    def hand_sizes(self) -> Array:
        return self.tables["hand_sizes"][:, : self.rules.players]

    def returns(self) -> Array:
        """Each seat's rewards so far."""
        return games_at(self.rules, self.tables).returns()

    def choices(self) -> Array:
        """The legal action on each arm, or NOBODY, and then the pass."""
        return choices_of(self.rules, self.tables)

    def hands(self) -> Array:
        """Whether each seat, counted from the mover, holds each card: [n, players, 52]."""
        seats = self.by_place(np.tile(np.arange(self.rules.players), (len(self.tables), 1)))
        return games_at(self.rules, self.tables).hands()[np.arange(len(seats))[:, None], seats]

    def after(self, rows: Array, actions: Array) -> "Positions":
        """Where each of these moves leads, once any forced turns have been taken."""
        tables = self.tables.take(rows)
        Driver(self.rules, tables).advance(np.arange(len(tables)), actions)
        undealt = tables["deals_finished"] != self.tables["deals_finished"][rows]
        return Positions(self.rules, tables, self.learning[rows], undealt)

    def by_place(self, by_seat: Array) -> Array:
        """Rows with a value for each seat, turned to begin with the mover's."""
        return rotated(by_seat, self.movers)

    def by_seat(self, by_place: Array) -> Array:
        return rotated(by_place, -self.movers)


def rotated(rows: Array, by: Array) -> Array:
    """Each row, beginning from its column `by`."""
    size = rows.shape[1]
    orders = (np.arange(size) + np.arange(size)[:, None]) % size
    return rows.take(orders.take(by, axis=0) + size * np.arange(len(rows))[:, None])
