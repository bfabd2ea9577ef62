"""Cards as text: rank then suit, as in `7h` and `Td`."""

import re

from .errors import MalformedError

RANKS = "A23456789TJQK"
SUITS = "cdhs"
SUIT_SYMBOLS = "♣♦♥♠"
ROW = len(RANKS)
CARDS = ROW * len(SUITS)
PASS = CARDS
ACTIONS = CARDS + 1

# Phones append a variation selector to suit symbols.
_PLAIN = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


def words(text: str) -> list[str]:
    """Split a list of cards or moves at spaces, commas and semicolons."""
    return re.findall(r"[^\s,;]+", text)


def clean_ranks(text: str) -> str:
    """Spell ranks the one way: `"9, 10, j"` becomes `"9TJ"`."""
    return "".join(words(text)).upper().replace("10", "T")


def clean_card(text: str) -> str:
    """Spell a card the one way: `10D` and `t♦` become `Td`."""
    plain = text.strip().translate(_PLAIN)
    rank, suit = clean_ranks(plain[:-1]), plain[-1:].lower()
    if len(rank) != 1 or rank not in RANKS or suit not in SUITS:
        raise MalformedError(f"{text[:20]!r} is not a card; write rank then suit, as in 7h or Td")
    return rank + suit


def counted(number: int, noun: str) -> str:
    """`1 card`, `2 cards`, `3 passes`."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{ending}"


def cards_in(bitboard: int) -> list[int]:
    """The actions whose bits are set, lowest first."""
    cards, left = [], int(bitboard)
    while left:
        cards.append((left & -left).bit_length() - 1)
        left &= left - 1
    return cards
