"""The turns of a deal. A table keeps only its cards' order, players and rounds, which fix them."""

from ..arrays import Array
from ..compile.jit import inlined
from ..notation import PASS
from .bits import as_int, count, has
from .deal import left_of, take_turn
from .state import Packed, Table


@inlined
def turn_of(rules: Packed, table: Table, card: int) -> int:
    """The turn, from 0, on which a card of the layout was played."""
    place = 0
    for other in range(rules.players):
        place += other * has(table.played[left_of(rules, table.leader, other)], card)
    return (as_int(table.round_played[card]) - 1) * rules.players + place


@inlined
def write_moves(rules: Packed, table: Table, moves: Array) -> None:
    """The action of every turn so far."""
    for turn in range(table.turn):
        moves[turn] = PASS
    for number in range(count(table.layout)):
        card = as_int(table.plays[number])
        moves[turn_of(rules, table, card)] = card


@inlined
def next_move(table: Table, earlier: Table) -> int:
    """The move that was made at the table when it had come as far as `earlier`."""
    if earlier.layout == table.layout:
        return PASS
    card = as_int(table.plays[count(earlier.layout)])
    now = table.round_played[card] == earlier.round_number and has(table.played[earlier.seat], card)
    return card if now else PASS


@inlined
def replay(rules: Packed, table: Table, world: Table) -> None:
    """Make the table's moves in a world that has been dealt to fit them."""
    while world.turn < table.turn:
        take_turn(rules, world, next_move(table, world))
