"""Positions with every hand open, as the critic is shown them, and the moves between them."""

import dataclasses
import functools

import numpy as np

from fantan_env.arrays import Array
from fantan_env.core.bits import count, lowest
from fantan_env.core.deal import legal_actions
from fantan_env.core.episode import step
from fantan_env.core.jit import compiled
from fantan_env.core.state import Packed, pack
from fantan_env.game.many import games_at
from fantan_env.notation import CARDS
from fantan_env.rules import Rules
from fantan_env.threads import spread

from ..network.features import write_choices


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
        choices = np.empty((len(self.tables), 2 * self.rules.suits + 1), np.int64)
        _write_choices(pack(self.rules), self.tables, choices)
        return choices

    def hands(self) -> Array:
        """Whether each seat, counted from the mover, holds each card: [n, players, 52]."""
        held = self.by_place(self.tables["hands"][:, : self.rules.players])
        return held[:, :, None] >> np.arange(CARDS) & 1

    def after(self, rows: Array, actions: Array) -> "Positions":
        """Where each of these moves leads, once any forced turns have been taken."""
        tables, undealt = self.tables.take(rows), np.empty(len(rows), bool)
        spread(_move, len(rows), pack(self.rules), tables, actions, undealt)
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


@compiled
def _write_choices(rules: Packed, tables: Array, choices: Array) -> None:
    for row in range(len(tables)):
        write_choices(rules, tables[row].layout, legal_actions(rules, tables[row]), choices[row])


@compiled
def _move(
    start: int, stop: int, rules: Packed, tables: Array, actions: Array, undealt: Array
) -> None:
    for row in range(start, stop):
        moves, undealt[row] = 1 << actions[row], False
        while count(moves) == 1 and not undealt[row]:
            undealt[row] = step(rules, tables[row], lowest(moves))
            moves = legal_actions(rules, tables[row])
