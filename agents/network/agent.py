"""A network as a player."""

import copy
from typing import Self

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.threads import Scratch, spread
from fantan_env.core.state import new_tables, pack
from fantan_env.game.keys import child_keys
from fantan_env.notation import ACTIONS
from fantan_env.observation.encoding import impossible_position
from fantan_env.observation.layout import layout_of
from fantan_env.rules import Rules

from ..agent import Player, one_hot
from .forward import Net, choose_rows, new_net, stacked_weights
from .model import Model

_NO_LOGITS = np.empty((0, ACTIONS))


class SoftmaxAgent(Player):
    """A network, however it is run. It plays its likeliest action, or `samples` from its softmax.

    A network trained without voluntary passes never chooses to pass.
    """

    def __init__(self, rules: Rules, *, sample: bool) -> None:
        super().__init__(rules)
        self.samples = sample

    def logits(self, observations: Array, masks: Array) -> Array:
        """As [row, 53], with minus infinity for each action that it never takes."""
        raise NotImplementedError

    def softmax(self, observations: Array, masks: Array) -> Array:
        logits = self.logits(observations, masks)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def sampling(self, sample: bool) -> Self:
        """Its twin that samples, or does not."""
        twin = copy.copy(self)
        twin.samples = sample
        return twin

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        logits = self.logits(observations, masks)
        if self.samples:  # The highest logit, with Gumbel noise added, is a draw from the softmax.
            bits = child_keys(keys[:, None], np.arange(ACTIONS)) >> 11
            logits -= np.log(-np.log((bits + 0.5) / 2**52))
        return logits.argmax(1)

    def chances(self, observations: Array, masks: Array) -> Array:
        if self.samples:
            return self.softmax(observations, masks)
        return one_hot(self._decide(observations, masks, np.zeros(len(masks), np.int64)))


class NetworkAgent(SoftmaxAgent):
    """A built-in network, run in compiled code."""

    thread_safe = True

    def __init__(self, rules: Rules, model: Model, *, sample: bool = False) -> None:
        super().__init__(rules, sample=sample or model.samples)
        self.model = model
        self._weights = stacked_weights(model)
        self._scratch = Scratch(_room_to_run, model, self._weights)

    def new_net(self) -> Net:
        return new_net(self.model, self._weights)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self._run(observations, masks, keys, _NO_LOGITS)

    def logits(self, observations: Array, masks: Array) -> Array:
        logits = np.full((len(masks), ACTIONS), -np.inf)
        self._run(observations, masks, np.zeros(len(masks), np.int64), logits)
        return logits

    def _run(self, observations: Array, masks: Array, keys: Array, logits: Array) -> Array:
        """The action for each row. If `logits` has rows, it is filled and nothing is drawn."""
        actions, sample = np.empty(len(masks), np.int64), self.samples and not len(logits)
        asked = *layout_of(self.rules).packed, sample, observations, masks, keys, actions, logits
        spread(self._run_rows, len(masks), asked, grain=128)
        return actions

    def _run_rows(self, start: int, stop: int, asked: tuple[object, ...]) -> None:
        if not choose_rows(start, stop, *self._scratch.room, *asked):
            raise impossible_position()


def _room_to_run(model: Model, weights: Array) -> tuple[Array, Net, Array]:
    return pack(model.rules).base, new_net(model, weights), new_tables(1)
