"""Rewards as the learner sees them: of about unit size, and spread over the deals of a series."""

import dataclasses

import numpy as np
from scipy.special import softmax

from fantan_env.arrays import Array
from fantan_env.game.driver import Driver
from fantan_env.game.games import Games, games_at
from fantan_env.game.keys import Stream, episode_keys
from fantan_env.rules import Rules

from ..players.bots import Bot
from .hooks import Payoff
from .positions import Positions

_SAMPLE = 1024


class Shaper:
    """Winning a series is paid as it grows likelier.

    That is potential-based shaping: the payments add up to the real reward, so the best policy
    is the same. A user's `payoff` takes the place of every reward, and is paid at the end.
    """

    def __init__(self, rules: Rules, payoff: Payoff | None = None) -> None:
        self._rules, self._payoff = rules, payoff
        if payoff:
            payoffs = payoff(_random_games(rules), 0)
            # Every game pays it once, so taking its mean away changes no move's advantage.
            self._usual, self.scale = payoffs.mean(), float(payoffs.std()) or 1.0
            return
        self._is_race = rules.series_to is not None and rules.reward_mode == "win"
        deals = _random_games(dataclasses.replace(rules, series_to=None, reward=rules.reward_mode))
        self._pace = deals.scores.mean()
        spread = (self._prospects(deals.scores) if self._is_race else deals.returns()).std()
        self.scale = float(spread) or 1.0

    def returns(self, positions: Positions) -> Array:
        """Each seat's real rewards so far."""
        if not self._payoff:
            return positions.returns()
        returns = np.zeros(positions.learning.shape)
        if len(ended := positions.tables.take(np.flatnonzero(positions.over))):
            key = int(ended["key"][0]) % 2**63
            returns[positions.over] = self._payoff(games_at(self._rules, ended), key)
        return returns

    def earned(self, positions: Positions) -> Array:
        """All that each seat has been paid so far."""
        earned = self.returns(positions)
        if self._payoff:
            earned[positions.over] -= self._usual
        elif self._is_race:
            earned += np.where(positions.over[:, None], 0, self._prospects(positions.scores))
        return (earned / self.scale).astype(np.float32)

    def _prospects(self, scores: Array) -> Array:
        """A rough guess at each seat's final reward. Leads count for more as the end nears."""
        assert self._rules.series_to
        to_go = np.maximum(self._rules.series_to - scores.max(axis=1, keepdims=True), self._pace)
        chances = softmax(-scores / np.sqrt(self._pace * to_go), axis=1)
        players = self._rules.players
        return (players * chances - 1) / (players - 1)


def _random_games(rules: Rules) -> Games:
    """The ends of some games of random play."""
    driver = Driver(rules, _SAMPLE)
    driver.seat([Bot(rules, "random")])
    driver.deal(driver.rows, episode_keys(Stream.PLAY, 0, driver.rows, driver.rows))
    driver.advance(driver.rows)
    return games_at(rules, driver.tables)
