"""The Gymnasium spaces, and the full state that `state()` returns."""

from typing import Any, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from ..arrays import Array
from ..errors import FanTanError
from ..game.games import Games
from ..notation import ACTIONS, CARDS
from ..observation.layout import layout_of
from ..rules import CHOICE_GYM_ID, GYM_ID, Rules

Space = TypeVar("Space")

LABEL = "fantan"  # the attribute of an observation space that says whose it is


def action_space() -> Discrete:
    return Discrete(ACTIONS)


def mask_space() -> Box:
    return Box(0, 1, (ACTIONS,), np.int8)


def observation_space(rules: Rules) -> Box:
    layout = layout_of(rules)
    return labelled(Box(np.zeros_like(layout.high), layout.high, dtype=layout.dtype), GYM_ID, rules)


def labelled(space: Space, env_id: str, rules: Rules) -> Space:
    """Libraries give a network only the spaces, and save them with it, so these say whose they are.

    The label is plain data, which a saved model can hold without this package.
    """
    vars(space)[LABEL] = {"id": env_id, "rules": rules.keywords()}
    return space


def rules_of_label(label: Any) -> Rules | None:
    """The rules that a space's label gives. A wrapper that makes a new space leaves it none."""
    if label is None:
        return None
    if label["id"] not in (GYM_ID, CHOICE_GYM_ID):
        raise FanTanError(f"this release has no {label['id']}; upgrade fantan-env")
    return Rules(**label["rules"])


def rules_of(space: object) -> Rules | None:
    return rules_of_label(getattr(space, LABEL, None))


def state_space(rules: Rules) -> Box:
    layout = layout_of(rules)
    high = np.concatenate([np.ones(rules.players * CARDS, layout.dtype), layout.high])
    return Box(np.zeros_like(high), high, dtype=layout.dtype)


def full_states(games: Games) -> Array:
    """For each game, every seat's hand and then seat 0's observation."""
    return np.hstack([games.hands().reshape(len(games), -1), games.observe(0)[0]])
