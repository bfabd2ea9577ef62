"""An arm is one side of a row: the cards that lead outward from a seven.

Arm `2 * suit` runs up and arm `2 * suit + 1` runs down. Each has at most one open card.
"""

from fantan_env.core.bits import Cards, count
from fantan_env.core.jit import compiled
from fantan_env.core.state import Packed
from fantan_env.notation import ROW


@compiled
def arm_cards(rules: Packed, arm: int) -> Cards:
    """The cards of an arm, its seven included."""
    row = (1 << ROW) - 1 << ROW * (arm >> 1)
    return row & (rules.sevens | (rules.lower if arm & 1 else rules.upper))


@compiled
def beyond(cards: Cards, arm: int, card: int) -> Cards:
    """Those of an arm's cards that lie further out than this one."""
    return cards & (1 << card) - 1 if arm & 1 else cards & -(2 << card)


@compiled
def needed_and_freed(cards: Cards, arm: int, hand: Cards) -> tuple[int, int]:
    """Count the other players' cards, inward and outward of the hand's outermost one."""
    mine = cards & hand
    if not mine:
        return 0, count(cards)
    if arm & 1:
        outward = (mine & -mine) - 1
    else:
        for shift in (1, 2, 4, 8):
            mine |= mine >> shift
        outward = ~mine
    return count(cards & ~hand & ~outward), count(cards & outward)
