"""The Gymnasium spaces, and the full state that `state()` returns."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from ..arrays import Array
from ..game.games import Games
from ..notation import ACTIONS, CARDS
from ..observation.layout import layout_of
from ..rules import Rules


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


def full_states(games: Games) -> Array:
    """For each game, every seat's hand and then seat 0's observation."""
    return np.hstack([games.hands().reshape(len(games), -1), games.observe(0)[0]])
