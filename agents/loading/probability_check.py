"""Checking that a user's `probabilities` describe the moves that the same policy makes.

Evaluation asks for moves, while exact figures and analysis ask for probabilities. If the two
disagreed, as when `act` takes the likeliest move of a softmax, they would measure two policies.
"""

import math
from collections.abc import Callable

import numpy as np

from fantan_env import Decisions, Games
from fantan_env.arrays import Array
from fantan_env.errors import PolicyError
from fantan_env.game.play_outs import deal_values

from ..agent import Player

_CARDS, _CARDS_IF_SLOW = 4000, 200  # that are dealt for each of two trials
_SURPRISE = math.log(5e9)  # so a policy that is honest fails about once in a billion


def require_one_policy(player: Player, chances: Callable[[Array, Array], Array]) -> None:
    """The player holds every seat of some deals twice, with other random numbers each time."""
    first, second = _choices(player, 0), _choices(player, 1)
    stated, rows = chances(first.observations, first.masks), np.arange(len(first.action))
    taken, squares = stated[rows, first.action], (stated**2).sum(axis=1)
    later = dict(zip(_positions(second), second.action.tolist(), strict=True))
    again = np.array([later.get(position, -1) for position in _positions(first)], np.int64)
    repeats, met = again == first.action, again >= 0
    if (
        not taken.all()
        or _is_far(taken - squares, (stated**3).sum(axis=1) - squares**2)
        or (repeats[met].all() and -np.log(squares[met]).sum() > _SURPRISE)
        or _is_far((repeats - squares)[met], (squares * (1 - squares))[met])
    ):
        raise PolicyError(
            f"{player.name} does not move as its probabilities say, so they describe another "
            "policy. Have it draw its moves from them; or, if it takes the likeliest, give that "
            "move a probability of 1. They must follow from the observation, and not from notes"
        )


def _choices(player: Player, seed: int) -> Decisions:
    rules = player.rules
    deals = (_CARDS_IF_SLOW if player.slow else _CARDS) // rules.deck_size
    games = Games(deals, seed=0, rules=rules)
    deal_values(rules, games._tables, [player] * rules.players, seed=seed)
    return games.choices()


def _positions(choices: Decisions) -> list[tuple[int, bytes]]:
    return list(zip(choices.game.tolist(), map(bytes, choices.observations), strict=True))


def _is_far(errors: Array, variances: Array) -> bool:
    """Whether errors of at most 1, with a mean of 0, could hardly sum so (Bernstein's bound)."""
    allowed = math.sqrt(2 * max(0, variances.sum()) * _SURPRISE) + 2 / 3 * _SURPRISE
    return bool(abs(errors.sum()) > allowed)
