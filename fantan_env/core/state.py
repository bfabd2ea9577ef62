"""The two records that compiled code works on: the packed rules, and one table."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..notation import CARDS, PASS, RANKS, ROW
from ..rules import MAX_PLAYERS, REWARDS, Rules

Array = NDArray[Any]
Packed = Any  # a record of PACKED
Table = Any  # a record of TABLE

NOBODY = -1
PASS_BIT = 1 << PASS
CHIPS, WIN, POINTS = map(REWARDS.index, ("chips", "win", "points"))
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
        ("deck", "i8"),
        ("sevens", "i8"),  # the cards that start a row, whatever their rank
        ("upper", "i8"),  # the cards above them
        ("lower", "i8"),  # the cards below them
        ("opening_card", "i8"),  # as a bitboard, which is empty if any seven may open
        ("points", "i8", CARDS),
    ]
)

# Small types, and the fields of an ordinary turn first, keep a batch within the caches.
TABLE = record_type(
    [
        # What everyone sees.
        ("seat", "i8"),  # who is to move
        ("turn", "i8"),  # turns taken in this deal
        ("layout", "i8"),
        ("pot", "i8"),
        ("dealer", "i8"),
        ("leader", "i8"),  # who moved first
        ("round_number", "i2"),  # from 1; in a round each seat has one turn
        ("passes_in_a_row", "i2"),
        ("winner", "i2"),  # NOBODY while the deal goes on
        ("over", "i2"),  # whether the whole episode has ended
        ("round_played", "i1", CARDS),
        ("hand_sizes", "i1", MAX_PLAYERS),
        ("passes", "i1", MAX_PLAYERS),
        ("scores", "i2", MAX_PLAYERS),
        ("played", "i8", MAX_PLAYERS),
        ("passed_on", "i8", MAX_PLAYERS),  # cards that were open when the seat passed
        ("lacks", "i8", MAX_PLAYERS),  # cards that the seat provably does not hold
        # What is hidden.
        ("hands", "i8", MAX_PLAYERS),
        ("fined_passes", "i1", MAX_PLAYERS),
        ("sevens_withheld", "i2", (MAX_PLAYERS, MAX_PLAYERS)),  # [offender, claimant]
        ("key", "i8"),
        # The episode's accounts.
        ("deals_finished", "i8"),
        ("total_chips", "i8", MAX_PLAYERS),
        ("total_wins", "i4", MAX_PLAYERS),
        ("total_cards_left", "i4", MAX_PLAYERS),
        ("total_passes", "i4", MAX_PLAYERS),
        ("rewards", "f8", MAX_PLAYERS),  # earned, and not yet collected
        # Every turn of this deal. Public.
        ("moves", "i1", MAX_TURNS),
    ]
)


def new_tables(number: int) -> Array:
    return np.zeros(number, TABLE)


@functools.cache
def pack(rules: Rules) -> Packed:
    """The rules as numbers and bitboards."""
    packed = np.zeros(1, PACKED)[0]
    for name in _COPIED:
        packed[name] = getattr(rules, name)
    packed.series_to = rules.series_to or 0
    packed.reward = REWARDS.index(rules.reward_mode)
    packed.opening_card = 1 << rules.action(rules.opening_card) if rules.opening_card else 0
    start = rules.ranks.index(rules.start_rank)
    for suit in range(rules.suits):
        for position, rank in enumerate(rules.ranks):
            card = ROW * suit + position
            part = "sevens" if position == start else "upper" if position > start else "lower"
            packed[part] |= 1 << card
            packed.points[card] = RANKS.index(rank) + 1 if rules.scoring == "pips" else 1
    packed.deck = packed.sevens | packed.upper | packed.lower
    return packed
