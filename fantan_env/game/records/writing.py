"""The text of a game as it was dealt and played. `reading` reads it back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...rules import Rules, card_names

RECORD_VERSION = 1
HEADER = f"fantan record {RECORD_VERSION}"
# The longest game, a series to 1,000 in which eight players stall all they can, takes about 5 MB.
MOST_RECORD_BYTES = 6_000_000

_MOVES_PER_LINE = 16
_MOST_COMMENT = 10_000  # characters


class Deal(NamedTuple):
    dealer: int
    hands: tuple[int, ...]  # as dealt: a bitboard for each seat
    moves: bytes


def record_text(
    rules: Rules, scores: Sequence[int], deals: Iterable[Deal], comment: str, lacks: Sequence[str]
) -> str:
    """`scores` are those before the first deal, and `lacks` says what the record leaves out."""
    comments = [*comment[:_MOST_COMMENT].splitlines(), *lacks]
    lines = [HEADER, *(f"# {line}".rstrip() for line in comments)]
    for name, value in rules.keywords().items():
        lines.append(f"{name}: {value if isinstance(value, str) else str(value).lower()}")
    if any(scores):
        lines.append(f"scores: {' '.join(map(str, scores))}")
    for deal in deals:
        lines += ["", *_deal_lines(rules, deal)]
    return "\n".join(lines) + "\n"


def _deal_lines(rules: Rules, deal: Deal) -> Iterator[str]:
    yield f"dealer: {deal.dealer}"
    for seat, hand in enumerate(deal.hands):
        yield f"seat {seat}: {card_names(rules, hand)}"
    # Commas part the rounds, so that a reader can tell whose move is whose.
    rounds = _joined([rules.name(move) for move in deal.moves], rules.players, " ")
    lines = _joined(rounds, _MOVES_PER_LINE // rules.players, ", ")
    yield ("moves: " + ",\n       ".join(lines)).rstrip()


def _joined(parts: list[str], at_a_time: int, separator: str) -> list[str]:
    starts = range(0, len(parts), at_a_time)
    return [separator.join(parts[start : start + at_a_time]) for start in starts]
