"""Saving a slow agent's moves as they come, so that a second run asks for none of them again.

The file has a line of JSON for each move. Lines are only ever added, by any number of workers.
"""

import collections
import contextlib
import dataclasses
import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.notes import Notes
from fantan_env.notation import ACTIONS

from ..agent import Player
from ..support.answers import Answer
from ..support.files import patiently
from ..support.locks import locked

PROGRESS_FORMAT_VERSION = 2
MOST_BYTES = 1_000_000_000

# By the game's number, and then the turn's key and question. Format 1 recorded no question.
Known = dict[int, dict[tuple[int, str | None], Answer]]
_OPENING = b'{"fantan_progress"'  # of every line
_ADDED_IN_2 = {"question": None, "cut_off": 0, "token_limit": ""}


@dataclasses.dataclass(frozen=True)
class SavedMoves:
    """The part of a progress file that concerns one match."""

    path: Path
    match: str  # its digest
    known: Known
    trusts_format_1: bool  # whether the digest fixes the questions, which that format lacks
    save: Callable[[bytes], None]  # adds whole lines to the file, which may be on another host
    versions: tuple[str | None, ...] = ()  # of all the users' policies in the match

    def keeps(self, agent: Player) -> bool:
        """Whether this player's moves are worth saving, and can be told from another's."""
        is_known = agent.version is not None if agent.runs_users_code else agent.slow
        return is_known and None not in self._company_of(agent)

    def _company_of(self, agent: Player) -> tuple[str | None, ...]:
        """A move that follows from earlier deals depends on everyone who played in them."""
        return (
            self.versions if agent.learns or (agent.keeps_notes and agent.rules.series_to) else ()
        )

    def of_games(self, games: Array) -> "SavedMoves":
        known = {game: self.known[game] for game in games.tolist() if game in self.known}
        return dataclasses.replace(self, known=known)

    def answers(
        self, agent: Player, notes: list[Notes] | None, games: Array, *asked: Array
    ) -> Iterator[tuple[int, Answer]]:
        """Those that were saved, and then the agent's new ones, each saved as it comes."""
        (seen, masks, keys), wanted, turns = asked, [], []
        for row, (game, key) in enumerate(zip(games.tolist(), keys.tolist(), strict=True)):
            who = *agent.question(seen[row], masks[row], row), *self._company_of(agent)
            question = digest([seen[row].tobytes().hex(), *who])
            if not (answer := self._answer(game, key, question)):
                wanted.append(row)
                turns.append({"match": self.match, "game": game, "key": key, "question": question})
            elif masks[row, answer.action]:
                if notes:
                    notes[row].add(seen[row], key, answer.action)
                yield row, answer
            else:
                raise FanTanError(f"{self.path} is damaged: it has an illegal move in game {game}")
        own = notes and [notes[row] for row in wanted]
        try:
            for index, answer in agent.answers(seen[wanted], masks[wanted], keys[wanted], own):
                line = {"fantan_progress": PROGRESS_FORMAT_VERSION} | turns[index]
                self.save(json.dumps(line | answer._asdict()).encode() + b"\n")
                yield wanted[index], answer
        except PolicyError as error:
            error.row = wanted[error.row]
            raise

    def _answer(self, game: int, key: int, question: str) -> Answer | None:
        known = self.known.get(game, {})
        return known.get((key, question), known.get((key, None)) if self.trusts_format_1 else None)


def append_lines(path: Path, lines: bytes) -> None:
    # Windows appends in two steps, a seek and a write, so workers would write over each other.
    lock = locked(Path(f"{path}.lock")) if sys.platform == "win32" else None
    with lock or contextlib.nullcontext(), patiently(open, path, "ab") as file:
        file.write(lines)


def read_progress(path: Path) -> dict[str, Known]:
    """A file's moves, by the digest of their match."""
    found: dict[str, Known] = collections.defaultdict(dict)
    if not path.exists():
        return found
    if path.stat().st_size > MOST_BYTES:
        raise FanTanError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
    whole, _, torn = path.read_bytes().rpartition(b"\n")
    if not _OPENING.startswith((whole.strip() or torn)[: len(_OPENING)]):  # It may be torn there.
        raise FanTanError(f"{path} is not a progress file; name another")
    for number, line in enumerate(whole.splitlines(), 1):
        try:
            if line.strip():
                _note(found, json.loads(line))
        except FanTanError as error:
            raise FanTanError(f"{path} {error}") from None
        except (KeyError, RecursionError, TypeError, ValueError):
            raise FanTanError(f"{path}, line {number}, is damaged; delete that line") from None
    if torn:  # by a crash, and the next line must not be joined to it
        os.truncate(path, path.stat().st_size - len(torn))
    return found


def _note(found: dict[str, Known], line: dict[str, Any]) -> None:
    if (version := line["fantan_progress"]) not in (1, PROGRESS_FORMAT_VERSION):
        raise FanTanError(f"has progress format {version}, which this release cannot read")
    line = line | _ADDED_IN_2 if version == 1 else line
    answer = Answer(*(line[name] for name in Answer._fields))
    kinds = list(Answer.__annotations__.values())
    if list(map(type, answer)) != kinds or not 0 <= answer.action < ACTIONS:
        raise ValueError
    turn = line["key"], line["question"]
    found[line["match"]].setdefault(line["game"], {}).setdefault(turn, answer)


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(parts), default=str).encode()).hexdigest()[:16]
