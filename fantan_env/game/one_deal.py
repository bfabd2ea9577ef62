"""Playing out only the deal that is on the table, even in a series."""

import functools
from typing import Any

import numpy as np

from ..arrays import Array
from ..rules import Rules, resolve_rules
from .keys import child_keys
from .seated import SeatedTables, players_for


@functools.cache
def as_one_deal(rules: Rules) -> Rules:
    """The rules of a deal taken by itself. What a deal does towards winning a series is points."""
    if not rules.series_to:
        return rules
    reward = "points" if rules.reward_mode == "win" else rules.reward_mode
    return resolve_rules(rules, {"series_to": None, "reward": reward})


def deal_values(rules: Rules, tables: Array, agent: Any, first: Array | None, seed: int) -> Array:
    """Play these tables' deals out, after any `first` moves, and give each seat's reward."""
    players, numbers = players_for(agent, rules, rules.players)
    seated = _OneDeal(as_one_deal(rules), tables, players, caller_sees_forced_turns=False)
    seated.seen = SeatedTables(rules, tables, players, caller_sees_forced_turns=False)
    seated.seating[:] = numbers
    salts = np.array([players[number - 1].salt for number in numbers]) ^ seed
    seated.seen.salts[:] = seated.salts[:] = child_keys(salts, np.arange(rules.players)) >> 1
    seated.collect_rewards()  # of the earlier deals
    seated.advance(seated.rows, first)
    return seated.collect_rewards()


class _OneDeal(SeatedTables):
    """Tables that stop when their deals end, but whose agents see the series that they are in."""

    seen: SeatedTables

    def observe(self, rows: Array, seats: Array) -> tuple[Array, Array, Array]:
        return self.seen.observe(rows, seats)
