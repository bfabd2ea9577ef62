"""What `Game` and `Games` ask of the core. Every argument has been checked."""

import functools
from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..compile.jit import compiled, for_arguments_like, inlined
from ..core.bits import Cards, has
from ..core.chance import PLAY_STREAM, episode_key
from ..core.deal import legal_actions
from ..core.episode import begin_episode, next_deal, play, returns, step
from ..core.state import NOBODY, Packed, Table, new_tables
from ..notation import ACTIONS, PASS
from ..observation.encoding import observe
from ..observation.layout import layout_of
from ..rules import Rules

REFUSED, DEAL_ENDED = -1, -2  # in place of the next seat to move


class _BoundKernels:
    """The two kernels that a single game calls at every turn, bound to its rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.layout = rules, layout_of(rules)
        self.packed = self.layout.packed[0]

    @functools.cached_property
    def play(self) -> Callable[[Array, int], int]:
        kernel = for_arguments_like(_play_one, self.packed, new_tables(1), 0)
        return functools.partial(kernel, self.packed)

    @functools.cached_property
    def observe(self) -> Callable[[Array, int], dict[str, Array]]:
        (rules, at), size, dtype = self.layout.packed, self.layout.size, np.dtype(self.layout.dtype)
        of_masks, empty = np.dtype(np.int8), np.empty
        examples = new_tables(1), 0, empty(size, dtype), empty(ACTIONS, of_masks)
        kernel = for_arguments_like(_observe_one, rules, at, *examples)

        def observe(one_table: Array, seat: int) -> dict[str, Array]:
            seen, mask = empty(size, dtype), empty(ACTIONS, of_masks)
            kernel(rules, at, one_table, seat, seen, mask)
            return {"observation": seen, "action_mask": mask}

        return observe


bound_to = functools.cache(_BoundKernels)


@inlined
def _legal(rules: Packed, table: Table) -> Cards:
    return 0 if table.over or table.winner != NOBODY else legal_actions(rules, table)


@compiled
def begin_one(rules: Array, one_table: Array, seed: int, episode: int, dealer: int) -> None:
    begin_episode(rules[0], one_table[0], episode_key(PLAY_STREAM, seed, 0, episode), dealer)


@compiled
def legal_at_one(rules: Array, one_table: Array) -> Cards:
    return _legal(rules[0], one_table[0])


@compiled
def _play_one(rules: Array, one_table: Array, action: int) -> int:
    if not has(_legal(rules[0], one_table[0]), action):
        return REFUSED
    return DEAL_ENDED if play(rules[0], one_table[0], action) else one_table[0].seat


@compiled
def deal_next(rules: Array, one_table: Array) -> None:
    next_deal(rules[0], one_table[0])


@compiled
def _observe_one(
    rules: Array, at: Array, one_table: Array, seat: int, out: Array, mask: Array
) -> None:
    observe(rules[0], at[0], one_table[0], seat, out, mask)


def returns_at(rules: Rules, tables: Array) -> Array:
    """The rewards so far, as [table, seat]."""
    earned = np.empty((len(tables), rules.players))
    _write_returns(bound_to(rules).packed, tables, earned)
    return earned


@compiled
def _write_returns(rules: Array, tables: Array, out: Array) -> None:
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
