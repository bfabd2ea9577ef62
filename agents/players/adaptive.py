"""`adaptive`: learn how each opponent chooses, and search against what has been learned.

A style sees only a card and its holder's other cards in that suit, so it misses habits that depend
on the table or the scores. Like search, it looks no further than the end of the deal.
"""

import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file

from fantan_env import Game, Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.keys import child_key, child_keys

from ..agent import Player
from ..inference.compiled_rollouts import CompiledRollouts
from ..inference.opponent_model import OpponentModel
from ..inference.proposals import propose
from ..inference.style_learning import ChoiceData, Posterior, Prior, check_deal, fitted, odds_for
from ..network.agent import NetworkAgent
from .search import Search

PRIOR = Path(__file__).with_name("adaptive-v1.safetensors")

_OWN_CARDS = 8000  # played by the network, to fit the style that stands in for it
_CHAINS, _WORLDS = 4, 64  # and each chain gives so many worlds
_WIDEST_GAP = 12.0  # a move so many logits behind the network's is not tried
# The mean advantage needed to overrule the network, as a share of its root mean square, and more
# for each unit of logit that the network is sure by.
_DOUBT, _TRUST = 0.01, 0.006
_STAGES, _CLEAR = 4, 1.5  # the test stops once it is decided by so many standard errors
# After so many of the network's own choices in a row, the opponents are taken to be that network.
_STREAK, _MIRROR_WORLDS = 40, 192


class Adaptive(Player):
    """Plays a network's move, unless rollouts among its models of the opponents find better.

    The models have no voluntary pass, so under rules with one it leaves every move to the network.
    """

    slow = learns = thread_safe = True

    def __init__(self, network: NetworkAgent, prior: Prior | None = None) -> None:
        super().__init__(network.rules)
        self._network, prior = network, prior or Prior(**load_file(PRIOR))
        alike = OpponentModel((network,) * (self.rules.players - 1), epsilon=1e-6)
        self._mirror, self._streak = Search(network, _MIRROR_WORLDS, alike), 0
        self._posteriors = [Posterior(prior, prior.mean)] * (self.rules.players - 1)
        if not self.rules.voluntary_pass:
            self._own_style = _style_of(network, prior)
            self._update_odds()

    def deal_over(self, deal: Game) -> None:
        check_deal(self, deal)
        if self.rules.voluntary_pass:
            return
        choices = Games.of([deal]).choices(np.arange(self.rules.players)[None] > 0)
        usual = self._network.decide(choices.observations, choices.masks, choices.turn)
        self._streak = self._streak + len(usual) if (usual == choices.action).all() else 0
        if self._streak < _STREAK:
            self._posteriors = self._posteriors.copy()
            for seat in np.unique(choices.seat):
                evidence = ChoiceData.of(self.rules, choices, choices.seat == seat)
                self._posteriors[seat - 1] = self._posteriors[seat - 1].after(evidence)
            self._update_odds()

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        if self._streak >= _STREAK:
            return self._mirror.decide(observations, masks, keys)
        actions = self._network.decide(observations, masks, keys)
        if not self.rules.voluntary_pass:
            for row, logits in enumerate(self._network.logits(observations, masks)):
                actions[row] = self._searched(observations[row], logits, actions[row], keys[row])
        return actions

    def under(self, rules: Rules) -> Self:
        twin = super().under(rules)
        twin._mirror = self._mirror.under(rules)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)  # What it has learned is replaced, and never changed in place.

    def _update_odds(self) -> None:
        styles, epsilons = zip(*((one.style, one.epsilon) for one in self._posteriors), strict=True)
        self._odds = odds_for(self.rules, (self._own_style, *styles), (0.0, *epsilons))

    def _searched(self, observation: Array, logits: Array, usual: int, key: int) -> int:
        """Cheap rollouts find a rival to the `usual` move, and rollouts by the network test it."""
        gaps = (logits[usual] - logits).clip(0)
        moves = np.array([usual, *sorted(set(np.flatnonzero(gaps < _WIDEST_GAP)) - {usual})])
        if len(moves) == 1:
            return usual
        starts = Games.from_observation(observation, self.rules, worlds=_CHAINS, seed=int(key))
        by_chain, _ = propose(starts, child_keys(key, np.arange(_CHAINS)), _WORLDS, self._odds)
        hands = by_chain.reshape(-1, self.rules.players)
        rollouts = CompiledRollouts(starts[:1], self._odds, self._network)
        rival = moves[rollouts.values(hands, moves, child_key(key, -1)).mean(axis=0).argmax()]
        if rival == usual:
            return usual

        gains, pair = np.zeros(0), np.array([usual, rival])
        for stage in range(_STAGES):
            worlds, draws = hands[stage::_STAGES].copy(), child_key(key, _CHAINS + stage)
            gains = np.append(gains, np.diff(rollouts.values(worlds, pair, draws, by_network=True)))
            margin = gains.mean() - (_DOUBT + _TRUST * gaps[rival]) * np.sqrt(np.mean(gains**2))
            if abs(margin) >= _CLEAR * gains.std() / np.sqrt(len(gains)):
                break
        return rival if margin > 0 else usual


def _style_of(network: NetworkAgent, prior: Prior) -> Array:
    games = Games(_OWN_CARDS // network.rules.deck_size, seed=0, rules=network.rules)
    games.play_out(network)
    return fitted(ChoiceData.of(network.rules, games.choices()), prior, prior.mean, 0.003, steps=12)
