"""The baseline bots' moves. They are here so that a table can make them without leaving its kernel.

None passes by choice, and ties go to the lowest action.
"""

from ..compile.jit import inlined
from ..notation import PASS, ROW
from .arms import arm_cards, beyond, needed_and_freed
from .bits import Cards, count, has, lowest, without_lowest
from .chance import Key, any_of
from .state import PASS_BIT, Packed

BOTS = ("random", "greedy", "heuristic")
RANDOM, GREEDY, HEURISTIC = range(len(BOTS))


@inlined
def bot_move(rules: Packed, style: int, hand: Cards, legal: Cards, key: Key) -> int:
    playable = legal & ~PASS_BIT
    if style == RANDOM and playable:
        return any_of(key, playable)
    best, best_worth = PASS, -4 * ROW
    while playable:
        card = lowest(playable)
        worth = _worth(rules, style, hand, card)
        if worth > best_worth:
            best, best_worth = card, worth
        playable = without_lowest(playable)
    return best


@inlined
def _worth(rules: Packed, style: int, hand: Cards, card: int) -> int:
    """How much a bot likes a card, looking along its arm, or along both for a seven."""
    worth, suit = 0, card // ROW
    for side in range(2):
        arm = 2 * suit + side
        further = beyond(arm_cards(rules, arm), arm, card)
        needed, freed = needed_and_freed(further, arm, hand)
        along = count(further & hand) if style == GREEDY else 2 * needed - freed
        worth += along * has(arm_cards(rules, arm), card)
    return worth
