"""The likelihood of each opponent's plays, for each way that it may hold an arm.

A player is taken to play the card of highest worth, give or take some noise. A card's *rest* is the
number of cards beyond it on its arm. Its worth is mostly set by that, and by the rest of the
player's outermost card there. A seven is worth the sum for its two arms.

For each opponent and arm, the possibilities are whether it holds the next card, and which is its
outermost. Bayes' rule weighs them one play at a time, treating the arms as independent.
Stored networks depend on every number in this file: a change needs a new checkpoint format.
"""

from typing import Any

import numpy as np

from fantan_env.arrays import Array
from fantan_env.compile.jit import apart, inlined
from fantan_env.core.arms import arm_cards, card_at, needed_and_freed
from fantan_env.core.bits import Cards, as_int, count, has, lowest, without_lowest
from fantan_env.core.deal import left_of, open_cards
from fantan_env.core.state import Packed, Table, record_type
from fantan_env.notation import ROW
from fantan_env.rules import MAX_PLAYERS

from .simd import LANES, as_lanes, mix, spread_out, total

FURTHEST = LANES - 1  # A longer rest counts as this.

# Logits, fitted to the choices of `expert-v1`. `benchmarks/beliefs.py` fits them again.
_FITTED = (
    (0.2,),
    (1.5, -1.7),
    (2.4, 0.6, -3.6),
    (3.3, 1.6, 0.6, -5.1),
    (3.6, 1.9, 0.4, 0.5, -6.3),
    (4.0, 2.1, 0.4, -0.5, 0.1, -7.7),
    (5.1, 3.4, 1.6, 0.3, -0.2, 0.3, -7.0),
)
# By [the card's rest, the outermost card's rest].
WORTH = np.array([np.pad(row, (0, LANES - len(row)), "edge") for row in (*_FITTED, _FITTED[-1])])
# What each card held between those two adds, by its distance from the first.
BETWEEN = np.array([0, 0.8, 2.2, 2.8, 3.1, 3.1, 3.1, 3.1])

# `WORTH` with a quarter of the cards between.
_GAPS = np.subtract.outer(np.arange(LANES), np.arange(1, LANES + 1)).clip(0)
_USUAL_WORTH = (WORTH + BETWEEN.cumsum()[_GAPS] / 4).astype(np.float32)

# A card's kind is 0, or for a seven, which of these its other arm is expected to add.
_OTHER_ARM_STEP, _OTHER_ARM_LEAST = 2.0, -5.75
_ADDED = np.array([0, *(_OTHER_ARM_LEAST + _OTHER_ARM_STEP * np.arange(LANES - 1))])
_NOISE = np.array([0.5] + [2.0] * (LANES - 1))
_WHIM = 0.025  # the chance of a worth that owes nothing to the hand
_LEVEL_EDGES = np.array([-np.inf, *np.linspace(-5.8, 5.7, LANES - 1), np.inf])

ARMS = LANES
LACKING, HOLDING = range(2)  # the arm's next card

_BY_ARM = (MAX_PLAYERS, 2, ARMS)  # [place, LACKING or HOLDING, arm]
Evidence = Any  # a record of EVIDENCE
EVIDENCE = record_type(
    [
        # A lane for each rest that the outermost card may have.
        ("prior", "f4", (*_BY_ARM, LANES)),
        ("likelihood", "f4", (*_BY_ARM, LANES)),
        ("by_rest", "f4", (2, LANES, LANES, LANES, LANES)),  # `level_chances`
        ("by_level", "f4", (2, LANES, LANES, LANES, LANES)),  # with its last two axes swapped
        ("levels", "f4", (ARMS, LANES)),  # for one play, each option's `level_chances` on the whole
        ("options", "i8", (ARMS, 4)),  # and its card, arm, kind and rest
        ("nothing_beyond", "i8", _BY_ARM),  # the lane for holding nothing past the next card
    ]
)

_HELD_BACK = 0.3  # the likelihood of a pass that may have been voluntary, with the card in hand
_ONLY = np.eye(LANES, dtype=np.float32)


def level_chances() -> Array:
    """By [was it played, kind, rest, outermost rest, level], with worths cut into eight levels.

    For the card played, the chance that its worth is at that level. For another, that it is lower.
    """
    worth = (_USUAL_WORTH + _ADDED[:, None, None])[..., None]
    under = 1 / (1 + np.exp((worth - _LEVEL_EDGES) / _NOISE[:, None, None, None]))
    under += _WHIM * (np.linspace(0, 1, LANES + 1) - under)
    return np.stack([(under[..., 1:] + under[..., :-1]) / 2, np.diff(under)]).astype(np.float32)


@apart
def weigh_evidence(rules: Packed, table: Table, evidence: Evidence) -> None:
    """Fill in the likelihoods, from what the player to move knows."""
    unseen = rules.deck & ~table.layout & ~table.hands[table.seat]
    for arm in range(2 * rules.suits):
        _begin(rules, table, unseen, arm, evidence)
    layout = 0
    for number in range(count(table.layout)):
        card, place = as_int(table.plays[number]), 0
        for other in range(1, rules.players):
            place += other * has(table.played[left_of(rules, table.seat, other)], card)
        seat = left_of(rules, table.seat, place)
        options = open_cards(rules, layout) & (table.played[seat] | unseen & ~table.lacks[seat])
        if place and without_lowest(options):
            _weigh_play(rules, unseen, place, options, card, evidence)
        layout |= 1 << card


@inlined
def _begin(rules: Packed, table: Table, unseen: Cards, arm: int, evidence: Evidence) -> None:
    """What each seat might hold on an arm, going by its passes alone."""
    cards, only = arm_cards(rules, arm), as_lanes(_ONLY)
    left, share = count(cards & ~table.layout), 1 / max(2, rules.players - 1)
    outermost, none_yet = spread_out(0.0), 1.0
    for rest in range(left - 1):
        chance = share * has(unseen, card_at(rules, arm, count(cards) - 1 - rest))
        outermost = outermost + only[min(rest, FURTHEST)] * (none_yet * chance)
        none_yet *= 1 - chance

    prior, likelihood = as_lanes(evidence.prior), as_lanes(evidence.likelihood)
    next_card = cards & unseen & open_cards(rules, table.layout)
    held, next_rest = share * (next_card != 0), min(max(0, left - 1), FURTHEST)
    for place in range(1, rules.players):
        seat = left_of(rules, table.seat, place)
        last_played = min(needed_and_freed(cards, arm, table.played[seat])[1], FURTHEST)
        evidence.nothing_beyond[place, LACKING, arm] = last_played
        evidence.nothing_beyond[place, HOLDING, arm] = next_rest
        prior[place, LACKING, arm] = (outermost + only[last_played] * none_yet) * (1 - held)
        prior[place, HOLDING, arm] = (outermost + only[next_rest] * none_yet) * held
        passed = _HELD_BACK if table.passed_on[seat] & next_card else 1.0
        likelihood[place, LACKING, arm] = spread_out(1.0)
        likelihood[place, HOLDING, arm] = spread_out(passed * (not table.lacks[seat] & next_card))


@inlined
def _weigh_play(
    rules: Packed, unseen: Cards, place: int, options: Cards, played: int, evidence: Evidence
) -> None:
    """The card played had some level of worth, and each other option was lower or was not held."""
    prior, likelihood = as_lanes(evidence.prior)[place], as_lanes(evidence.likelihood)[place]
    levels, joint, listed = as_lanes(evidence.levels), spread_out(1.0), 0
    while options:
        card, options = lowest(options), without_lowest(options)
        seven, unsure = has(rules.sevens, card), has(unseen, card)
        first, chances = card // ROW * 2 + has(rules.lower, card), spread_out(0.0)
        for arm in range(first, first + 1 + seven):
            kind = _kind_of_seven(rules, arm ^ 1, unsure, prior, likelihood) if seven else 0
            rest = count(arm_cards(rules, arm)) - 1 - abs(card - card_at(rules, arm, 0))
            rest = min(rest, FURTHEST)
            lacking = prior[LACKING, arm] * likelihood[LACKING, arm]
            had_it = prior[HOLDING, arm] * likelihood[HOLDING, arm] + lacking * (1 - unsure)
            model = evidence.by_rest[as_int(card == played), kind, rest]
            chances = chances + mix(had_it, model) + total(lacking) * unsure
            option = evidence.options[listed]
            option[0], option[1], option[2], option[3] = card, arm, kind, rest
            listed += arm_cards(rules, arm) & unseen != 0
        levels[first] = levels[first + seven] = chances * (1 - 0.5 * seven)
        joint = joint * levels[first]

    joint = joint / total(joint)
    for index in range(listed):
        option = evidence.options[index]
        card, arm, kind, rest = option[0], option[1], option[2], option[3]
        others = joint / levels[arm]
        news = mix(others, evidence.by_level[as_int(card == played), kind, rest])
        likelihood[HOLDING, arm] = likelihood[HOLDING, arm] * news
        if has(unseen, card):
            news = spread_out(total(others))
        likelihood[LACKING, arm] = likelihood[LACKING, arm] * news


@inlined
def _kind_of_seven(rules: Packed, other: int, unsure: int, prior: Array, likelihood: Array) -> int:
    """By the worth that its other arm is expected to add."""
    had_it = prior[HOLDING, other] * likelihood[HOLDING, other]
    had_it = had_it + prior[LACKING, other] * likelihood[LACKING, other] * (1 - unsure)
    worth = as_lanes(_USUAL_WORTH)[min(count(arm_cards(rules, other)) - 1, FURTHEST)]
    expected = total(had_it * worth) / (total(had_it) + 1e-20)
    return min(max(1, int(1.5 + (expected - _OTHER_ARM_LEAST) / _OTHER_ARM_STEP)), LANES - 1)
