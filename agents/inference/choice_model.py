"""Choice models: what a card is worth to a player, from the cards that it holds in that suit.

One is an array of *worths*, as [the suit's cards held as bits, the card's place in the suit]. A
worth is a logit, so it can be fitted to choices by conditional logit (McFadden, 1974).
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fantan_env import Rules, slices
from fantan_env.arrays import Array
from fantan_env.compile.jit import inlined
from fantan_env.core.bits import Cards
from fantan_env.notation import CARDS, ROW

from ..network.likelihoods import BETWEEN, FURTHEST, WORTH


class Arm(NamedTuple):
    """What lies beyond a card on one side of its row, as its holder sees it."""

    rest: int  # all the cards there
    held: int  # its own
    reach: int  # how far off the outermost of its own is, or 0
    run: int  # its own that follow without a gap
    gap: int  # the most cards of the others that lie together short of the outermost
    own: tuple[int, ...]  # how far off each of its own is, nearest first

    @property
    def needed(self) -> int:
        """The others' cards that must be played before it can be rid of its own."""
        return self.reach - self.held

    @property
    def freed(self) -> int:
        """The others' cards beyond all of its own."""
        return self.rest - self.reach


def worths_from(rules: Rules, worth: Callable[[Arm], float]) -> Array:
    """The choice model in which a card has its arm's worth, and a seven the sum for both."""
    worths, holdings = np.zeros((1 << ROW, ROW)), np.arange(1 << ROW)
    start, ranks = rules.ranks.index(rules.start_rank), len(rules.ranks)
    for place in range(ranks):
        for way, rest, shift in ((1, ranks - 1 - place, place + 1), (-1, place, 0)):
            if way * (place - start) >= 0:
                by_arm = np.array([worth(arm) for arm in _arms(rest, way)])
                worths[:, place] += by_arm[holdings >> shift & (1 << rest) - 1]
    return worths


@functools.cache
def _arms(rest: int, way: int) -> list[Arm]:
    """The arm for each holding of `rest` cards as bits, on the upper side (1) or the lower (-1)."""
    arms = []
    for holding in range(1 << rest):
        mine = [holding >> bit & 1 for bit in range(rest)][::way]
        steps = [0, *(step for step, held in enumerate(mine, 1) if held)]
        gap = max((far - near - 1 for near, far in itertools.pairwise(steps)), default=0)
        arms.append(Arm(rest, sum(mine), steps[-1], [*mine, 0].index(0), gap, (*steps[1:],)))
    return arms


@functools.lru_cache(4)
def usual_worths(rules: Rules) -> Array:
    """The choice model that a network's beliefs assume."""

    def worth(arm: Arm) -> float:
        between = (BETWEEN[min(step, FURTHEST)] for step in arm.own[:-1])
        return sum(between, WORTH[min(arm.rest, FURTHEST), min(arm.freed, FURTHEST)])

    return worths_from(rules, worth)


@inlined
def look_up(worths: Array, hand: Cards, card: int) -> float:
    """A choice model's entry for a card of this hand."""
    return worths[hand >> card // ROW * ROW & (1 << ROW) - 1, card % ROW]


def options_of(
    rules: Rules, observations: Array, masks: Array
) -> tuple[Array, Array, tuple[Array, Array]]:
    """Each legal action's row, the action, and its index in a choice model."""
    rows, actions = np.nonzero(masks)
    hands = observations[:, slices(rules)["hand"]].reshape(-1, CARDS // ROW, ROW)
    holdings = (hands @ (1 << np.arange(ROW)))[rows, actions % CARDS // ROW]
    return rows, actions, (holdings, actions % ROW)


class Odds(NamedTuple):
    """Each seat's choice model, in the form that kernels read.

    A seat plays a card in proportion to the product of `by_lie` and `by_card`. A card's *lie* is
    how it sits among its holder's cards of that suit.
    """

    lies: Array  # numbers them, as [the suit's cards held as bits, the card's place]
    by_lie: Array  # [seat, lie]
    by_card: Array  # [seat, card]
    epsilons: Array  # for each seat, the share of its choices that are any playable card


@functools.lru_cache(4)
def usual_odds(rules: Rules, epsilon: float) -> Odds:
    """Every seat follows the usual choice model."""
    worths, each = usual_worths(rules).astype(np.float32), np.ones((rules.players, 1))
    distinct, lies = np.unique(worths, return_inverse=True)
    lies = lies.reshape(worths.shape).astype(np.uint16)
    return Odds(lies, each * np.exp(distinct), each * np.ones(CARDS), each[:, 0] * epsilon)


@inlined
def odds_of(odds: Odds, seat: int, hand: Cards, card: int) -> float:
    lie = int(look_up(odds.lies, hand, card))
    return odds.by_lie[seat, lie] * odds.by_card[seat, card]
