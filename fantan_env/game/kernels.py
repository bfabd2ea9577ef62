"""What `Game` and `Games` ask of the core. Every argument has been checked."""

from ..arrays import Array
from ..core.bits import Cards, has
from ..core.chance import Stream, episode_key
from ..core.deal import legal_actions
from ..core.episode import begin_episode, next_deal, play, returns, step
from ..core.jit import compiled, inlined
from ..core.state import NOBODY, Packed, Table
from ..notation import PASS
from ..observation.encoding import observe

REFUSED, DEAL_ENDED = -1, -2  # in place of the next seat to move
_PLAY = int(Stream.PLAY)


@inlined
def _legal(rules: Packed, table: Table) -> Cards:
    return 0 if table.over or table.winner != NOBODY else legal_actions(rules, table)


@compiled
def begin_one(rules: Array, one_table: Array, seed: int, episode: int, dealer: int) -> None:
    begin_episode(rules[0], one_table[0], episode_key(_PLAY, seed, 0, episode), dealer)


@compiled
def legal_at_one(rules: Array, one_table: Array) -> Cards:
    return _legal(rules[0], one_table[0])


@compiled
def play_one(rules: Array, one_table: Array, action: int) -> int:
    if not has(_legal(rules[0], one_table[0]), action):
        return REFUSED
    return DEAL_ENDED if play(rules[0], one_table[0], action) else one_table[0].seat


@compiled
def deal_next(rules: Array, one_table: Array) -> None:
    next_deal(rules[0], one_table[0])


@compiled
def observe_one(
    rules: Array, at: Array, one_table: Array, seat: int, out: Array, mask: Array
) -> None:
    observe(rules[0], at[0], one_table[0], seat, out, mask)


@compiled
def write_returns(rules: Array, tables: Array, out: Array) -> None:
    for row in range(len(tables)):
        for seat in range(rules[0].players):
            out[row, seat] = returns(rules[0], tables[row], seat)


@compiled
def first_refused(rules: Array, tables: Array, actions: Array) -> int:
    """The first unfinished table at which the action is not legal, or NOBODY."""
    for row in range(len(tables)):
        legal, action = _legal(rules[0], tables[row]), actions[row]
        if legal and not (0 <= action <= PASS and has(legal, action)):
            return row
    return NOBODY


@compiled
def play_each(start: int, stop: int, rules: Array, tables: Array, actions: Array) -> None:
    for row in range(start, stop):
        if not tables[row].over:
            step(rules[0], tables[row], actions[row])
