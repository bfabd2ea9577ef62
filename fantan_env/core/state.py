"""The two records that compiled code works on: the packed rules, and one table."""

import functools
from typing import Any

import numpy as np

from ..arrays import Array
from ..limits import points_for, worst_return
from ..notation import CARDS, PASS, ROW
from ..rules import MAX_PLAYERS, REWARDS, Rules

Packed = Any  # a record of PACKED
Table = Any  # a record of TABLE

NOBODY = -1
PASS_BIT = 1 << PASS
CHIPS, POINTS = REWARDS.index("chips"), REWARDS.index("points")
# Between two cards there are fewer than two full rounds of passes.
MAX_TURNS = 2 * MAX_PLAYERS * CARDS

_COPIED = (
    "players",
    "voluntary_pass",
    "suits",
    "deck_size",
    "ante",
    "short_hand_ante",
    "pass_stake",
    "card_stake",
    "fine",
    "seven_fine",
)


def record_type(fields: list[Any]) -> np.dtype[Any]:
    """A structured type whose fields are attributes, with the JIT on or off."""
    return np.dtype((np.record, np.dtype(fields, align=True)))


PACKED = record_type(
    [
        *((name, "i8") for name in _COPIED),
        ("series_to", "i8"),  # 0 for a single deal
        ("reward", "i8"),
        ("worst_return", "i8"),
        ("deck", "i8"),
        ("sevens", "i8"),  # the cards that start a row, whatever their rank
        ("upper", "i8"),  # the cards above them
        ("lower", "i8"),  # the cards below them
        ("opening_card", "i8"),  # as a bitboard, which is empty if any seven may open
        ("points", "i8", CARDS),
    ]
)

# An ordinary turn touches the first few cache lines alone. Fields that are passed to helpers are
# full width, since Numba compiles a helper again for each width.
TABLE = record_type(
    [
        # What everyone sees.
        ("seat", "i8"),  # who is to move
        ("turn", "i8"),  # turns taken in this deal
        ("layout", "i8"),
        ("dealer", "i8"),
        ("leader", "i8"),  # who moved first
        ("pot", "i4"),
        ("round_number", "i1"),  # from 1; in a round each seat has one turn
        ("passes_in_a_row", "i1"),
        ("winner", "i1"),  # NOBODY while the deal goes on
        ("over", "i1"),  # whether the whole episode has ended
        ("hand_sizes", "i1", MAX_PLAYERS),
        ("passes", "i1", MAX_PLAYERS),
        ("round_played", "i1", CARDS),
        ("plays", "i1", CARDS),  # the cards on the table, in the order of their play
        ("scores", "i2", MAX_PLAYERS),
        ("deals_finished", "i8"),
        ("played", "i8", MAX_PLAYERS),
        ("passed_on", "i8", MAX_PLAYERS),  # cards that were open when the seat passed
        ("lacks", "i8", MAX_PLAYERS),  # cards that the seat provably does not hold
        # What is hidden.
        ("hands", "i8", MAX_PLAYERS),
        ("key", "i8"),
        ("fined_passes", "i1", MAX_PLAYERS),
        ("sevens_withheld", "i2", (MAX_PLAYERS, MAX_PLAYERS)),  # [offender, claimant]
        # The accounts of the finished deals, which are public.
        ("total_chips", "i4", MAX_PLAYERS),
        ("total_passes", "i4", MAX_PLAYERS),
        ("total_wins", "i2", MAX_PLAYERS),
        ("total_cards_left", "i2", MAX_PLAYERS),
        ("to_a_whole_line", "i8", 2),
    ]
)
ACCOUNTS = ("scores", "deals_finished", *(n for n in TABLE.names or () if n.startswith("total_")))
CACHE_LINE = 64

_BYTES = np.dtype((np.void, TABLE.itemsize))


def new_tables(number: int) -> Array:
    """Empty tables, each of which begins on a cache line."""
    room = np.zeros(number * TABLE.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(number, TABLE, room, -room.ctypes.data % CACHE_LINE)


def as_bytes(tables: Array) -> Array:
    """A view of tables that NumPy copies whole, and so far faster than field by field."""
    return tables.view(_BYTES)


def copied(tables: Array) -> Array:
    return as_bytes(tables).copy().view(TABLE)


def repeated(one_table: Array, times: int) -> Array:
    return as_bytes(one_table).repeat(times).view(TABLE)


@functools.cache
def pack(rules: Rules) -> Packed:
    """The rules as numbers and bitboards."""
    packed = np.zeros(1, PACKED)[0]
    for name in _COPIED:
        packed[name] = getattr(rules, name)
    packed.series_to = rules.series_to or 0
    packed.reward = REWARDS.index(rules.reward_mode)
    packed.worst_return = worst_return(rules)
    packed.opening_card = 1 << rules.action(rules.opening_card) if rules.opening_card else 0
    start = rules.ranks.index(rules.start_rank)
    for suit in range(rules.suits):
        for position, rank in enumerate(rules.ranks):
            card = ROW * suit + position
            part = "sevens" if position == start else "upper" if position > start else "lower"
            packed[part] |= 1 << card
            packed.points[card] = points_for(rules, rank)
    packed.deck = packed.sevens | packed.upper | packed.lower
    return packed
