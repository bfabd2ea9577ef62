"""What a step's kernel is given for each table: a checked action, or a code in its place."""

import warnings

import numpy as np

from ..arrays import Array
from ..compile.jit import compiled
from ..core.bits import has
from ..errors import IllegalMoveError, one_of
from ..game import checks
from ..notation import ACTIONS, PASS
from ..rules import Rules

WAIT = -1
FORFEIT = -2
COLLECT = -3  # the reward
DEAL = -4
SIT = -5  # down to cards that have already been dealt
LEAVE = -6  # a table that has no game fit to be looked at

# For each action or code, what is left to do once the other seats have answered.
AFTER_THE_PLAYERS = np.array([COLLECT] * ACTIONS + [LEAVE] + [WAIT] * (WAIT - LEAVE))


@compiled
def _all_legal(legal: Array, actions: Array) -> bool:
    fine = 1
    for row in range(len(legal)):
        action = actions[row]
        fine &= (action >= 0) & (action <= PASS) & has(legal[row], action & 63)
    return fine != 0


def checked_on_illegal(on_illegal: object) -> str:
    return one_of("on_illegal", on_illegal, ("forfeit", "raise"))


def raise_or_warn(error: IllegalMoveError, on_illegal: str) -> None:
    if on_illegal == "raise":
        raise error
    # One fixed text, which Python shows once however many moves a learner gets wrong.
    warnings.warn(
        "An illegal move forfeited the episode. Use the action mask, "
        "or on_illegal='raise' to see the move.",
        stacklevel=3,
    )


def codes_for(
    rules: Rules, tables: Array, rows: Array, legal: Array, actions: object, on_illegal: str
) -> Array:
    """A caller's action for each of `rows`, with FORFEIT for any that its bitboard forbids."""
    codes = checks.integer_actions(actions, legal.shape)
    if not _all_legal(legal, codes):
        checks.checked_actions(codes, legal.shape)
        illegal = legal >> codes & 1 == 0
        row, action = rows[illegal][0], int(codes[illegal][0])
        where = f"table {row}: " if len(tables) > 1 else ""
        error = checks.illegal_move(rules, tables[row], action)
        raise_or_warn(IllegalMoveError(f"{where}{error}"), on_illegal)
        codes[illegal] = FORFEIT
    return codes
