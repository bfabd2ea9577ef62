"""`adaptive`: learn how each opponent chooses, and search against what has been learned."""

import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file

from fantan_env import Game, Games
from fantan_env.arrays import Array
from fantan_env.game.keys import child_key, child_keys

from ..agent import Agent, trusted
from ..inference.odds import quick_values
from ..inference.proposals import propose
from ..inference.styles import Evidence, Prior, Reading, fitted, odds_for
from ..network.agent import SoftmaxAgent

PRIOR = Path(__file__).with_name("adaptive-v1.safetensors")

_OWN_CHOICES = 4000  # about so many of the network's are fitted, to stand in for it in rollouts
_CHAINS, _WORLDS, _ROUNDS = 2, 128, 4  # a round has so many chains, of so many worlds each
_WIDEST_GAP = 12.0
_DOUBT, _TRUST = 0.02, 0.01


@trusted
class Adaptive(Agent):
    """Plays a network's move, unless rollouts among its models of the opponents find better."""

    slow = learns = thread_safe = True

    def __init__(self, network: SoftmaxAgent, prior: Prior | None = None) -> None:
        super().__init__(network.rules)
        self._network, prior = network, prior or Prior(**load_file(PRIOR))
        self._readings = [Reading(prior) for _ in range(self.rules.players - 1)]
        if not self.rules.voluntary_pass:
            self._own_style = _style_of(network, prior)
            self._take_readings()

    def deal_over(self, deal: Game) -> None:
        if self.rules.voluntary_pass:
            return
        choices = Games.of([deal]).choices()
        for seat, reading in enumerate(self._readings, 1):
            if (its := choices.seat == seat).any():
                reading.update(Evidence.of(self.rules, choices, its))
        self._take_readings()

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        logits = self._network.logits(observations, masks)
        actions, gaps = logits.argmax(axis=1), logits.max(axis=1, keepdims=True) - logits
        searched = ((gaps < _WIDEST_GAP).sum(axis=1) > 1) & (not self.rules.voluntary_pass)
        for row in np.flatnonzero(searched):
            actions[row] = self._best_move(observations[row], gaps[row], int(keys[row]))
        return actions

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        twin._readings = [
            copy.deepcopy(one, {id(one._prior): one._prior}) for one in self._readings
        ]
        return twin

    def _take_readings(self) -> None:
        styles, epsilons = zip(*((one.style, one.epsilon) for one in self._readings), strict=True)
        self._odds = odds_for(self.rules, (self._own_style, *styles), (0.0, *epsilons))

    def _best_move(self, observation: Array, gaps: Array, key: int) -> int:
        moves = gaps.argsort(kind="stable")[: np.count_nonzero(gaps < _WIDEST_GAP)]
        chains = _CHAINS * _ROUNDS
        starts = Games.from_observation(observation, self.rules, worlds=chains, seed=key)
        hands, _ = propose(starts, child_keys(key, np.arange(chains)), _WORLDS, self._odds)
        hands = hands.reshape(-1, self.rules.players)
        values = quick_values(starts, hands, moves, self._odds, child_key(key, -1))
        gains = values - values[:, :1]
        needed = (_DOUBT + _TRUST * gaps[moves]) * np.sqrt((gains**2).mean(axis=0))
        return moves[(gains.mean(axis=0) - needed).argmax()]


def _style_of(network: SoftmaxAgent, prior: Prior) -> Array:
    games = Games(2 * _OWN_CHOICES // network.rules.deck_size, seed=0, rules=network.rules)
    games.play_out(network)
    return fitted(Evidence.of(network.rules, games.choices()), prior, prior.mean, 0.003, steps=12)
