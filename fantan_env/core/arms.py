"""An arm is one side of a row: the cards that lead outward from a seven.

Arm `2 * suit` runs up and arm `2 * suit + 1` runs down. Each has at most one open card.
"""

from ..compile.jit import inlined
from ..notation import ROW
from .bits import Cards, count, lowest
from .deal import open_cards
from .state import Packed


@inlined
def arm_cards(rules: Packed, arm: int) -> Cards:
    """The cards of an arm, its seven included."""
    row = (1 << ROW) - 1 << ROW * (arm >> 1)
    return row & (rules.sevens | (rules.lower if arm & 1 else rules.upper))


@inlined
def beyond(cards: Cards, arm: int, card: int) -> Cards:
    """Those of an arm's cards that lie further out than this one."""
    return cards & (1 << card) - 1 if arm & 1 else cards & -(2 << card)


@inlined
def needed_and_freed(cards: Cards, arm: int, hand: Cards) -> tuple[int, int]:
    """Count the other players' cards, inward and outward of the hand's outermost one."""
    mine = cards & hand
    if arm & 1:
        outward = (mine & -mine) - 1
    else:
        for shift in (1, 2, 4, 8):
            mine |= mine >> shift
        outward = ~mine
    return count(cards & ~hand & ~outward), count(cards & outward)


@inlined
def card_at(rules: Packed, arm: int, depth: int) -> int:
    """The card that lies `depth` steps out from an arm's seven."""
    seven = lowest(rules.sevens) + ROW * (arm >> 1)
    return seven - depth if arm & 1 else seven + depth


@inlined
def longest_arm(rules: Packed) -> int:
    return max(count(arm_cards(rules, 0)), count(arm_cards(rules, 1)))


@inlined
def free_cards(rules: Packed, layout: Cards, hand: Cards) -> Cards:
    """The cards that a hand can get rid of with no help from the others."""
    reached = layout
    while hand & open_cards(rules, reached):
        reached |= hand & open_cards(rules, reached)
    return reached & hand
