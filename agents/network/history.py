"""The deal so far as a sequence: a row for each card played, and then one for the present turn.

Passes are counted in the row that follows them, so the deck's size is enough rows for any deal.
Only the first columns name a suit or a direction. Seats count leftward from the player to move.
Stored networks depend on every number in this file: a change needs a new checkpoint format.
"""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled, inlined
from fantan_env.compile.threads import spread
from fantan_env.core.arms import arm_cards, beyond, card_at, longest_arm
from fantan_env.core.bits import as_int, count, has
from fantan_env.core.history import turn_of
from fantan_env.core.state import Packed, Table, pack
from fantan_env.notation import ROW
from fantan_env.rules import Rules

# A row: one for each arm, two for each seat, and then these.
DEPTH, BEYOND, MINE, WAITED, _PER_CARD = range(5)


def history_shape(rules: Rules) -> tuple[int, int]:
    return rules.deck_size, 2 * rules.suits + 2 * rules.players + _PER_CARD


def history_of(rules: Rules, tables: Array) -> Array:
    """For the player to move at each table. Rows of zeros come first, so the last is the newest."""
    out = np.zeros((len(tables), *history_shape(rules)), np.float32)
    spread(_write_histories, len(tables), pack(rules).base, tables, out, grain=256)
    return out


@compiled
def _write_histories(start: int, stop: int, packed: Array, tables: Array, out: Array) -> None:
    rules = packed[0]
    arms, players = 2 * rules.suits, rules.players
    for index in range(start, stop):
        table = tables[index]
        cards, last_turn = count(table.layout), -1
        lead = table.leader - table.seat + players
        for number in range(cards + 1):
            row, turn = out[index, rules.deck_size - 1 - cards + number], table.turn
            if number < cards:
                turn = _write_card(rules, table, as_int(table.plays[number]), row)
            row[arms + (lead + turn) % players] = 1
            for passed in range(last_turn + 1, turn):
                row[arms + players + (lead + passed) % players] += 1
            last_turn = turn


@inlined
def _write_card(rules: Packed, table: Table, card: int, row: Array) -> int:
    """What was true of a card when it was played. Returns that turn."""
    first, further = card // ROW * 2 + has(rules.lower, card), 0
    for arm in range(first, first + 1 + has(rules.sevens, card)):
        row[arm] = 1
        further |= beyond(arm_cards(rules, arm), arm, card)
    depth, turn = abs(card - card_at(rules, first, 0)), turn_of(rules, table, card)
    opened = turn_of(rules, table, card_at(rules, first, depth - 1)) + 1 if depth else 0
    waited, about = (turn - opened) // rules.players, row[len(row) - _PER_CARD :]
    about[DEPTH] = depth / longest_arm(rules)
    about[BEYOND] = count(further) / longest_arm(rules)
    about[MINE] = count(further & (table.hands[table.seat] | table.played[table.seat])) / 3
    about[WAITED] = waited / (waited + 2)
    return turn
