"""Reading a record as a person may have typed it. `Game` then checks the moves, by making them."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.deal import cards_due
from ...core.state import pack
from ...errors import FanTanError, IllegalMoveError, MalformedError, unknown, whole_number
from ...notation import words
from ...rules import RULE_TYPES, Rules
from ...settings import read_setting
from ..checks import checked_scores, read_hand, whole_deal
from .writing import HEADER, MOST_RECORD_BYTES, RECORD_VERSION

_HEADER = re.compile(r"fan ?tan record[\s:]*(?:version|v)?\s*(\d{1,9})", re.IGNORECASE)
_OF_A_DEAL = ("dealer", "seat", "moves")
_LISTS = ("seat", "hand", "moves")
_KEYS = (*RULE_TYPES, "scores", *_OF_A_DEAL)


@dataclasses.dataclass
class KeyValue:
    """A `key: value` line, with any lines that carry on its list."""

    key: str
    seat: int | None  # as in `seat 2:`
    lines: dict[int, str]

    @property
    def line(self) -> int:
        return next(iter(self.lines))

    @property
    def value(self) -> str:
        return " ".join(self.lines.values())

    @property
    def name(self) -> str:
        return self.key if self.seat is None else f"seat {self.seat}"


class TypedDeal(NamedTuple):
    line: int  # where it begins
    dealer: int
    hands: tuple[int, ...]  # a bitboard for each seat
    moves: dict[int, list[int]]  # the actions on each line


def parse_record(text: str) -> tuple[Rules, tuple[int, ...] | None, list[TypedDeal]]:
    """The rules, any scores before the first deal, and the deals. An error gives its line."""
    lines = lines_in(text)
    check_header(*lines[0] if lines else (1, ""))
    sections: list[list[KeyValue]] = [[]]
    for item in key_values_in(lines[1:]):
        if item.key == "dealer":
            sections.append([])
        with at_line(item.line):
            if item.key not in _OF_A_DEAL and len(sections) > 1:
                raise MalformedError(f"{item.name} must come before the first 'dealer:' line")
            if item.key in _OF_A_DEAL and len(sections) == 1:
                raise MalformedError(f"a deal must begin with a 'dealer:' line, before {item.name}")
        sections[-1].append(item)

    preamble, *of_each_deal = map(by_name, sections)
    rules = rules_in(preamble)
    scores = scores_in(rules, preamble)
    if not of_each_deal:
        raise MalformedError(f"line {lines[-1][0]}: no deal follows; begin one with 'dealer: 0'")
    deals: list[TypedDeal] = []
    for given in of_each_deal:
        deals.append(_deal_in(rules, given, deals[-1] if deals else None))
    return rules, scores, deals


def _deal_in(rules: Rules, given: dict[str, KeyValue], before: TypedDeal | None) -> TypedDeal:
    line, dealer = given["dealer"].line, seat_in(rules, given["dealer"])
    with at_line(line):
        if before and not rules.series_to:
            raise IllegalMoveError("a second deal needs a series; give series_to")
        if before and dealer != (left := (before.dealer + 1) % rules.players):
            raise IllegalMoveError(f"the deal moves left, so seat {left} deals, not seat {dealer}")
    hands = [0] * rules.players
    for item in given.values():
        if item.seat is not None:
            with at_line(item.line):
                seat = whole_number("a seat", item.seat, 0, rules.players - 1)
            hands[seat] = hand_in(rules, item, taken=sum(hands))
    with at_line(line):
        if 0 in hands:
            raise MalformedError(f"seat {hands.index(0)} is given no hand")
    at_fault, where = line, ""
    if sum(hands) != pack(rules).deck:
        due = (cards_due(pack(rules), dealer, seat) for seat in range(rules.players))
        short = next(seat for seat, size in enumerate(due) if hands[seat].bit_count() < size)
        at_fault, where = given[f"seat {short}"].line, f"seat {short} has too few cards, and "
    with at_line(at_fault, where):
        whole_deal(rules, dealer, hands)
    return TypedDeal(line, dealer, tuple(hands), moves_in(rules, given))


# From text to keys and values. `read_position` uses these and the rest too.


@contextlib.contextmanager
def at_line(line: int, where: str = "") -> Iterator[None]:
    """Say which line any complaint is about."""
    try:
        yield
    except FanTanError as error:
        kind = IllegalMoveError if isinstance(error, IllegalMoveError) else MalformedError
        raise kind(f"line {line}: {where}{error}") from None


def lines_in(text: str) -> list[tuple[int, str]]:
    """The lines that say something, numbered, without comments and with single spaces."""
    if not isinstance(text, str):
        raise MalformedError(f"a record is text, not {type(text).__name__}; read a file first")
    if len(text) > MOST_RECORD_BYTES:
        raise FanTanError(f"the record is over the limit of {MOST_RECORD_BYTES:,} bytes")
    numbered = enumerate(text.removeprefix("\ufeff").splitlines(), 1)
    tidied = (
        (number, " ".join(line.partition("#")[0].split())) for number, line in numbered if line
    )
    return [(number, line.strip(" ,;")) for number, line in tidied if words(line)]


def check_header(number: int, line: str) -> None:
    with at_line(number):
        header = _HEADER.fullmatch(line)
        if not header or int(header[1]) < 1:
            raise MalformedError(f"a record begins with {HEADER!r}, not {line[:40]!r}")
        if int(header[1]) > RECORD_VERSION:
            raise MalformedError(
                f"this record is version {header[1]}, but this Fan Tan reads records up to "
                f"version {RECORD_VERSION}; upgrade fantan-env"
            )


def key_values_in(lines: list[tuple[int, str]], further: tuple[str, ...] = ()) -> list[KeyValue]:
    """`further` are keys to allow beside a record's."""
    items: list[KeyValue] = []
    for number, line in lines:
        typed, colon, value = line.partition(":")
        lacks_its_colon = line.lower().startswith(_OF_A_DEAL + further)
        with at_line(number):
            if colon:
                items.append(KeyValue(*_key(typed, further), {number: value}))
            elif items and items[-1].key in _LISTS and not lacks_its_colon:
                items[-1].lines[number] = line
            else:
                raise MalformedError(f"expected a name, a colon and a value, not {line[:40]!r}")
    return items


def _key(typed: str, further: tuple[str, ...]) -> tuple[str, int | None]:
    """A key spelled the one way, and the seat that it names, if any."""
    key = "_".join(typed.lower().replace("-", " ").split())
    if seat := re.fullmatch(r"seat_?(\d{1,2})", key):
        return "seat", int(seat[1])
    if key in further:
        return key, None
    if key.startswith(("seat", "hand")):
        raise MalformedError(f"a hand begins with its seat, as in 'seat 0:', not {typed[:40]!r}")
    if key not in _KEYS:
        raise MalformedError(unknown("key", typed.strip()[:40], _KEYS + further))
    return key, None


def by_name(items: list[KeyValue]) -> dict[str, KeyValue]:
    """Each may be given once."""
    given: dict[str, KeyValue] = {}
    for item in items:
        if (first := given.setdefault(item.name, item)) is not item:
            with at_line(item.line):
                raise MalformedError(f"{item.name} was already given, on line {first.line}")
    return given


# What the values mean.


def rules_in(given: dict[str, KeyValue]) -> Rules:
    keywords: dict[str, Any] = {}
    for key in filter(RULE_TYPES.__contains__, given):
        with at_line(given[key].line):
            keywords[key] = read_setting(key, given[key].value, RULE_TYPES)[1]
    try:
        return Rules(**keywords)
    except FanTanError as error:
        # Settings are checked together, and the complaint names those at fault.
        named = [word for word in re.findall(r"\w+", str(error)) if word in keywords]
        with at_line(given[[*named, *keywords][0]].line):
            raise


def scores_in(rules: Rules, given: dict[str, KeyValue]) -> tuple[int, ...] | None:
    if "scores" not in given:
        return None
    with at_line(given["scores"].line):
        typed = words(given["scores"].value)
        return checked_scores(rules, [_number("score", word) for word in typed])


def seat_in(rules: Rules, item: KeyValue) -> int:
    with at_line(item.line):
        return whole_number(item.key, _number(item.key, item.value), 0, rules.players - 1)


def _number(name: str, text: str) -> Any:
    return read_setting(name, text, {name: int})[1]


def hand_in(rules: Rules, item: KeyValue, taken: int = 0) -> int:
    """A bitboard, with no card that is already `taken`."""
    hand = 0
    for line, text in item.lines.items():
        with at_line(line):
            hand |= read_hand(rules, text, taken | hand)
    return hand


def moves_in(rules: Rules, given: dict[str, KeyValue]) -> dict[int, list[int]]:
    """The actions on each line."""
    moves = {}
    for line, text in given["moves"].lines.items() if "moves" in given else ():
        with at_line(line):
            moves[line] = list(map(rules.action, words(text)))
    return moves
