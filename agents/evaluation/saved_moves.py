"""Saving a slow agent's moves as they come, so that a second run asks for none of them again.

The file has a line of JSON for each move. Lines are only ever added, by any number of workers.
"""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, PolicyError
from fantan_env.game.notes import Notes
from fantan_env.notation import ACTIONS

from ..agent import Player
from ..support import append_log
from ..support.answers import Answer

PROGRESS_FORMAT_VERSION = 2
MOST_BYTES = 1_000_000_000
_MARK = "fantan_progress"

# By the game's number, and then the turn's key and its question, for which None stands for any.
Known = dict[int, dict[tuple[int, str | None], Answer]]


@dataclasses.dataclass(frozen=True)
class SavedMoves:
    """The part of a progress file that concerns one match."""

    path: Path
    match: str  # its digest
    known: Known
    versions: tuple[str | None, ...]  # of all the users' policies in the match
    save: Callable[[bytes], None]  # adds whole lines to the file, which may be on another host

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
            known = self.known.get(game, {})
            if not (answer := known.get((key, question)) or known.get((key, None))):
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
                line = {_MARK: PROGRESS_FORMAT_VERSION} | turns[index] | answer._asdict()
                self.save(json.dumps(line).encode() + b"\n")
                yield wanted[index], answer
        except PolicyError as error:
            error.row = wanted[error.row]
            raise


def read_progress(path: Path, players: Mapping[str, Sequence[Player]]) -> dict[str, SavedMoves]:
    """For each match, given as its digest and its players. A file of other matches is refused."""
    if path.exists() and path.stat().st_size > MOST_BYTES:
        raise FanTanError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
    known: dict[str, Known] = {}
    with append_log.reading(path, _MARK, "delete that line") as lines:
        for line in (_migrated(path, one, players) for one in lines):
            turns = known.setdefault(line["match"], {}).setdefault(line["game"], {})
            turns.setdefault((line["key"], line["question"]), _answer_in(line))
    if known and not known.keys() & players.keys():
        raise FanTanError(
            f"{path} was saved with other agents, rules or seed; delete it or name another file"
        )
    saved, save = {}, functools.partial(append_log.append_lines, path.absolute())
    for match, everyone in players.items():
        versions = tuple(one.version for one in everyone if one.runs_users_code)
        saved[match] = SavedMoves(path, match, known.get(match, {}), versions, save)
    return saved


def _migrated(path: Path, line: Any, players: Mapping[str, Sequence[Player]]) -> Any:
    """A line, as today's format has it."""
    if line[_MARK] == PROGRESS_FORMAT_VERSION:
        return line
    if line[_MARK] != 1:
        raise FanTanError(
            f"{path} has progress format {line[_MARK]}, which this release cannot read"
        )
    # Format 1 had no question. The match's digest fixes it, if each of a user's players has a
    # prompt that is text. Otherwise the move answers no question, and is asked for again.
    users = (one for one in players.get(line["match"], ()) if one.runs_users_code)
    is_fixed = all("{position}" in one.settings().get("prompt", "") for one in users)
    return line | {"question": None if is_fixed else "", "cut_off": 0, "token_limit": ""}


def _answer_in(line: dict[str, Any]) -> Answer:
    answer = Answer(*(line[name] for name in Answer._fields))
    kinds = list(Answer.__annotations__.values())
    if list(map(type, answer)) != kinds or not 0 <= answer.action < ACTIONS:
        raise ValueError
    return answer


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(parts), default=str).encode()).hexdigest()[:16]
