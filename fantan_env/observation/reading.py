"""What observations imply: the tables that their viewers know, their moves, and their masks."""

import numpy as np

from ..arrays import Array
from ..compile.jit import compiled
from ..core.history import write_moves
from ..core.state import new_tables
from ..rules import Rules
from .encoding import impossible_position, observe, recall
from .layout import layout_of


def recalled(rules: Rules, observations: Array) -> Array:
    """For each checked observation, the table as its viewer, who is seat 0, knows it."""
    tables = new_tables(len(observations))
    if not _recall(*layout_of(rules).packed, observations, tables):
        raise impossible_position()
    return tables


def observed(rules: Rules, tables: Array, seats: Array) -> tuple[Array, Array]:
    """The observation and mask of one seat at each table."""
    layout = layout_of(rules)
    seen = layout.blank(len(tables))
    _observe(*layout.packed, tables, seats, *seen)
    return seen


def masks_of(rules: Rules, observations: Array) -> Array:
    """The mask that goes with each checked observation."""
    masks = observed(rules, recalled(rules, observations), np.zeros(len(observations), np.int64))[1]
    masks[observations[:, layout_of(rules).slices["to_move"].start] == 0] = 0
    return masks


def padded_moves(rules: Rules, tables: Array, length: int) -> Array:
    """Each table's actions, turn by turn, and then -1. No table may be past turn `length`."""
    moves = np.full((len(tables), length), -1, np.int8)
    _write_moves(layout_of(rules).packed[0], tables, moves)
    return moves


def moves_at(rules: Rules, one_table: Array) -> list[tuple[int, int]]:
    """The seat and the action of every turn of the deal."""
    actions = padded_moves(rules, one_table, one_table["turn"].item())[0].tolist()
    turns = enumerate(actions, one_table["leader"].item())
    return [(turn % rules.players, action) for turn, action in turns]


@compiled
def _recall(rules: Array, at: Array, observations: Array, tables: Array) -> bool:
    for row in range(len(tables)):
        if not recall(rules[0], at[0], observations[row], tables[row]):
            return False
    return True


@compiled
def _observe(
    rules: Array, at: Array, tables: Array, seats: Array, observations: Array, masks: Array
) -> None:
    for row in range(len(tables)):
        observe(rules[0], at[0], tables[row], seats[row], observations[row], masks[row])


@compiled
def _write_moves(rules: Array, tables: Array, moves: Array) -> None:
    for row in range(len(tables)):
        write_moves(rules[0], tables[row], moves[row])
