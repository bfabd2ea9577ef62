"""The compiled step: the caller's move, the bots' answers, and what the caller sees."""

from typing import Any

from ..arrays import Array
from ..compile.jit import apart, compiled
from ..core.chance import PLAY_STREAM, below, derive, episode_key
from ..core.episode import SEAT_DRAW, begin_episode, forfeit, returns
from ..core.prefetch import prefetch
from ..core.state import NOBODY, PASS_BIT, Packed, Table, record_type
from ..game.driver_kernels import CALLER, FINISHED, play_on
from ..notation import PASS
from ..observation.encoding import observe
from ..observation.planes import write_cards
from .action_codes import COLLECT, DEAL, FORFEIT, LEAVE, WAIT

ANYTHING = -1  # as the legal actions of a finished table, where the action is not read

# What is kept for the caller at each table. It has the first place of the lineup.
PLACE = record_type(
    [
        ("paid", "f8"),  # of this episode's return
        # The next episode's key comes from these three.
        ("seed", "i8"),
        ("number", "i8"),
        ("episode", "i8"),
        ("fixed_seat", "i8"),
    ]
)


@compiled
def step_tables(
    start: int,
    stop: int,
    rules: Array,
    at: Array,
    places: Array,
    legal: Array,
    codes: Array,
    observations: Array,
    masks: Array,
    rewards: Array,
    done: Array,
    waiting_for: Array,
    *state: Any,
) -> None:
    tables, seats, last_deals = state[0], state[2], state[5]
    for row in range(max(start, 0), stop):
        prefetch(tables, observations, row)
        table, place, code = tables[row], places[row], codes[row]
        if code == LEAVE:
            waiting_for[row] = FINISHED
            continue
        if code == FORFEIT:
            forfeit(table)
            last_deals[row].turn = 0
        elif code <= DEAL:
            seats[row] = _sit_down(rules[0], table, place, code == DEAL)
        seat, waiting_for[row] = seats[row], play_on(rules[0], row, max(code, NOBODY), *state)
        legal[row] = 0
        if waiting_for[row] <= CALLER:
            legal[row] = observe(rules[0], at[0], table, seat, observations[row], masks[row])
            done[row] = waiting_for[row] == FINISHED
            if done[row]:
                legal[row], masks[row, PASS] = ANYTHING, 1
            moved = code >= COLLECT and code != WAIT
            if moved and (table.over or table.deals_finished):
                earned = returns(rules[0], table, seat)
                rewards[row] += earned - place.paid
                place.paid = earned


@compiled
def write_masks(legal: Array, masks: Array) -> None:
    for row in range(len(legal)):
        allowed = PASS_BIT if legal[row] == ANYTHING else legal[row]
        write_cards(masks[row], 0, allowed)
        masks[row, PASS] = allowed >> PASS


@apart
def _sit_down(rules: Packed, table: Table, place: Any, shuffle: bool) -> int:
    """Begin an episode, and return the caller's seat."""
    if shuffle:
        key = episode_key(PLAY_STREAM, place.seed, place.number, place.episode)
        begin_episode(rules, table, key, NOBODY)
    place.episode += 1
    place.paid = 0
    drawn = below(derive(table.key, SEAT_DRAW), rules.players)
    return drawn if place.fixed_seat == NOBODY else place.fixed_seat
