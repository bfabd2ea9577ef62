"""The Gymnasium spaces, and the full state that `state()` returns."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from .core.jit import compiled
from .core.state import Array, Packed, pack
from .notation import ACTIONS, CARDS
from .observation.encoding import observe
from .observation.layout import Offsets, layout_of
from .observation.planes import write_cards
from .rules import Rules


def action_space() -> Discrete:
    return Discrete(ACTIONS)


def mask_space() -> Box:
    return Box(0, 1, (ACTIONS,), np.int8)


def observation_space(rules: Rules) -> Box:
    layout = layout_of(rules)
    return Box(np.zeros_like(layout.high), layout.high, dtype=layout.dtype)


def state_space(rules: Rules) -> Box:
    layout = layout_of(rules)
    high = np.concatenate([np.ones(rules.players * CARDS, layout.dtype), layout.high])
    return Box(np.zeros_like(high), high, dtype=layout.dtype)


def full_states(rules: Rules, tables: Array) -> Array:
    """For each table, every seat's hand and then seat 0's observation."""
    layout = layout_of(rules)
    states = np.empty((len(tables), rules.players * CARDS + layout.size), layout.dtype)
    _write_states(pack(rules), layout.offsets, tables, states, np.empty(ACTIONS, np.int8))
    return states


@compiled
def _write_states(rules: Packed, at: Offsets, tables: Array, states: Array, mask: Array) -> None:
    for row in range(len(tables)):
        for seat in range(rules.players):
            write_cards(states[row], CARDS * seat, tables[row].hands[seat])
        observe(rules, at, tables[row], 0, states[row, CARDS * rules.players :], mask)
