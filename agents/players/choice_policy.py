"""A function of the choice view, as a policy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fantan_env import Choices, FanTanError, Rules
from fantan_env.arrays import Array

choices_under = functools.cache(Choices)


class ChoicePolicy:
    """Makes a policy of a function from rows of the choice view to a pick for each.

    Like a learner in `FanTanChoice-v0`, the function is asked only where there is a choice. It is
    asked about many games at once, so it must keep no notes.
    """

    def __init__(self, pick: Callable[[Array], Any]) -> None:
        if not callable(pick):
            raise FanTanError(
                f"ChoicePolicy takes a function of rows of the view, not {pick!r:.60}"
            )
        self._pick = pick

    def act_batch(self, observations: Array, masks: Array, rules: Rules | None = None) -> Array:
        """An action for each row. `load` supplies the rules."""
        choices, actions = choices_under(rules), np.argmax(masks, axis=1)
        if len(rows := np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)):
            seen = np.asarray(observations)[rows]
            actions[rows] = choices.actions(seen, self._pick(choices.observe(seen)))
        return actions
