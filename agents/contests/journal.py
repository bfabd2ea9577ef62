"""A contest's saved progress: a line for its seed and terms, then one for each answer as it comes.

A contest goes on by playing these answers again without asking for them. So no entry gets a second
try at a deal, however far that deal had got.
"""

import collections
import json
import os
import secrets
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError

from ..loading.process import Fault

JOURNAL_FORMAT_VERSION = 1
_SEED_BITS = 128  # too many to try them all against one's own hand


class Journal:
    """Begins a file, or reads the one that was begun on the same `terms`. Close it after use."""

    def __init__(self, path: Path, terms: dict[str, Any], seed: int | None) -> None:
        self.path = path
        self.seed = secrets.randbits(_SEED_BITS) if seed is None else seed
        self._saved: dict[int, collections.deque[list[Any]]] = {}
        data = path.read_bytes() if path.exists() else b""
        whole = data[: data.rfind(b"\n") + 1]  # A crash may have torn the last line.
        self.is_resumed = bool(whole)
        if whole:
            self._read(whole.splitlines(), terms, seed)
        self._file = open(path, "ab", buffering=0, opener=_private)  # noqa: SIM115
        self._file.truncate(len(whole))
        if not whole:
            first = {"fantan_contest": JOURNAL_FORMAT_VERSION, "seed": self.seed} | terms
            self._write(json.dumps(first))
            os.fsync(self._file.fileno())

    def _read(self, lines: list[bytes], terms: dict[str, Any], seed: int | None) -> None:
        try:
            first = json.loads(lines[0])
            version, self.seed = first["fantan_contest"], first["seed"]
            if version == JOURNAL_FORMAT_VERSION:
                for entry, *answer in map(json.loads, lines[1:]):
                    self._saved.setdefault(entry, collections.deque()).append(answer)
        except (KeyError, RecursionError, TypeError, ValueError):
            raise self.damaged() from None
        if version != JOURNAL_FORMAT_VERSION:
            raise FanTanError(f"{self.path} has format {version}, which this release cannot read")
        given = terms | {"seed": self.seed if seed is None else seed}
        if changed := [name for name, value in given.items() if first.get(name) != value]:
            raise FanTanError(
                f"{self.path.parent} holds a contest that differs in its {' and '.join(changed)}. "
                "Go on with it as it was begun, or give another folder for this one"
            )

    def saved(self, entry: int, deal: int) -> int | Fault | None:
        """An entry's next answer, if it has given it already."""
        if not (answers := self._saved.get(entry)):
            return None
        match answers.popleft():
            case [number, int(action)] if number == deal:
                return action
            case [number, str(kind), str(message)] if number == deal:
                return Fault(kind, message)
        raise self.damaged()

    def save(self, entry: int, deal: int, answer: int | Fault) -> None:
        said = json.dumps([answer.kind, str(answer)])[1:-1] if isinstance(answer, Fault) else answer
        self._write(f"[{entry}, {deal}, {said}]")

    def damaged(self) -> FanTanError:
        return FanTanError(f"{self.path} is damaged; give another folder, and start again")

    def close(self) -> None:
        self._file.close()

    def _write(self, line: str) -> None:
        data = f"{line}\n".encode()
        while data:  # A full disk takes a part, and complains of the rest.
            data = data[self._file.write(data) :]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
