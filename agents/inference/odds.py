"""Each seat's choice model in the form that kernels read."""

import functools
from typing import NamedTuple

import numpy as np

from fantan_env import Rules
from fantan_env.arrays import Array
from fantan_env.compile.jit import inlined
from fantan_env.core.bits import Cards
from fantan_env.notation import CARDS

from .choice_model import look_up, usual_worths


class Odds(NamedTuple):
    """A seat plays a card in proportion to the product of `by_lie` and `by_card`.

    A card's *lie* is how it sits among its holder's cards of that suit.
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
