"""Reading a record as a person may have typed it, and checking it move by move."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..errors import FanTanError, IllegalMoveError, MalformedError, unknown, whole_number
from ..notation import cards_in, words
from ..rules import RULE_TYPES, Rules
from ..settings import read_setting
from .checks import checked_scores, read_hand
from .record import HEADER, MOST_RECORD_BYTES, RECORD_VERSION

if TYPE_CHECKING:
    from .single import Game

_HEADER = re.compile(r"fan ?tan record[\s:]*(?:version|v)?\s*(\d{1,9})", re.IGNORECASE)
_OF_A_DEAL = ("dealer", "seat", "moves")
_KEYS = (*RULE_TYPES, "scores", *_OF_A_DEAL)


@dataclasses.dataclass
class _Entry:
    """A `key: value` line, with any lines that carry on its list."""

    key: str
    seat: int | None
    lines: dict[int, str]

    @property
    def line(self) -> int:
        return next(iter(self.lines))

    @property
    def value(self) -> str:
        return self.lines[self.line]


def positions_in(text: str, new_game: Callable[..., "Game"]) -> Iterator["Game"]:
    """One game, moved on in place: yielded as each deal begins and after each move.

    `MalformedError` and `IllegalMoveError` give the line at fault.
    """
    if not isinstance(text, str):
        raise MalformedError(f"a record is text, not {type(text).__name__}; read a file first")
    if len(text) > MOST_RECORD_BYTES:
        raise FanTanError(f"the record is over the limit of {MOST_RECORD_BYTES:,} bytes")
    lines = _lines(text)
    _check_header(*lines[0] if lines else (1, ""))
    sections: list[list[_Entry]] = [[]]
    for entry in _entries(lines[1:]):
        if entry.key == "dealer":
            sections.append([])
        _check_place(entry, sections[-1], in_a_deal=len(sections) > 1)
        sections[-1].append(entry)

    preamble = {entry.key: entry for entry in sections[0]}
    scores_entry = preamble.pop("scores", None)
    rules = _rules(preamble)
    scores = _scores(rules, scores_entry) if scores_entry else None
    if len(sections) == 1:
        raise MalformedError(f"line {lines[-1][0]}: no deal follows; begin one with 'dealer: 0'")
    game = None
    for number, section in enumerate(sections[1:], 1):
        opening = section[0]
        with _at(opening.line):
            dealer = _number("dealer", opening.value, rules.players - 1)
            if game:
                _check_follows(game, number, dealer)
        hands = _hands(rules, section)
        with _at(opening.line):
            game = game or new_game(rules=rules, dealer=dealer, scores=scores)
            game.redeal(list(map(cards_in, hands)))
        yield game
        yield from _moves_made(game, section)


@contextlib.contextmanager
def _at(line: int) -> Iterator[None]:
    try:
        yield
    except FanTanError as error:
        kind = IllegalMoveError if isinstance(error, IllegalMoveError) else MalformedError
        raise kind(f"line {line}: {error}") from None


def _lines(text: str) -> list[tuple[int, str]]:
    """The lines that say something, numbered, without comments and with single spaces."""
    numbered = enumerate(text.removeprefix("\ufeff").splitlines(), 1)
    tidied = (
        (number, " ".join(line.partition("#")[0].split())) for number, line in numbered if line
    )
    return [(number, line.strip(" ,;")) for number, line in tidied if words(line)]


def _check_header(number: int, line: str) -> None:
    with _at(number):
        header = _HEADER.fullmatch(line)
        if not header or int(header[1]) < 1:
            raise MalformedError(f"a record begins with {HEADER!r}, not {line[:40]!r}")
        if int(header[1]) > RECORD_VERSION:
            raise MalformedError(
                f"this record is version {header[1]}, but this Fan Tan reads records up to "
                f"version {RECORD_VERSION}; upgrade fantan-env"
            )


def _entries(lines: list[tuple[int, str]]) -> list[_Entry]:
    entries: list[_Entry] = []
    for number, line in lines:
        typed, colon, value = line.partition(":")
        with _at(number):
            if colon:
                entries.append(_Entry(*_key(typed), {number: value}))
            elif entries and entries[-1].key in ("seat", "moves") and not _begins_with_key(line):
                entries[-1].lines[number] = line
            else:
                raise MalformedError(f"expected a name, a colon and a value, not {line[:40]!r}")
    return entries


def _begins_with_key(line: str) -> bool:
    return line.lower().startswith(_OF_A_DEAL)


def _key(typed: str) -> tuple[str, int | None]:
    """A key spelled the one way, and the seat that it names, if any."""
    key = "_".join(typed.lower().replace("-", " ").split())
    if seat := re.fullmatch(r"seat_?(\d{1,2})", key):
        return "seat", int(seat[1])
    if key.startswith(("seat", "hand")):
        raise MalformedError(f"a hand begins with its seat, as in 'seat 0:', not {typed[:40]!r}")
    if key not in _KEYS:
        raise MalformedError(unknown("key", typed.strip()[:40], _KEYS))
    return key, None


def _check_place(entry: _Entry, section: list[_Entry], in_a_deal: bool) -> None:
    name = entry.key if entry.seat is None else f"seat {entry.seat}"
    with _at(entry.line):
        if in_a_deal and entry.key not in _OF_A_DEAL:
            raise MalformedError(f"{name} must come before the first 'dealer:' line")
        if not in_a_deal and entry.key in _OF_A_DEAL:
            raise MalformedError(f"a deal must begin with a 'dealer:' line, before {name}")
        for other in section:
            if (other.key, other.seat) == (entry.key, entry.seat):
                raise MalformedError(f"{name} was already given, on line {other.line}")


def _rules(entries: dict[str, _Entry]) -> Rules:
    keywords: dict[str, Any] = {}
    for key, entry in entries.items():
        with _at(entry.line):
            keywords[key] = read_setting(key, entry.value, RULE_TYPES)[1]
    try:
        return Rules(**keywords)
    except FanTanError as error:
        # Settings are checked together, and the complaint names those at fault.
        named = [word for word in re.findall(r"\w+", str(error)) if word in entries]
        with _at(entries[[*named, *entries][0]].line):
            raise


def _number(name: str, text: str, highest: int) -> int:
    return whole_number(name, read_setting(name, text, {name: int})[1], 0, highest)


def _scores(rules: Rules, entry: _Entry) -> tuple[int, ...]:
    with _at(entry.line):
        typed = words(entry.value)
        return checked_scores(rules, [read_setting("score", n, {"score": int})[1] for n in typed])


def _moves_made(game: "Game", section: list[_Entry]) -> Iterator["Game"]:
    ended = None
    for entry in section:
        for number, line in entry.lines.items() if entry.key == "moves" else ():
            with _at(number):
                for action in map(game.rules.action, words(line)):
                    if ended:
                        raise IllegalMoveError(
                            f"{game.rules.name(action)} comes after the end of the deal: "
                            f"seat {ended.winner} is out"
                        )
                    ended = game.last_deal if game.play(action) else None
                    yield game


def _check_follows(game: "Game", deal: int, dealer: int) -> None:
    if game.rules.series_to is None:
        raise IllegalMoveError("a second deal needs a series; give series_to")
    if game.over:
        raise IllegalMoveError(f"the series is over: a total has reached {game.rules.series_to}")
    if game.deal < deal:
        raise IllegalMoveError(f"the deal before is unfinished: seat {game.seat} is to move")
    if dealer != game.dealer:
        raise IllegalMoveError(
            f"the deal moves left, so seat {game.dealer} deals, not seat {dealer}"
        )


def _hands(rules: Rules, section: list[_Entry]) -> list[int]:
    hands = [0] * rules.players
    for entry in section:
        if entry.seat is None:
            continue
        for number, line in entry.lines.items():
            with _at(number):
                seat = whole_number("a seat", entry.seat, 0, rules.players - 1)
                hands[seat] |= read_hand(rules, line, taken=sum(hands))
    if 0 in hands:
        raise MalformedError(f"line {section[0].line}: seat {hands.index(0)} is given no hand")
    return hands
