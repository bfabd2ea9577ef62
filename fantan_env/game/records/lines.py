"""The lines of a record, as a person may have typed them."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from ...errors import FanTanError, IllegalMoveError, MalformedError, unknown, whole_number
from ...notation import words
from ...rules import RULE_TYPES, Rules
from ...settings import read_setting
from ..checks import checked_scores
from .writing import HEADER, MOST_RECORD_BYTES, RECORD_VERSION

_HEADER = re.compile(r"fan ?tan record[\s:]*(?:version|v)?\s*(\d{1,9})", re.IGNORECASE)
OF_A_DEAL = ("dealer", "seat", "moves")
_LISTS = ("seat", "hand", "moves")
_KEYS = (*RULE_TYPES, "scores", *OF_A_DEAL)


@dataclasses.dataclass
class Entry:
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


@contextlib.contextmanager
def at_line(line: int, where: str = "") -> Iterator[None]:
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


def entries_in(lines: list[tuple[int, str]], further: tuple[str, ...] = ()) -> list[Entry]:
    """`further` are keys to allow beside a record's."""
    entries: list[Entry] = []
    for number, line in lines:
        typed, colon, value = line.partition(":")
        with at_line(number):
            if colon:
                entries.append(Entry(*_key(typed, further), {number: value}))
            elif entries and entries[-1].key in _LISTS and not _begins_with_key(line, further):
                entries[-1].lines[number] = line
            else:
                raise MalformedError(f"expected a name, a colon and a value, not {line[:40]!r}")
    return entries


def _begins_with_key(line: str, further: tuple[str, ...]) -> bool:
    return line.lower().startswith(OF_A_DEAL + further)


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


def rules_in(entries: dict[str, Entry]) -> Rules:
    keywords: dict[str, Any] = {}
    for key, entry in entries.items():
        with at_line(entry.line):
            keywords[key] = read_setting(key, entry.value, RULE_TYPES)[1]
    try:
        return Rules(**keywords)
    except FanTanError as error:
        # Settings are checked together, and the complaint names those at fault.
        named = [word for word in re.findall(r"\w+", str(error)) if word in entries]
        with at_line(entries[[*named, *entries][0]].line):
            raise


def number_in(name: str, text: str, highest: int) -> int:
    return whole_number(name, read_setting(name, text, {name: int})[1], 0, highest)


def scores_in(rules: Rules, entry: Entry) -> tuple[int, ...]:
    with at_line(entry.line):
        typed = words(entry.value)
        return checked_scores(rules, [read_setting("score", n, {"score": int})[1] for n in typed])
