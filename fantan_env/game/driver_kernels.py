"""Playing a table on until somebody must be asked for a move."""

from typing import Any

from ..arrays import Array
from ..compile.jit import compiled, inlined
from ..core.bits import count, lowest
from ..core.bots import RANDOM, bot_move
from ..core.deal import left_of, legal_actions
from ..core.episode import next_deal, play, turn_key
from ..core.state import NOBODY, Packed
from ..observation.encoding import observe

CALLER = 0  # in a seating; the players are numbered from 1
FINISHED = -1  # in `waiting_for`
DEAL_OVER = 1 << 30  # and there too, while the players that learn are yet to be told
EVERY_TURN, CHOICES = -2, -1  # when to ask a player; a bot's style stands for never


@inlined
def play_on(
    rules: Packed,
    row: int,
    action: int,
    tables: Array,
    seating: Array,
    first_seats: Array,
    salts: Array,
    ways: Array,
    last_deals: Array,
    pauses: bool,
) -> int:
    """Make a move, unless it is NOBODY, and then forced moves and bots' moves.

    Returns who must be asked next, FINISHED, or DEAL_OVER if it `pauses` after each deal.
    """
    table, first_seat = tables[row], first_seats[row]
    while not table.over:
        if action == NOBODY:
            number = seating[row, left_of(rules, table.seat, rules.players - first_seat)]
            legal, way = legal_actions(rules, table), ways[number]
            if way != EVERY_TURN and count(legal) == 1:
                action = lowest(legal)
            elif way < 0:
                return number
            else:
                key = turn_key(table, salts[row, table.seat]) if way == RANDOM else 0
                action = bot_move(rules, way, table.hands[table.seat], legal, key)
        if play(rules, table, action):
            if len(last_deals):
                last_deals[row] = table
                last_deals[row].seat = first_seat  # Nobody is to move, so this field is free.
            if not table.over:
                next_deal(rules, table)
            if pauses:
                return DEAL_OVER
        action = NOBODY
    return FINISHED


@compiled
def play_rows(
    start: int,
    stop: int,
    rules: Array,
    rows: Array,
    actions: Array,
    waiting_for: Array,
    *state: Any,
) -> None:
    for index in range(start, stop):
        waiting_for[rows[index]] = play_on(rules[0], rows[index], actions[index], *state)


@compiled
def next_to_ask(waiting_for: Array, last: int, queue: Array) -> tuple[int, int]:
    """The next player after the `last`, in rotation, for whom tables wait, and how many do.

    Those tables are listed in `queue`.
    """
    lap, soonest = 1 << 32, 1 << 34
    for row in range(len(waiting_for)):
        if waiting_for[row] > CALLER:
            soonest = min(soonest, waiting_for[row] + lap * (waiting_for[row] <= last))
    number, size = soonest % lap, 0
    for row in range(len(waiting_for) if number else 0):
        queue[size] = row
        size += waiting_for[row] == number
    return number, size


@compiled
def observe_rows(
    start: int,
    stop: int,
    rules: Array,
    at: Array,
    tables: Array,
    salts: Array,
    rows: Array,
    observations: Array,
    masks: Array,
    keys: Array,
) -> None:
    for index in range(start, stop):
        row = rows[index]
        seat = tables[row].seat
        observe(rules[0], at[0], tables[row], seat, observations[index], masks[index])
        keys[index] = turn_key(tables[row], salts[row, seat])
