"""Playing a table on until somebody must be asked for a move."""

from ..arrays import Array
from ..core.bits import count, lowest
from ..core.bots import RANDOM, bot_move
from ..core.deal import legal_actions
from ..core.episode import step, turn_key
from ..core.jit import compiled, inlined
from ..core.state import NOBODY, Packed, Table
from ..observation.encoding import observe

CALLER = 0  # in a seating; the agents are numbered from 1
FINISHED = -1  # in `waiting_for`
EVERY_TURN, CHOICES = -2, -1  # when to ask a player; a bot's style stands for never


@inlined
def play_on(
    rules: Packed, table: Table, seating: Array, salts: Array, ways: Array, action: int
) -> int:
    """Make a move, unless it is NOBODY, and then forced moves and bots' moves.

    Returns who must be asked next, or FINISHED.
    """
    while not table.over:
        if action == NOBODY:
            legal, way = legal_actions(rules, table), ways[seating[table.seat]]
            if way != EVERY_TURN and count(legal) == 1:
                action = lowest(legal)
            elif way < 0:
                return seating[table.seat]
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
    salts: Array,
    ways: Array,
    waiting_for: Array,
    rows: Array,
    actions: Array,
) -> None:
    for index in range(start, stop):
        row, action = rows[index], actions[index]
        waiting_for[row] = play_on(rules[0], tables[row], seating[row], salts[row], ways, action)


@compiled
def observe_rows(
    start: int,
    stop: int,
    rules: Array,
    at: Array,
    tables: Array,
    salts: Array,
    rows: Array,
    seats: Array,
    observations: Array,
    masks: Array,
    keys: Array,
) -> None:
    for index in range(start, stop):
        row, seat = rows[index], seats[index]
        observe(rules[0], at[0], tables[row], seat, observations[index], masks[index])
        keys[index] = turn_key(tables[row], salts[row, seat])
