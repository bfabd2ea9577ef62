"""`BatchEnv`'s compiled step."""

from ..arrays import Array
from ..core.bits import count, lowest
from ..core.chance import Stream, any_of, derive, episode_key
from ..core.deal import legal_actions, take_turn
from ..core.episode import begin_episode, forfeit, next_deal, returns, settle
from ..core.jit import apart, compiled
from ..core.state import NOBODY, Packed, Table
from ..notation import PASS
from ..observation.encoding import observe
from .orders import FORFEIT, WAIT

_PLAY = int(Stream.PLAY)


@compiled
def step_tables(
    start: int,
    stop: int,
    rules: Array,
    at: Array,
    tables: Array,
    seed: int,
    episodes: Array,
    legal: Array,
    skip_forced: bool,
    orders: Array,
    observations: Array,
    masks: Array,
    seats: Array,
    rewards: Array,
    done: Array,
    deal_done: Array,
) -> None:
    for row in range(start, stop):
        table, order = tables[row], orders[row]
        if order >= 0:
            take_turn(rules[0], table, order)
        if skip_forced and order != FORFEIT:
            _skip_forced(rules[0], table, order != WAIT)
        if table.winner != NOBODY or order == FORFEIT:
            key = episode_key(_PLAY, seed, row, episodes[row])
            deal_done[row], done[row] = True, _pay_and_deal(rules[0], table, key, rewards[row])
            episodes[row] += done[row]
            if skip_forced:
                _skip_forced(rules[0], table, False)
        seats[row] = table.seat
        legal[row] = observe(rules[0], at[0], table, table.seat, observations[row], masks[row])


@apart
def _skip_forced(rules: Packed, table: Table, may_end: bool) -> None:
    while table.winner == NOBODY:
        legal = legal_actions(rules, table)
        ends = lowest(legal) != PASS and table.hand_sizes[table.seat] == 1
        if count(legal) > 1 or (ends and not may_end):
            return
        take_turn(rules, table, lowest(legal))


@apart
def _pay_and_deal(rules: Packed, table: Table, next_key: int, rewards: Array) -> bool:
    """After a deal's last card, or a forfeit. Returns whether the episode has ended."""
    for seat in range(rules.players):
        rewards[seat] = returns(rules, table, seat)  # exact: before the end these are whole numbers
    if table.winner == NOBODY:
        forfeit(table)
    else:
        settle(rules, table)
    for seat in range(rules.players):
        rewards[seat] = returns(rules, table, seat) - rewards[seat]
    if not table.over:
        next_deal(rules, table)
        return False
    begin_episode(rules, table, next_key, NOBODY)
    return True


@compiled
def sample(legal: Array, key: int, number: int, actions: Array) -> None:
    key = derive(key, number)
    for row in range(len(legal)):
        actions[row] = any_of(derive(key, row), legal[row])
