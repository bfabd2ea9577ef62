"""`BatchEnv`'s compiled step."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

from ..arrays import Array
from ..compile.jit import apart, compiled, inlined
from ..core.bits import count, lowest
from ..core.chance import PLAY_STREAM, any_of, derive, episode_key
from ..core.deal import legal_actions, take_turn
from ..core.episode import begin_episode, forfeit, next_deal, returns, settle
from ..core.prefetch import prefetch
from ..core.state import NOBODY, Packed, Table
from ..notation import PASS
from ..observation.encoding import observe
from ..observation.layout import Offsets, layout_of
from ..rules import Rules
from .action_codes import FORFEIT, WAIT


@compiled
def step_tables(start: int, stop: int, rules: Array, at: Array, *rest: Any) -> None:
    _step(start, stop, rules[0], at[0], *rest)


@functools.cache
def step_tables_under(rules: Rules) -> Callable[..., None]:
    """`step_tables` with these rules as constants, which a large batch repays compiling.

    It makes 4,096 tables 20% faster, by `benchmarks/savings.py`.
    """
    known_rules, known_offsets = layout_of(rules).packed

    def kernel(start: int, stop: int, rules: Array, at: Array, *rest: Any) -> None:
        _step(start, stop, known_rules[0], known_offsets[0], *rest)

    # The name tells this kernel from those for other rules, in the cache and to the linker.
    kernel.__qualname__ = f"step_tables_{hashlib.sha256(repr(rules).encode()).hexdigest()}"
    return compiled(kernel)


@inlined
def _step(
    start: int,
    stop: int,
    rules: Packed,
    at: Offsets,
    tables: Array,
    seed: int,
    episodes: Array,
    legal: Array,
    skip_forced: bool,
    codes: Array,
    observations: Array,
    masks: Array,
    seats: Array,
    rewards: Array,
    done: Array,
    deal_done: Array,
) -> None:
    for row in range(max(start, 0), stop):  # so that no index is tested for counting from the end
        prefetch(tables, observations, row)
        table, code = tables[row], codes[row]
        if code >= 0:
            take_turn(rules, table, code)
        if skip_forced and code != FORFEIT:
            _skip_forced(rules, table, code != WAIT)
        if table.winner != NOBODY or code == FORFEIT:
            key = episode_key(PLAY_STREAM, seed, row, episodes[row])
            deal_done[row], done[row] = True, _pay_and_deal(rules, table, key, rewards[row])
            episodes[row] += done[row]
            if skip_forced:
                _skip_forced(rules, table, False)
        seats[row] = table.seat
        legal[row] = observe(rules, at, table, table.seat, observations[row], masks[row])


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
