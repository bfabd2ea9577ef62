"""A set of cards is a bitboard: an integer whose bit `13 * suit + position` is that card."""

from typing import Any

from numba import int64
from numba.extending import intrinsic, overload

from .jit import compiled

Cards = int


def count(cards: Cards) -> int:
    return int(cards).bit_count()


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(typing_context: Any, cards: Any) -> Any:
    return int64(int64), lambda context, builder, signature, values: builder.ctpop(values[0])


@overload(count)  # type: ignore[untyped-decorator]
def _count_when_compiled(cards):  # type: ignore[no-untyped-def]
    return lambda cards: _popcount(cards)


@compiled
def has(cards: Cards, card: int) -> int:
    return cards >> card & 1


@compiled
def lowest(cards: Cards) -> int:
    return count((cards & -cards) - 1)


@compiled
def without_lowest(cards: Cards) -> Cards:
    return cards & (cards - 1)


@compiled
def nth(cards: Cards, index: int) -> int:
    for _ in range(index):
        cards = without_lowest(cards)
    return lowest(cards)
