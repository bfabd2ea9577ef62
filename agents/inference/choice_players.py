"""Players that score each legal action, and the imitation of any player by a choice model."""

import functools

import numpy as np

from fantan_env import PASS, Decisions, Rules
from fantan_env.arrays import Array
from fantan_env.compile.jit import compiled, inlined
from fantan_env.core.bits import Cards, count, has, lowest, without_lowest
from fantan_env.core.chance import derive, fraction
from fantan_env.core.state import PASS_BIT
from fantan_env.notation import ACTIONS, ROW
from fantan_env.observation.encoding import read_mask
from fantan_env.observation.layout import layout_of
from fantan_env.observation.planes import read_cards

from ..agent import Player, one_hot
from .choice_model import look_up, options_of, worths_from

_RIDGE = 1e-3


class ScoringAgent(Player):
    """Takes the legal action that scores most, and the lowest of those that tie.

    With a `temperature` it draws from the scores' softmax instead. With probability `epsilon` it
    plays any card that it can.
    """

    thread_safe = True

    def __init__(self, rules: Rules, temperature: float = 0, epsilon: float = 0) -> None:
        super().__init__(rules)
        self.temperature, self.epsilon = float(temperature), float(epsilon)

    def scores(self, observations: Array, masks: Array) -> Array:
        """A new array of floats, as [row, 53]. Only the legal actions' entries are read."""
        raise NotImplementedError

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        scores, actions = self.scores(observations, masks), np.empty(len(masks), np.int64)
        _draw(self.temperature, self.epsilon, scores, masks, keys, actions)
        return actions

    def chances(self, observations: Array, masks: Array) -> Array:
        scores, chances = self.scores(observations, masks), np.zeros(masks.shape)
        _write_chances(self.temperature, self.epsilon, scores, masks, chances)
        return chances


class ChoiceAgent(ScoringAgent):
    """An action's score is its entry in `worths`, if it is a card, plus its bias."""

    name = "an imitation"

    def __init__(
        self, rules: Rules, worths: Array, biases: Array, temperature: float = 0, epsilon: float = 0
    ) -> None:
        super().__init__(rules, temperature, epsilon)
        self.worths, self.biases = worths, biases

    def scores(self, observations: Array, masks: Array) -> Array:
        scores, at = np.zeros(masks.shape), layout_of(self.rules).packed[1]
        _write_scores(at, self.worths, self.biases, observations, masks, scores)
        return scores


def fit_choices(rules: Rules, choices: Decisions) -> ChoiceAgent:
    """The player that best explains these choices, with worths that are linear in `_features`."""
    from scipy.optimize import minimize  # It is slow to import.

    basis = _features(rules)
    rows, actions, entries = options_of(rules, choices.observations, choices.masks)
    lie = basis[entries] * (actions != PASS)[:, None]
    features = np.hstack([one_hot(actions), lie, actions[:, None] / ROW])
    taken, firsts = actions == choices.action[rows], np.flatnonzero(np.diff(rows, prepend=-1))

    def cost(weights: Array) -> tuple[float, Array]:
        scores = np.einsum("ij,j->i", features, weights)
        scores -= np.logaddexp.reduceat(scores, firsts)[rows]
        slope = np.einsum("ij,i->j", features, np.exp(scores) - taken) + 2 * _RIDGE * weights
        return _RIDGE * weights @ weights - scores[taken].sum(), slope

    start = np.zeros(features.shape[1])
    weights = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
    biases = weights[:ACTIONS] + weights[-1] * np.arange(ACTIONS) / ROW
    return ChoiceAgent(rules, basis @ weights[ACTIONS:-1], biases)


@functools.lru_cache(4)
def _features(rules: Rules) -> Array:
    """How a card lies in a hand, as [the suit's cards held as bits, its place, feature]."""
    start, places = rules.ranks.index(rules.start_rank), np.arange(ROW)
    columns = [
        worths_from(rules, lambda arm: arm.held),
        worths_from(rules, lambda arm: arm.reach),
        worths_from(rules, lambda arm: arm.held > 0),
        worths_from(rules, lambda arm: arm.run > 0),
        (np.arange(1 << ROW)[:, None] >> places & 1).sum(axis=1, keepdims=True),
        places,
        abs(places - start),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


@compiled
def _write_scores(
    at: Array, worths: Array, biases: Array, observations: Array, masks: Array, scores: Array
) -> None:
    for row in range(len(masks)):
        hand, cards = read_cards(observations[row], at[0].hand), read_cards(masks[row], 0)
        scores[row, PASS] = biases[PASS]
        while cards:
            card, cards = lowest(cards), without_lowest(cards)
            scores[row, card] = biases[card] + look_up(worths, hand, card)


@compiled
def _draw(
    temperature: float, epsilon: float, scores: Array, masks: Array, keys: Array, actions: Array
) -> None:
    for row in range(len(masks)):
        legal, left = read_mask(masks[row]), fraction(derive(keys[row], 0))
        _to_chances(temperature, epsilon, legal, scores[row], scores[row])
        actions[row] = PASS
        while legal and left > 0:
            action, legal = lowest(legal), without_lowest(legal)
            if scores[row, action]:
                actions[row], left = action, left - scores[row, action]


@compiled
def _write_chances(
    temperature: float, epsilon: float, scores: Array, masks: Array, chances: Array
) -> None:
    for row in range(len(masks)):
        _to_chances(temperature, epsilon, read_mask(masks[row]), scores[row], chances[row])


@inlined
def _to_chances(
    temperature: float, epsilon: float, legal: Cards, scores: Array, chances: Array
) -> None:
    """Write the legal actions' probabilities. `chances` may be `scores` itself."""
    cards = legal & ~PASS_BIT
    if not cards:
        chances[PASS] = 1
        return
    best, rest = lowest(legal), legal
    while rest:
        action, rest = lowest(rest), without_lowest(rest)
        best = action if scores[action] > scores[best] else best
    most, total, rest = scores[best], 0.0, legal
    while rest:
        action, rest = lowest(rest), without_lowest(rest)
        odds = np.exp((scores[action] - most) / temperature) if temperature else action == best
        chances[action] = odds
        total += odds
    while legal:
        action, legal = lowest(legal), without_lowest(legal)
        at_random = has(cards, action) / count(cards)
        chances[action] = (1 - epsilon) * chances[action] / total + epsilon * at_random
