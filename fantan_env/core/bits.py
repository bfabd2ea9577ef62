"""A set of cards is a bitboard: an integer whose bit `13 * suit + position` is that card."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import int64

from ..compile.jit import compiled_as, inlined

Cards = int

# For a value from a narrow array, which would overflow in a shift. Compiled, `int` does not widen.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def count(cards: Cards) -> int:
    return int(cards).bit_count()


def _popcount(typing_context: Any, cards: Any) -> Any:
    return int64(int64), lambda context, builder, signature, values: builder.ctpop(values[0])


compiled_as(count, _popcount)


@inlined
def has(cards: Cards, card: int) -> int:
    return cards >> card & 1


@inlined
def lowest(cards: Cards) -> int:
    return count((cards & -cards) - 1)


@inlined
def without_lowest(cards: Cards) -> Cards:
    return cards & (cards - 1)


@inlined
def nth(cards: Cards, index: int) -> int:
    # The first few steps have no branch, since a random index cannot be predicted.
    for step in range(4):
        cards &= cards - (step < index)
    for _ in range(4, index):
        cards = without_lowest(cards)
    return lowest(cards)
