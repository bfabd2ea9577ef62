"""A function of the choice view, as a policy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fantan_env import Choices, FanTanError, Rules
from fantan_env.arrays import Array

from ..agent import one_hot

choices_under = functools.cache(Choices)


class ChoicePolicy:
    """Makes a policy of a function from rows of the choice view to a pick for each.

    Like a learner in `FanTanChoice-v0`, the function is asked only where there is a choice. It is
    asked about many games at once, so it must keep no notes. Analysis and luck-free figures need
    `probabilities` too: a function from the same rows to the chance of each pick.
    """

    def __init__(
        self, pick: Callable[[Array], Any], probabilities: Callable[[Array], Any] | None = None
    ) -> None:
        for given in (pick, *([] if probabilities is None else [probabilities])):
            if not callable(given):
                raise FanTanError(
                    f"ChoicePolicy takes a function of rows of the view, not {given!r:.60}"
                )
        self._pick = pick
        self.probabilities = probabilities and functools.partial(chances_by_action, probabilities)

    def act_batch(self, observations: Array, masks: Array, rules: Rules | None = None) -> Array:
        """An action for each row. `load` supplies the rules."""
        choices, actions = choices_under(rules), np.argmax(masks, axis=1)
        if len(rows := _with_a_choice(masks)):
            seen = np.asarray(observations)[rows]
            actions[rows] = choices.actions(seen, self._pick(choices.observe(seen)))
        return actions


def chances_by_action(
    by_pick: Callable[[Array], Any], observations: Array, masks: Array, rules: Rules | None = None
) -> Array:
    """From the chance of each pick to that of each action, which several picks may share."""
    choices, chances = choices_under(rules), one_hot(np.argmax(masks, axis=1))
    if len(rows := _with_a_choice(masks)):
        seen = np.asarray(observations)[rows]
        chances[rows] = 0
        np.add.at(chances, (rows[:, None], choices.moves(seen)), by_pick(choices.observe(seen)))
    return chances


def _with_a_choice(masks: Array) -> Array:
    return np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
