"""The choice view, in which a learner is asked only for real choices, and every action is legal."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from ..arrays import Array
from ..compile.threads import spread
from ..errors import FanTanError
from ..game import checks
from ..observation import choice_view
from ..observation.layout import Observation, layout_of
from ..rules import CHOICE_GYM_ID, GYM_ID, Rules, resolve_rules
from . import spaces
from .single_agent import SingleAgentTables, TimeStep


@checks.fixed_when_made("rules", "names", "highest_pick", "observation_space", "action_space")
class Choices:
    """Turns observations into the choice view, and picks into actions.

    A **pick** is an action of the view. Each method takes one observation, or rows of them.
    """

    rules: Rules
    observation_space: Box  # of one row of the view
    action_space: Discrete  # of a pick
    names: tuple[str, ...]  # of the numbers in a row
    highest_pick: int

    def __init__(self, rules: Rules | None = None, **rule_keywords: Any) -> None:
        self.rules = resolve_rules(rules, rule_keywords)
        self._layout, bounds = layout_of(self.rules), choice_view.bounds_under(self.rules)
        self.names, (low, high) = tuple(bounds), np.array([*bounds.values()], np.float32).T
        self.observation_space = spaces.labelled(Box(low, high), CHOICE_GYM_ID, self.rules)
        self.highest_pick = choice_view.slots_under(self.rules) + self.rules.voluntary_pass - 1
        self.action_space = Discrete(self.highest_pick + 1)

    def observe(self, observations: Observation) -> Array:
        """The view of each observation, as float32."""
        return self._checked_read(observations)[0]

    def moves(self, observations: Observation) -> Array:
        """The action that each pick would be, as [..., pick]. A seat not to move has the pass."""
        return self._checked_read(observations)[1].astype(np.int64)

    def actions(self, observations: Observation, picks: Any) -> Array:
        """The action, from 0 to 52, that each observation's pick is."""
        moves = self.moves(observations)
        picks = checks.checked_actions(picks, moves.shape[:-1], self.highest_pick)
        return np.take_along_axis(moves, picks[..., None], -1)[..., 0][()]

    def _checked_read(self, observations: Observation) -> tuple[Array, Array]:
        many = self._layout.array_in(observations).ndim > 1
        seen = self._layout.checked(observations, rows=many)
        views, moves = views_and_moves(self, seen.reshape(-1, self._layout.size))
        return (views, moves) if many else (views[0], moves[0])

    def __repr__(self) -> str:
        return f"Choices({self.rules})"


def views_and_moves(choices: Choices, observations: Array) -> tuple[Array, Array]:
    """Both at once, for rows that have been checked."""
    rows = len(observations)
    views = np.empty((rows, len(choices.names)), np.float32)
    moves = np.empty((rows, choices.highest_pick + 1), np.int8)
    settings = *choices._layout.packed, choices.rules.scoring == "pips"
    spread(choice_view.write_views, rows, *settings, observations, views, moves)
    return views, moves


class ChoiceTables(SingleAgentTables):
    """Tables that show the caller the choice view, and take its picks."""

    def __init__(self, size: int, /, **keywords: Any) -> None:
        super().__init__(size, **keywords)
        if not self.skip_forced:
            raise FanTanError(f"the choice view has no forced turns; for those, use {GYM_ID}")
        self._choices = choices = Choices(self.rules)
        self.observation_space, self.action_space = choices.observation_space, choices.action_space
        self.highest_action = choices.highest_pick

    def advance(self, codes: Array) -> TimeStep:
        seen = super().advance(codes)
        views, self._moves = views_and_moves(self._choices, seen.observations)
        return TimeStep(views, *seen[1:])

    def step_alone(self, action: int) -> TimeStep:
        if not self._legal.item():
            self.require_reset()
        return self.advance(np.array([self._moves.item(action)]))

    def _codes_for(self, actions: object, rows: Array, legal: Array) -> Array:
        picks = checks.checked_actions(actions, rows.shape, self.highest_action)
        return super()._codes_for(self._moves[rows, picks], rows, legal)

    def action_masks(self) -> Array:
        return np.ones((self.size, self.highest_action + 1), bool)
