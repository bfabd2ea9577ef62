"""Putting cards on tables: shuffled, given by the caller, or redrawn to fit what a seat knows."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Array
from ..compile.jit import compiled
from ..compile.threads import spread
from ..core.deal import begin_deal, left_of
from ..core.episode import begin_episode
from ..core.state import NOBODY, pack, repeated
from ..errors import FanTanError, MalformedError
from ..observation.encoding import impossible_position
from ..observation.layout import Observation, layout_of
from ..observation.reading import observed, recalled
from ..rules import Rules
from .checks import GivenDeal
from .keys import world_keys
from .rewind import redrawn


def deal(rules: Rules, tables: Array, rows: Array, keys: Array, given: GivenDeal) -> None:
    """Begin an episode at each of these tables."""
    spread(_deal, len(rows), pack(rules).base, tables, rows, keys, given.dealer)
    if given.hands:
        give_hands(rules, tables, rows, np.array(given.hands))


def deal_each(
    rules: Rules, tables: Array, rows: Array, keys: Array, deals: Sequence[GivenDeal]
) -> None:
    """`deal` with one given deal for all of these tables, or one for each."""
    if len(deals) == 1:
        return deal(rules, tables, rows, keys, deals[0])
    for index, given in enumerate(deals):
        deal(rules, tables, rows[index : index + 1], keys[index : index + 1], given)
    return None


def give_hands(rules: Rules, tables: Array, rows: Array, hands: Array) -> None:
    """Start these tables' deals again, with checked hands in place of their own."""
    tables["hands"][rows, : rules.players] = hands
    _begin(pack(rules).base, tables, rows)


def worlds_for(rules: Rules, one_table: Array, viewer: int, worlds: int, seed: int) -> Array:
    """Tables that a seat cannot tell from this one, drawn uniformly."""
    copies = repeated(one_table, worlds)
    viewers, every_card = np.full(worlds, viewer), np.full(worlds, -1)
    return redrawn(rules, copies, viewers, every_card, world_keys(seed, worlds))


def worlds_seen(rules: Rules, observation: Observation, worlds: int, seed: int) -> Array:
    """`worlds_for` the viewer of an observation, who becomes seat 0."""
    layout = layout_of(rules)
    seen = layout.checked(observation, rows=False)
    if not seen[layout.slices["to_move"]].any():
        raise FanTanError(
            "nobody is to move in this observation, so there is no game to go on with"
        )
    known = recalled(rules, seen[None])
    table = known[0]
    goes_on = table.winner == NOBODY and table.scores.max() < (rules.series_to or 1)
    leads = rules.opening_card or table.leader == left_of(pack(rules), table.dealer)
    if not goes_on or not leads:
        raise impossible_position()
    (again,), (mask,) = observed(rules, known, np.zeros(1, np.int64))
    for field, span in layout.slices.items():
        if (again[span] != seen[span]).any():
            raise MalformedError(f"no deal under {rules} could lead to this observation's {field}")
    given = observation.get("action_mask", mask) if isinstance(observation, Mapping) else mask
    if np.shape(given) != mask.shape or (np.asarray(given, bool) > mask).any():
        raise MalformedError(f"the mask allows a move that is not legal under {rules}")
    return worlds_for(rules, known, 0, worlds, seed)


@compiled
def _deal(
    start: int, stop: int, rules: Array, tables: Array, rows: Array, keys: Array, dealer: int
) -> None:
    for index in range(start, stop):
        begin_episode(rules[0], tables[rows[index]], keys[index], dealer)


@compiled
def _begin(rules: Array, tables: Array, rows: Array) -> None:
    for index in range(len(rows)):
        begin_deal(rules[0], tables[rows[index]])
