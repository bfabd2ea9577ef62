"""A network as a player."""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.core.bits import Cards, count, lowest
from fantan_env.core.chance import Key, derive, fraction
from fantan_env.core.jit import compiled, inlined
from fantan_env.core.state import NOBODY, PASS_BIT, Packed, Table, new_tables, pack
from fantan_env.notation import ACTIONS
from fantan_env.observation.encoding import impossible_position, read_mask, recall_turn
from fantan_env.observation.layout import Offsets, layout_of
from fantan_env.rules import Rules
from fantan_env.threads import spread

from ..agent import Agent, one_hot
from .forward import Net, new_net, score_choices, stacked_weights
from .model import Model


class NetworkAgent(Agent):
    """Plays its likeliest action, or samples one if told to or if trained to.

    A network trained without voluntary passes never chooses to pass.
    """

    def __init__(self, rules: Rules, model: Model, *, sample: bool = False) -> None:
        super().__init__(rules)
        self.model = model
        self._weights = stacked_weights(model)
        self._sample = sample or model.samples

    def new_net(self) -> Net:
        return new_net(self.model, self._weights)

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self._run(observations, masks, keys, np.empty((len(masks), 0)))

    def chances(self, observations: Array, masks: Array) -> Array:
        logits = np.full((len(masks), ACTIONS), -np.inf)
        actions = self._run(observations, masks, np.zeros(len(masks), np.int64), logits)
        if not self._sample:
            return one_hot(actions)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _run(self, observations: Array, masks: Array, keys: Array, logits: Array) -> Array:
        """The action for each row. If `logits` has columns, it is filled and nothing is drawn."""
        actions, sample = np.empty(len(masks), np.int64), self._sample and not logits.size
        game = pack(self.rules), layout_of(self.rules).offsets, pack(self.model.rules)

        def choose_rows(start: int, stop: int) -> None:
            rows = (array[start:stop] for array in (observations, masks, keys, actions, logits))
            _choose(*game, self.new_net(), sample, new_tables(1)[0], *rows)

        spread(choose_rows, len(masks), grain=128)
        if (actions == NOBODY).any():
            raise impossible_position()
        return actions


@inlined
def known_moves(trained: Packed, legal: Cards) -> Cards:
    """The legal actions that a network trained under these rules has learned to choose among."""
    return legal if trained.voluntary_pass or legal == PASS_BIT else legal & ~PASS_BIT


@inlined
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


@inlined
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
    logits: Array,
) -> None:
    for row in range(len(masks)):
        legal, actions[row] = known_moves(trained, read_mask(masks[row])), NOBODY
        if count(legal) == 1 or recall_turn(rules, at, observations[row], legal, table):
            actions[row] = network_move(trained, net, table, legal, sample, keys[row])
            if logits.shape[1]:
                logits[row, actions[row]] = 0
                for choice in range(len(net.choices) if count(legal) > 1 else 0):
                    if net.choices[choice] != NOBODY:
                        logits[row, net.choices[choice]] = net.logits[choice]
