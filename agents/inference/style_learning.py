"""Learning a player's style from its choices: a Bayesian conditional logit (McFadden, 1974).

A *style* is a weight for each feature of a card and of its lie. A card's worth is their sum.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fantan_env import Decisions, FanTanError, Game, Rules
from fantan_env.arrays import Array
from fantan_env.notation import CARDS, ROW

from ..agent import Player
from ..network.checkpoint import check_rules
from .choice_model import Odds, options_of

_LONGEST = 6  # A longer arm is cut to this.
_COUNTS = 6  # of an arm's features, which have weights of their own for a seven
_SUITS = np.arange(CARDS) // ROW
_BY_CARD = np.column_stack([_SUITS, np.eye(CARDS // ROW)[_SUITS]]).astype(np.int8)

_REMEMBERED = 80  # deals
# Each pair of these is scored on deals not yet fitted, and an old score fades at this rate.
_INVERSE_TEMPERATURES = np.array([0.25, 0.5, 0.7, 0.85, 1.0, 1.2, 1.5])
_EPSILONS = np.array([0.003, 0.015, 0.05, 0.12, 0.25, 0.5])
_FADING = 0.96
_FIRST_SCORES = -np.add.outer(
    4 * np.log(_INVERSE_TEMPERATURES / 0.85) ** 2, 0.3 * np.log(_EPSILONS / 0.05) ** 2
)
_CHANGED = 8.0  # so much surprise, in nats, shows a change of style
_FIRST_STEPS = 18  # of Newton's method, divided by the deals seen: the first move a fit the most


def check_deal(learner: Player, deal: Game) -> None:
    """Refuse what a learner of ours would misread, before it has learned anything from it."""
    if not (isinstance(deal, Game) and deal.over):
        raise FanTanError(
            f"deal_over takes a finished deal, as game.last_deal_for(seat) gives, not {deal!r:.60}"
        )
    check_rules(learner.name, learner.rules, deal.rules, ignoring=("reward", "series_to"))


class Prior(NamedTuple):
    """A normal distribution of styles."""

    mean: Array
    precision: Array


class ChoiceData(NamedTuple):
    """Some choices, by the cards that were passed over."""

    contrasts: Array  # [card, feature]: its features, less those of the card that was played
    choice: Array  # for each card, which choice it belongs to, counting from 0

    @classmethod
    def of(
        cls, rules: Rules, choices: Decisions, kept: Array | slice = slice(None)
    ) -> "ChoiceData":
        """From the `kept` choices, which must all be among cards."""
        lies, by_lie = _lies(rules.ranks, rules.start_rank)
        rows, cards, entries = options_of(rules, choices.observations[kept], choices.masks[kept])
        features = np.hstack([by_lie[lies[entries]].astype(np.int8), _BY_CARD[cards]])
        played = cards == choices.action[kept][rows]
        return cls(features[~played] - features[played][rows[~played]], rows[~played])

    @classmethod
    def joined(cls, parts: Sequence["ChoiceData"]) -> "ChoiceData":
        firsts = np.cumsum([0, *(part.choice[-1] + 1 for part in parts)])
        numbers = [part.choice + first for part, first in zip(parts, firsts, strict=False)]
        return cls(np.concatenate([part.contrasts for part in parts]), np.concatenate(numbers))

    def log_likelihoods(self, style: Array) -> Array:
        """Of all the choices, as [inverse temperature, epsilon]."""
        odds = _exp(np.outer(_INVERSE_TEMPERATURES, self.contrasts @ style))
        firsts = np.flatnonzero(np.diff(self.choice, prepend=-1))
        meant = 1 / (1 + np.add.reduceat(odds, firsts, axis=1))[:, None]
        any_one = 1 / (1 + np.bincount(self.choice))
        return np.log(meant + _EPSILONS[:, None] * (any_one - meant)).sum(axis=2)


def fitted(evidence: ChoiceData, prior: Prior, style: Array, epsilon: float, steps: int) -> Array:
    """So many Newton steps from a style towards the likeliest one.

    The curvature is an upper bound, which keeps a step from overshooting.
    """
    contrasts, choice = evidence.contrasts.astype(float), evidence.choice
    careless = epsilon / (1 - epsilon) / (1 + np.bincount(choice))
    for _ in range(steps):
        odds = _exp(contrasts @ style)
        chosen = 1 / (1 + np.bincount(choice, odds))
        # The chance of each card that was passed over, times that of the choice having been meant.
        pull = odds * (chosen**2 / (chosen + careless))[choice]
        slope = pull @ contrasts + prior.precision @ (style - prior.mean)
        close = contrasts[pull > 1e-3] * np.sqrt(pull[pull > 1e-3, None])
        style = style - np.linalg.solve(close.T @ close + prior.precision, slope)
    return style


class Posterior(NamedTuple):
    """What has been learned of one opponent: the mode of the posterior, and what it rests on."""

    prior: Prior
    fit: Array  # the likeliest style
    deals: tuple[ChoiceData, ...] = ()
    scores: Array = _FIRST_SCORES  # as [inverse temperature, epsilon]
    surprise: float = 0.0  # how much better the prior's mean explains the latest deals
    surprising_deals: int = 0

    @property
    def style(self) -> Array:
        """The fit, made as sure of itself as it has proved right to be."""
        return self.fit * _INVERSE_TEMPERATURES[self.scores.argmax() // len(_EPSILONS)]

    @property
    def epsilon(self) -> float:
        return _EPSILONS[self.scores.argmax() % len(_EPSILONS)]

    def after(self, deal: ChoiceData) -> "Posterior":
        """With one more deal's choices. A change of style is found by Page's CUSUM test (1954)."""
        scores, first = deal.log_likelihoods(self.fit), deal.log_likelihoods(self.prior.mean)
        lost = first.flat[_FIRST_SCORES.argmax()] - scores.flat[self.scores.argmax()]
        surprise, deals = max(0.0, self.surprise + lost), (*self.deals, deal)[-_REMEMBERED:]
        surprising = self.surprising_deals + 1 if surprise else 0
        if surprise > _CHANGED:
            return Posterior(self.prior, self.prior.mean, deals[-surprising:])._refitted()
        scores += _FADING * self.scores + (1 - _FADING) * _FIRST_SCORES
        return Posterior(self.prior, self.fit, deals, scores, surprise, surprising)._refitted()

    def _refitted(self) -> "Posterior":
        evidence, steps = ChoiceData.joined(self.deals), 1 + _FIRST_STEPS // (2 + len(self.deals))
        return self._replace(fit=fitted(evidence, self.prior, self.fit, self.epsilon, steps))


def odds_for(rules: Rules, styles: Sequence[Array], epsilons: Sequence[float]) -> Odds:
    """From a style and an epsilon for each seat."""
    lies, by_lie = _lies(rules.ranks, rules.start_rank)
    of_lie, of_card = np.split(np.array(styles), [by_lie.shape[1]], axis=1)
    return Odds(lies, _exp(of_lie @ by_lie.T), _exp(of_card @ _BY_CARD.T), np.array(epsilons))


def _exp(worths: Array) -> Array:
    return np.exp(worths.clip(-200, 200))


@functools.cache
def _lies(ranks: str, start_rank: str) -> tuple[Array, Array]:
    """Each lie's number, as in `Odds`, and its features, as [lie, feature]."""
    start, places = ranks.index(start_rank), np.arange(ROW)
    holdings = np.arange(1 << ROW)[:, None]
    below, above = (1 << places) - 1, (1 << len(ranks)) - (2 << places)
    outward = below * (places <= start) | above.clip(0) * (places >= start)
    bits = holdings >> places & 1
    sizes = bits.sum(axis=1, keepdims=True) - bits
    names = ((holdings & outward) * ROW + sizes) * ROW + places
    distinct, lies = np.unique(names, return_inverse=True)
    held, others, place = distinct // ROW**2, distinct // ROW % ROW, distinct % ROW

    up, down = (
        _along_arm(held, place, way, rest) * (way * (place - start) >= 0)[:, None]
        for way, rest in ((1, len(ranks) - 1 - place), (-1, place))
    )
    counts, seven = (up + down)[:, :_COUNTS], (place == start)[:, None]
    columns = [counts * seven, place, abs(place - start), place > start, others]
    features = np.column_stack([up + down, *columns, np.eye(ROW)[place], _one_hot(others)])
    return lies.reshape(names.shape).astype(np.uint16), features


def _along_arm(held: Array, place: Array, way: int, rest: Array) -> Array:
    """Features of the `rest` cards that lie beyond a place, one way. The counts come first."""
    steps, rest = np.arange(1, _LONGEST + 1), rest.clip(0, _LONGEST)
    mine = held[:, None] >> (place[:, None] + way * steps) % (2 * ROW) & 1
    number, reach, run = mine.sum(axis=1), (mine * steps).max(axis=1), mine.cumprod(axis=1).sum(1)
    nearest = (mine.argmax(axis=1) + 1) * (number > 0)
    since_held = steps - np.maximum.accumulate(mine * steps, axis=1)
    widest = (since_held * (steps < reach[:, None])).max(axis=1)
    pairs = np.eye((_LONGEST + 1) * (_LONGEST + 2) // 2)[
        rest * (rest + 1) // 2 + reach.clip(0, rest)
    ]
    counts = [number, reach - number, rest - reach, run, widest, (number == 0) * rest]
    shapes = map(_one_hot, (number, reach, reach - number, nearest, widest))
    return np.column_stack([*counts, number > 0, mine, pairs, *shapes])


def _one_hot(counts: Array) -> Array:
    return counts[:, None].clip(0, _LONGEST) == np.arange(1, _LONGEST + 1)
