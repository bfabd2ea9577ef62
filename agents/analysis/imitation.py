"""Finding a cheap policy that plays like an agent, from its moves alone."""

import contextlib
import functools
from collections.abc import Sequence

import numpy as np

from fantan_env import PASS, FanTanError, Rules, slices
from fantan_env.arrays import Array
from fantan_env.game import Choices
from fantan_env.notation import ACTIONS, CARDS, ROW

from ..agent import Agent, one_hot, trusted
from ..loading import load
from .players import odds_of

_BUILT_IN = ("heuristic", "greedy", "expert", "expert-v1")
_MOST_CHOICES = 6000
_RIDGE = 1e-3
_FLATTERY = 10  # choices that a fit may get right only by having seen them


@trusted
class Imitator(Agent):
    """Plays the card that scores most: a weight for each card, and for how it lies in the hand."""

    name = "an imitation"
    thread_safe = True

    def __init__(self, rules: Rules, choices: Choices) -> None:
        """Fitted to the choices by conditional logit."""
        from scipy.optimize import minimize  # It is slow to import.

        super().__init__(rules)
        self._hand, table = slices(rules)["hand"], _features(rules.ranks, rules.start_rank)
        rows, actions, held = self._options(choices.observations, choices.masks)
        lie = table[held, actions % ROW] * (actions != PASS)[:, None]
        features = np.hstack([one_hot(actions), lie, actions[:, None] / ROW])
        taken, firsts = actions == choices.action[rows], np.flatnonzero(np.diff(rows, prepend=-1))

        def cost(weights: Array) -> tuple[float, Array]:
            scores = np.einsum("ij,j->i", features, weights)
            scores -= np.logaddexp.reduceat(scores, firsts)[rows]
            slope = np.einsum("ij,i->j", features, np.exp(scores) - taken) + 2 * _RIDGE * weights
            return _RIDGE * weights @ weights - scores[taken].sum(), slope

        start = np.zeros(features.shape[1])
        weights = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
        self._by_card = weights[:ACTIONS] + weights[-1] * np.arange(ACTIONS) / ROW
        self._by_lie = table @ weights[ACTIONS:-1]

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        rows, actions, held = self._options(observations, masks)
        scores = np.full(masks.shape, -np.inf)
        lie = self._by_lie[held, actions % ROW] * (actions != PASS)
        scores[rows, actions] = self._by_card[actions] + lie
        return scores.argmax(axis=1)

    def chances(self, observations: Array, masks: Array) -> Array:
        return one_hot(self.choose(observations, masks, np.zeros(len(masks), np.int64)))

    def _options(self, observations: Array, masks: Array) -> tuple[Array, Array, Array]:
        """Each legal action's row, the action, and the cards held in its suit, as bits."""
        rows, actions = np.nonzero(masks)
        suits = observations[:, self._hand].reshape(-1, CARDS // ROW, ROW) @ (1 << np.arange(ROW))
        return rows, actions, suits[rows, actions % CARDS // ROW]


def closest(rules: Rules, choices: Choices, preferred: Sequence[Agent]) -> tuple[Agent, float]:
    """The policy that would have made most of these choices, and the share that it would miss.

    It is one of `preferred`, a built-in agent, or an `Imitator`, in that order where they tie.
    """
    choices = Choices(*(field[:_MOST_CHOICES] for field in choices))

    def misses(agent: Agent) -> int:
        odds = odds_of(agent, choices.observations, choices.masks)
        return int((odds[np.arange(len(odds)), choices.action] < 1).sum())

    candidates = list(dict.fromkeys(preferred))
    for name in _BUILT_IN:
        with contextlib.suppress(FanTanError):  # It does not play these rules.
            candidates.append(load(name, rules=rules))
    missed = {agent: misses(agent) for agent in candidates}
    if min(missed.values()) > _FLATTERY:
        fitted = Imitator(rules, choices)
        missed[fitted] = misses(fitted) + _FLATTERY
    best = min(missed, key=missed.__getitem__)
    return best, missed[best] / max(1, len(choices.action))


@functools.cache
def _features(ranks: str, start_rank: str) -> Array:
    """How a card lies in a hand, as [the suit's cards held as bits, its place, feature]."""
    start, places = ranks.index(start_rank), np.arange(ROW)
    held = np.arange(1 << ROW)[:, None, None] >> places & 1
    gaps = places - places[:, None]
    # How far outward from each card each held card is, on either side of the row.
    sides = [
        held * np.maximum(way * gaps, 0) * (way * (places[:, None] - start) >= 0) for way in (-1, 1)
    ]
    columns = [
        sum((side > 0).sum(axis=2) for side in sides),
        sum(side.max(axis=2) for side in sides),
        sum(side.any(axis=2).astype(int) for side in sides),
        sum((side == 1).sum(axis=2) for side in sides),
        held.sum(axis=2),
        places,
        abs(places - start),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1).astype(float)
