"""Reading a record as a person may have typed it, and checking it move by move."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .checks import checked_deal, read_hand
from .core.deal import left_of
from .errors import FanTanError, IllegalMoveError, MalformedError, unknown, whole_number
from .game import Game
from .notation import cards_in, words
from .record import HEADER, RECORD_VERSION, Deal, Record, lay_out
from .rules import RULE_TYPES, Rules
from .settings import read_setting, read_text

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


def read_record(path: str | Path) -> Record:
    """The checked record in a file."""
    text = read_text(path)
    try:
        return parse_record(text)
    except FanTanError as error:
        raise type(error)(f"{path}, {error}") from None


def parse_record(text: str) -> Record:
    """The record in some text. `MalformedError` and `IllegalMoveError` give the line at fault."""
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
    scores = _scores(rules, scores_entry) if scores_entry else ()
    if len(sections) == 1:
        raise MalformedError(f"line {lines[-1][0]}: no deal follows; begin one with 'dealer: 0'")
    game = Game(rules)
    game.table.scores[: len(scores)] = scores
    deals = [_played(game, section, first=section is sections[1]) for section in sections[1:]]
    return Record(rules, tuple(deals), scores)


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
    tidied = ((number, " ".join(line.partition("#")[0].split())) for number, line in numbered)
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
        if rules.series_to is None:
            raise MalformedError("scores carry over only in a series; give series_to too")
        given = words(entry.value)
        if len(given) != rules.players:
            raise MalformedError(f"expected {rules.players} scores, not {len(given)}")
        scores = tuple(_number("score", score, rules.series_to - 1) for score in given)
    return scores if any(scores) else ()


def _played(game: Game, section: list[_Entry], first: bool) -> Deal:
    """Read one deal, and play it on the game."""
    rules, opening = game.rules, section[0]
    with _at(opening.line):
        dealer = _number("dealer", opening.value, rules.players - 1)
        if not first:
            _check_follows(game, dealer)
    hands = _hands(rules, section)
    with _at(opening.line):
        given = checked_deal(rules, {"dealer": dealer, "hands": list(map(cards_in, hands))})
    lay_out(game, Deal(dealer, given.hands))

    moves = []
    for entry in section:
        for number, line in entry.lines.items() if entry.key == "moves" else ():
            with _at(number):
                for word in words(line):
                    moves.append(rules.action(word))
                    if game.deal_over:
                        raise IllegalMoveError(
                            f"{rules.name(moves[-1])} comes after the end of the deal: "
                            f"seat {game.table.winner} is out"
                        )
                    game.play(moves[-1])
    return Deal(dealer, given.hands, tuple(moves))


def _check_follows(game: Game, dealer: int) -> None:
    if game.rules.series_to is None:
        raise IllegalMoveError("a second deal needs a series; give series_to")
    if not game.deal_over:
        raise IllegalMoveError(f"the deal before is unfinished: seat {game.seat} is to move")
    if game.over:
        raise IllegalMoveError(f"the series is over: a total has reached {game.rules.series_to}")
    due = left_of(game.packed, game.table.dealer)
    if dealer != due:
        raise IllegalMoveError(f"the deal moves left, so seat {due} deals, not seat {dealer}")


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
