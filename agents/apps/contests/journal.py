"""A contest's saved progress: a line for its seed and terms, then one for each answer as it comes.

A contest goes on by playing these answers again without asking for them. So no entry gets a second
try at a deal, however far that deal had got. A line `[entry, deal]` with no answer says that from
that deal on, a stateless entry's forced turns are neither asked nor saved.
"""

import collections
import contextlib
import json
import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError

from ...network.checkpoint import BEST
from ...players.programs.entries import digest_of
from ...players.programs.process import Fault
from ...support.files import sha256
from .entries import Entry

JOURNAL_FORMAT_VERSION = 2
JOURNAL, COPY = "progress.jsonl", "copy-of-entries"
_OPENING = b'{"fantan_contest"'
_SEED_BITS = 128  # too many to try them all against one's own hand


def is_begun(out: Path) -> bool:
    """Whether a folder has a journal with a whole first line."""
    with contextlib.suppress(FileNotFoundError), open(out / JOURNAL, "rb") as file:
        if not _OPENING.startswith(file.read(len(_OPENING))):
            raise FanTanError(f"{out / JOURNAL} is not a contest's progress; give another folder")
        return file.readline().endswith(b"\n")
    return False


class Journal:
    """Begins a file, or reads the one that was begun on the same `terms`. Close it after use.

    `hashes` are of the files from which the `entries` come, or None if those are the copy.
    """

    def __init__(
        self,
        path: Path,
        terms: dict[str, Any],
        seed: int | None,
        entries: Sequence[Entry],
        hashes: dict[str, str] | None,
    ) -> None:
        self.path, self.hashes, self._version = path, hashes or {}, JOURNAL_FORMAT_VERSION
        self.seed = secrets.randbits(_SEED_BITS) if seed is None else seed
        playing = [one for one in entries if not one.problem]
        names = [one.name for one in playing]
        self._numbers = {name: number for number, name in enumerate(names)}
        self._saved: dict[int, collections.deque[list[Any]]] = {}
        self._spared_from: dict[int, int] = {}
        data = path.read_bytes() if path.exists() else b""
        whole = data[: data.rfind(b"\n") + 1]  # A crash may have torn the last line.
        self.is_resumed = bool(whole)
        if whole:
            try:
                first = self._read(whole.splitlines())
                self._check_entries(first, playing, hashes)
            except FanTanError:
                raise
            except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
                raise self.damaged() from None
            self._check_terms(first, terms | {"seed": self.seed if seed is None else seed})
        self._file = open(path, "ab", buffering=0, opener=_private)  # noqa: SIM115
        self._file.truncate(len(whole))
        if not whole:
            first = {"fantan_contest": self._version, "seed": self.seed} | terms
            self._write(json.dumps(first | {"entries": names, "hashes": self.hashes}))
            os.fsync(self._file.fileno())

    def _read(self, lines: list[bytes]) -> dict[str, Any]:
        first: dict[str, Any] = json.loads(lines[0])
        self._version, self.seed = first["fantan_contest"], first["seed"]
        if self._version not in (1, JOURNAL_FORMAT_VERSION):
            raise FanTanError(
                f"{self.path} has format {self._version}, which this release cannot read"
            )
        for entry, *answer in map(json.loads, lines[1:]):
            if len(answer) == 1:
                self._spared_from[entry] = int(answer[0])
            else:
                self._saved.setdefault(entry, collections.deque()).append(answer)
        if self._version == 1:  # Nobody was asked a forced turn.
            self._spared_from = dict.fromkeys(range(len(first["entries"])), 0)
        return first

    def _check_entries(
        self, first: dict[str, Any], playing: Sequence[Entry], hashes: dict[str, str] | None
    ) -> None:
        if self._version == 1:  # It lists those that cannot play too, with no hash.
            names = [name for name, _ in first["entries"]]
            then = {name: digest for name, digest in first["entries"] if digest}
            now = {one.name: _hash_in_format_1(one) for one in playing}
        else:
            names, self.hashes = first["entries"], first["hashes"]
            then, now = self.hashes, self.hashes if hashes is None else hashes
        self._numbers = {name: number for number, name in enumerate(names)}
        if changed := sorted({name for name, _ in then.items() ^ now.items()}):
            copy = self.path.with_name(COPY)
            raise FanTanError(
                f"{', '.join(changed)} changed after the contest in {self.path.parent} began. Give "
                "another folder to hold a new one. To finish this one with the entries as they "
                f"were, {f'give {copy} as the entries' if copy.exists() else 'put them back'}"
            )
        if self._version != 1:
            self._check_terms(first, {"entries": [one.name for one in playing]})

    def _check_terms(self, first: dict[str, Any], given: dict[str, Any]) -> None:
        if changed := [name for name, value in given.items() if first.get(name, value) != value]:
            raise FanTanError(
                f"{self.path.parent} holds a contest that differs in its {' and '.join(changed)}. "
                "Go on with it as it was begun, or give another folder for this one"
            )

    def has_forced_turns(self, entry: str, deal: int, is_stateless: bool) -> bool:
        """Whether an entry is asked them in a deal. Only a running one is known to be stateless."""
        number = self._numbers[entry]
        if is_stateless and number not in self._spared_from:
            self._spared_from[number] = deal
            self._write(f"[{number}, {deal}]")
        return deal < self._spared_from.get(number, deal + 1)

    def saved(self, entry: str, deal: int) -> int | Fault | None:
        """An entry's next answer, if it has given it already."""
        if not (answers := self._saved.get(self._numbers[entry])):
            return None
        match answers.popleft():
            case [number, int(action)] if number == deal:
                return action
            case [number, str(kind), str(message)] if number == deal:
                return Fault(kind, message)
        raise self.damaged()

    def save(self, entry: str, deal: int, answer: int | Fault) -> None:
        said = json.dumps([answer.kind, str(answer)])[1:-1] if isinstance(answer, Fault) else answer
        self._write(f"[{self._numbers[entry]}, {deal}, {said}]")

    def damaged(self) -> FanTanError:
        return FanTanError(f"{self.path} is damaged; give another folder, and start again")

    def close(self) -> None:
        self._file.close()

    def _write(self, line: str) -> None:
        data = f"{line}\n".encode()
        while data:  # A full disk takes a part, and complains of the rest.
            data = data[self._file.write(data) :]


def _hash_in_format_1(entry: Entry) -> str:
    if not entry.folder:
        return sha256(entry.path)
    if not entry.hosted:
        return digest_of(entry.folder, *entry.command)
    is_run = entry.command[-1] == str(entry.folder)
    return sha256(entry.folder / BEST) if is_run else digest_of(entry.folder)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
