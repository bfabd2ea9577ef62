"""The baseline bots. None passes by choice, and ties go to the lowest action."""

import numpy as np

from fantan_env.core.bits import Cards, count, has, lowest, without_lowest
from fantan_env.core.chance import any_of
from fantan_env.core.jit import compiled
from fantan_env.core.state import Array, Packed, pack
from fantan_env.notation import PASS, ROW
from fantan_env.observation.layout import Offsets, layout_of
from fantan_env.observation.planes import read_cards
from fantan_env.rules import Rules
from fantan_env.threads import spread

from .agent import Agent
from .arms import arm_cards, beyond, needed_and_freed

BOTS = ("random", "greedy", "heuristic")
RANDOM, GREEDY, HEURISTIC = range(len(BOTS))


class Bot(Agent):
    def __init__(self, rules: Rules, style: str) -> None:
        super().__init__(rules)
        self._style = BOTS.index(style)

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        game = pack(self.rules), layout_of(self.rules).offsets
        spread(_choose, len(masks), *game, self._style, observations, masks, keys, actions)
        return actions


@compiled
def _worth(rules: Packed, style: int, hand: Cards, card: int) -> int:
    """How much a bot likes a card, looking along its arm, or along both for a seven."""
    worth, suit = 0, card // ROW
    for arm in (2 * suit, 2 * suit + 1):
        if has(arm_cards(rules, arm), card):
            further = beyond(arm_cards(rules, arm), arm, card)
            needed, freed = needed_and_freed(further, arm, hand)
            worth += count(further & hand) if style == GREEDY else 2 * needed - freed
    return worth


@compiled
def _favourite(rules: Packed, style: int, hand: Cards, playable: Cards) -> int:
    best, best_worth = PASS, 0
    while playable:
        card = lowest(playable)
        worth = _worth(rules, style, hand, card)
        if best == PASS or worth > best_worth:
            best, best_worth = card, worth
        playable = without_lowest(playable)
    return best


@compiled
def _choose(
    start: int,
    stop: int,
    rules: Packed,
    at: Offsets,
    style: int,
    observations: Array,
    masks: Array,
    keys: Array,
    actions: Array,
) -> None:
    for row in range(start, stop):
        playable = read_cards(masks[row], 0)
        if style == RANDOM and playable:
            actions[row] = any_of(keys[row], playable)
        else:
            actions[row] = _favourite(
                rules, style, read_cards(observations[row], at.hand), playable
            )
