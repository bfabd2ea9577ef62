"""The baseline bots as agents. At a table, the core makes their moves without asking them."""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled
from fantan_env.compile.threads import spread
from fantan_env.core.bots import BOTS, RANDOM, bot_move
from fantan_env.notation import PASS
from fantan_env.observation.encoding import read_mask
from fantan_env.observation.layout import layout_of
from fantan_env.observation.planes import read_cards
from fantan_env.rules import Rules

from ..agent import Player, one_hot


class Bot(Player):
    thread_safe = True

    def __init__(self, rules: Rules, style: str) -> None:
        super().__init__(rules)
        self.bot_style = BOTS.index(style)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions, game = np.empty(len(masks), np.int64), layout_of(self.rules).packed
        spread(_choose, len(masks), *game, self.bot_style, observations, masks, keys, actions)
        return actions

    def chances(self, observations: Array, masks: Array) -> Array:
        if self.bot_style != RANDOM:
            return one_hot(self._decide(observations, masks, np.zeros(len(masks), np.int64)))
        allowed = masks.astype(float)
        allowed[allowed[:, :PASS].any(axis=1), PASS] = 0
        return allowed / allowed.sum(axis=1, keepdims=True)


@compiled
def _choose(
    start: int,
    stop: int,
    rules: Array,
    at: Array,
    style: int,
    observations: Array,
    masks: Array,
    keys: Array,
    actions: Array,
) -> None:
    for row in range(start, stop):
        hand = read_cards(observations[row], at[0].hand)
        actions[row] = bot_move(rules[0], style, hand, read_mask(masks[row]), keys[row])
