"""Rewards as the learner sees them: of about unit size, and spread over the deals of a series."""

import contextlib
import dataclasses

import numpy as np
from scipy.special import softmax

from fantan_env.batch import BatchEnv
from fantan_env.core.state import Array
from fantan_env.errors import FanTanError
from fantan_env.rules import Rules


class Shaper:
    """Winning a series is paid as it grows likelier.

    That is potential-based shaping: the payments add up to the real reward, so the best policy
    is the same.
    """

    def __init__(self, rules: Rules, tables: int) -> None:
        self._rules = rules
        self._is_race = rules.series_to is not None and rules.reward_mode == "win"
        self._paid = np.zeros((tables, rules.players))
        points = _random_deals(rules, "points")
        self._pace = -points.mean()
        if self._is_race:
            self._scale = self._prospects(-points).std()
        else:
            self._scale = _random_deals(rules, rules.reward_mode).std()

    def shaped(self, rewards: Array, scores: Array, done: Array) -> Array:
        if self._is_race:
            due = np.where(done[:, None], 0, self._prospects(scores[:, : self._rules.players]))
            rewards, self._paid = rewards + due - self._paid, due
        return (rewards / (self._scale or 1)).astype(np.float32)

    def _prospects(self, scores: Array) -> Array:
        """A rough guess at each seat's final reward. Leads count for more as the end nears."""
        assert self._rules.series_to
        to_go = np.maximum(self._rules.series_to - scores.max(axis=1, keepdims=True), self._pace)
        chances = softmax(-scores / np.sqrt(self._pace * to_go), axis=1)
        players = self._rules.players
        return (players * chances - 1) / (players - 1)


def _random_deals(rules: Rules, reward: str) -> Array:
    """Each seat's reward from some single deals of random play."""
    # Random passing would run up fines that no learner goes on paying.
    with contextlib.suppress(FanTanError):  # Unless fines are the only chips there are.
        rules = dataclasses.replace(rules, voluntary_pass=False, reward=reward)
    batch = BatchEnv(256, seed=0, rules=rules, series_to=None, reward=reward)
    batch.reset()
    steps = (batch.step(batch.sample()) for _ in range(8 * rules.deck_size))
    return np.concatenate([step.rewards[step.done] for step in steps])
