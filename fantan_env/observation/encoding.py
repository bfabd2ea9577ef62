"""Writing a table into an observation, and reading a seat's knowledge back out."""

from ..arrays import Array
from ..compile.jit import apart, inlined
from ..core.bits import Cards, as_int, count, has, lowest, without_lowest
from ..core.deal import clear_table, left_of, legal_actions, open_cards, show_move
from ..core.state import NOBODY, Packed, Table
from ..errors import MalformedError
from ..notation import CARDS, PASS
from .layout import Offsets
from .planes import copy_plane, read_cards, write_cards


@inlined
def read_mask(mask: Array) -> Cards:
    return read_cards(mask, 0) | as_int(mask[PASS] != 0) << PASS


@inlined
def observe(
    rules: Packed, at: Offsets, table: Table, viewer: int, out: Array, mask: Array
) -> Cards:
    """Write a seat's observation and mask, and return the mask as a bitboard.

    The viewer's hand is the only hidden thing that this reads.
    """
    write_cards(out, at.hand, table.hands[viewer])
    write_cards(out, at.table, table.layout)
    write_cards(out, at.open, open_cards(rules, table.layout))
    copy_plane(out, at.round_played, table.round_played)
    # Read once here: the compiler must assume that any write to `out` could change them.
    dealer, leader, mover = table.dealer, table.leader, NOBODY if table.over else table.seat
    for place in range(rules.players):
        seat = left_of(rules, viewer, place)
        write_cards(out, at.played_by + CARDS * place, table.played[seat])
        write_cards(out, at.passed_on + CARDS * place, table.passed_on[seat])
        out[at.hand_sizes + place] = table.hand_sizes[seat]
        out[at.passes + place] = table.passes[seat]
        out[at.scores + place] = table.scores[seat]
        out[at.dealer + place] = seat == dealer
        out[at.leader + place] = seat == leader
        out[at.to_move + place] = seat == mover
    out[at.passes_in_a_row] = table.passes_in_a_row
    out[at.pot] = table.pot

    legal = legal_actions(rules, table) if viewer == mover else 0
    write_cards(mask, 0, legal)
    mask[PASS] = legal >> PASS
    return legal


@apart
def recall(rules: Packed, at: Offsets, observation: Array, table: Table) -> bool:
    """Rebuild the table as the viewer knows it: the viewer is seat 0, and other hands are empty.

    Who played each card, and in which round, fixes every turn of the deal. Returns False if no
    deal could go that way.
    """
    layout = read_cards(observation, at.table)
    leader, turns = 0, count(layout)
    table.dealer = table.over = 0
    for seat in range(rules.players):
        table.hands[seat] = 0
        table.scores[seat] = observation[at.scores + seat]
        turns += as_int(observation[at.passes + seat])
        if observation[at.dealer + seat]:
            table.dealer = seat
        if observation[at.leader + seat]:
            leader = seat

    clear_table(rules, table, leader)
    for _ in range(turns):
        move = _move_seen(rules, at, observation, table)
        if not _could_be_shown(rules, table, move):
            return False
        show_move(rules, table, move)
    hand = table.hands[0] = read_cards(observation, at.hand)
    fits = not hand & (table.layout | table.lacks[0] | ~rules.deck)
    return fits and table.layout == layout and count(hand) == table.hand_sizes[0]


@inlined
def _move_seen(rules: Packed, at: Offsets, observation: Array, table: Table) -> int:
    """The open card that the table's mover is shown to have played in this round, or the pass."""
    cards = read_cards(observation, at.played_by + CARDS * table.seat)
    cards &= open_cards(rules, table.layout)
    while cards:
        if observation[at.round_played + lowest(cards)] == table.round_number:
            return lowest(cards)
        cards = without_lowest(cards)
    return PASS


@inlined
def recall_turn(rules: Packed, at: Offsets, observation: Array, legal: Cards, table: Table) -> bool:
    """`recall` for a viewer who is to move, and who may make all of these moves."""
    if not recall(rules, at, observation, table):
        return False
    return table.seat == 0 and table.winner == NOBODY and not legal & ~legal_actions(rules, table)


def impossible_position() -> MalformedError:
    return MalformedError("no deal could lead to this observation and its mask")


@inlined
def _could_be_shown(rules: Packed, table: Table, move: int) -> bool:
    if table.winner != NOBODY:
        return False
    if move == PASS:
        return table.passes_in_a_row + 1 < rules.players * (1 + rules.voluntary_pass)
    return has(open_cards(rules, table.layout) & ~table.lacks[table.seat], move) != 0
