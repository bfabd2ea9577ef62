"""Playing a table on until somebody must be asked for a move."""

from ..arrays import Array
from ..compile.jit import compiled, inlined
from ..core.bits import count, lowest
from ..core.bots import RANDOM, bot_move
from ..core.deal import left_of, legal_actions
from ..core.episode import step, turn_key
from ..core.state import NOBODY, Packed, Table
from ..observation.encoding import observe

CALLER = 0  # in a seating; the players are numbered from 1
FINISHED = -1  # in `waiting_for`
EVERY_TURN, CHOICES = -2, -1  # when to ask a player; a bot's style stands for never


@inlined
def play_on(
    rules: Packed,
    table: Table,
    seating: Array,
    first_seat: int,
    salts: Array,
    ways: Array,
    action: int,
) -> int:
    """Make a move, unless it is NOBODY, and then forced moves and bots' moves.

    Returns who must be asked next, or FINISHED.
    """
    while not table.over:
        if action == NOBODY:
            number = seating[left_of(rules, table.seat, rules.players - first_seat)]
            legal, way = legal_actions(rules, table), ways[number]
            if way != EVERY_TURN and count(legal) == 1:
                action = lowest(legal)
            elif way < 0:
                return number
            else:
                key = turn_key(table, salts[table.seat]) if way == RANDOM else 0
                action = bot_move(rules, way, table.hands[table.seat], legal, key)
        step(rules, table, action)
        action = NOBODY
    return FINISHED


@compiled
def play_rows(
    start: int,
    stop: int,
    rules: Array,
    tables: Array,
    seating: Array,
    first_seats: Array,
    salts: Array,
    ways: Array,
    waiting_for: Array,
    rows: Array,
    actions: Array,
) -> None:
    for index in range(start, stop):
        row, action = rows[index], actions[index]
        waiting_for[row] = play_on(
            rules[0], tables[row], seating[row], first_seats[row], salts[row], ways, action
        )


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
