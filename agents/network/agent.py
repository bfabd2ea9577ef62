"""A network as a player."""

import numpy as np

from fantan_env.core.bits import Cards, count, lowest
from fantan_env.core.chance import Key, derive, fraction
from fantan_env.core.jit import compiled
from fantan_env.core.state import NOBODY, PASS_BIT, Array, Packed, Table, new_tables, pack
from fantan_env.observation.encoding import impossible_position, read_mask, recall_turn
from fantan_env.observation.layout import Offsets, layout_of
from fantan_env.rules import Rules
from fantan_env.threads import spread

from ..agent import Agent
from .forward import Net, new_net, score_choices, stacked_weights
from .model import Model


class NetworkAgent(Agent):
    """Plays its likeliest action, or samples one.

    A network trained without voluntary passes never chooses to pass.
    """

    def __init__(self, rules: Rules, model: Model, *, sample: bool = False) -> None:
        super().__init__(rules)
        self.model = model
        self._weights = stacked_weights(model)
        self._sample = sample

    def new_net(self) -> Net:
        return new_net(self.model, self._weights)

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        game = pack(self.rules), layout_of(self.rules).offsets, pack(self.model.rules)

        def choose_rows(start: int, stop: int) -> None:
            rows = (array[start:stop] for array in (observations, masks, keys, actions))
            _choose(*game, self.new_net(), self._sample, new_tables(1)[0], *rows)

        spread(choose_rows, len(masks), grain=128)
        if (actions == NOBODY).any():
            raise impossible_position()
        return actions


@compiled
def known_moves(trained: Packed, legal: Cards) -> Cards:
    """The legal actions that a network trained under these rules has learned to choose among."""
    return legal if trained.voluntary_pass or legal == PASS_BIT else legal & ~PASS_BIT


@compiled
def network_move(
    trained: Packed, net: Net, table: Table, legal: Cards, sample: bool, key: Key
) -> int:
    if count(legal) == 1:
        return lowest(legal)
    score_choices(trained, net, table, legal)
    if sample:  # The highest logit, with Gumbel noise added, is a draw from the softmax.
        for choice in range(len(net.logits)):
            net.logits[choice] -= np.log(-np.log(fraction(derive(key, choice))))
    return net.choices[likeliest(net)]


@compiled
def likeliest(net: Net) -> int:
    """The legal choice with the highest logit."""
    best = NOBODY
    for choice in range(len(net.choices)):
        if net.choices[choice] != NOBODY and (
            best == NOBODY or net.logits[choice] > net.logits[best]
        ):
            best = choice
    return best


@compiled
def _choose(
    rules: Packed,
    at: Offsets,
    trained: Packed,
    net: Net,
    sample: bool,
    table: Table,
    observations: Array,
    masks: Array,
    keys: Array,
    actions: Array,
) -> None:
    for row in range(len(masks)):
        legal = known_moves(trained, read_mask(masks[row]))
        if count(legal) == 1 or recall_turn(rules, at, observations[row], legal, table):
            actions[row] = network_move(trained, net, table, legal, sample, keys[row])
        else:
            actions[row] = NOBODY
