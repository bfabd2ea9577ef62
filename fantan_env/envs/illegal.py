"""What an environment does about an illegal move."""

import warnings

from ..arrays import Array
from ..errors import IllegalMoveError, one_of
from ..game import checks
from ..rules import Rules
from .orders import FORFEIT, all_legal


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


def orders_for(
    rules: Rules, tables: Array, rows: Array, legal: Array, actions: object, on_illegal: str
) -> Array:
    """A caller's action for each of `rows`, with FORFEIT for any that its bitboard forbids."""
    orders = checks.integer_actions(actions, legal.shape)
    if not all_legal(legal, orders):
        checks.checked_actions(orders, legal.shape)
        illegal = legal >> orders & 1 == 0
        row, action = rows[illegal][0], int(orders[illegal][0])
        where = f"table {row}: " if len(tables) > 1 else ""
        error = checks.illegal_move(rules, tables[row], action)
        raise_or_warn(IllegalMoveError(f"{where}{error}"), on_illegal)
        orders[illegal] = FORFEIT
    return orders
