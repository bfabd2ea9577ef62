"""Saving a slow agent's moves as they come, so that a second run asks for none of them again.

The file has a line of JSON for each move. Lines are only ever added, by any number of workers.
"""

import collections
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.notation import ACTIONS
from fantan_env.rules import ENV_VERSION

from ..agent import Agent
from ..language.agent import TextAgent
from ..language.replies import Answer
from .entrants import Entrant
from .match import Match

PROGRESS_FORMAT_VERSION = 2
MOST_BYTES = 1_000_000_000

# By the game's number, and then the turn's key and question. Format 1 recorded no question.
Answers = dict[int, dict[tuple[int, str | None], Answer]]
_ADDED_IN_2 = {"question": None, "cut_off": 0, "token_limit": ""}


@dataclasses.dataclass(frozen=True)
class Saved:
    """The part of the file that concerns some games of one match."""

    path: Path
    match: str
    answers: Answers
    name_fixes_questions: bool  # so that a move which was saved without its question can be used

    def answer(self, game: int, key: int, question: str, mask: Array) -> Answer | None:
        known = self.answers.get(game, {})
        unchecked = known.get((key, None)) if self.name_fixes_questions else None
        answer = known.get((key, question), unchecked)
        if answer and not mask[answer.action]:
            raise FanTanError(f"{self.path} is damaged: it has an illegal move in game {game}")
        return answer

    def add(self, game: int, key: int, question: str, answer: Answer) -> None:
        turn = {"match": self.match, "game": int(game), "key": int(key), "question": question}
        line = {"fantan_progress": PROGRESS_FORMAT_VERSION} | turn | answer._asdict()
        with open(self.path, "ab") as file:
            file.write(json.dumps(line).encode() + b"\n")


class Progress:
    """A progress file, read once. It must be empty, or hold some of these matches."""

    def __init__(self, path: Path, matches: Sequence[Match]) -> None:
        self.path, self.moves = path.absolute(), 0
        self._answers: dict[str, Answers] = collections.defaultdict(dict)
        if path.exists():
            self._read(path)
        if self.moves and not self._answers.keys() & map(name_of, matches):
            raise FanTanError(
                f"{path} was saved with other agents, rules or seed; delete it or name another file"
            )

    def saved(self, match: Match, shuffles: range) -> Saved:
        name, players = name_of(match), match.rules.players
        games, known = range(shuffles.start * players, shuffles.stop * players), self._answers[name]
        answers = {game: known[game] for game in games if game in known}
        prompts = [agent.prompt for agent in match.lineup() if isinstance(agent, TextAgent)]
        return Saved(self.path, name, answers, not any(map(callable, prompts)))

    def _read(self, path: Path) -> None:
        if path.stat().st_size > MOST_BYTES:
            raise FanTanError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
        whole, _, torn = path.read_bytes().rpartition(b"\n")
        for number, line in enumerate(whole.splitlines(), 1):
            try:
                if line.strip():
                    self._note(json.loads(line))
            except FanTanError as error:
                raise FanTanError(f"{path} {error}") from None
            except (KeyError, RecursionError, TypeError, ValueError):
                raise FanTanError(f"{path}, line {number}, is damaged; delete that line") from None
        if torn:  # by a crash, and the next line must not be joined to it
            os.truncate(path, path.stat().st_size - len(torn))

    def _note(self, line: dict[str, Any]) -> None:
        if (version := line["fantan_progress"]) not in (1, PROGRESS_FORMAT_VERSION):
            raise FanTanError(f"has progress format {version}, which this release cannot read")
        line = line | _ADDED_IN_2 if version == 1 else line
        answer = Answer(*(line[name] for name in Answer._fields))
        kinds = list(Answer.__annotations__.values())
        if list(map(type, answer)) != kinds or not 0 <= answer.action < ACTIONS:
            raise ValueError
        turn = line["key"], line["question"]
        self._answers[line["match"]].setdefault(line["game"], {}).setdefault(turn, answer)
        self.moves += 1


def question_for(agent: Agent, observation: Array, mask: Array, row: int) -> str:
    """A hash of what an agent is asked: the position, and a text agent's model and prompt."""
    words = agent.question(observation, mask, row) if isinstance(agent, TextAgent) else ()
    return digest([observation.tobytes().hex(), *words])


def name_of(match: Match) -> str:
    """A match's rules, seed and players. It leaves out the length, so a match can be extended."""
    players = [_about(entrant, match) for entrant in (match.entrant, *match.opponents)]
    dealing = match.rules.keywords(), match.stream, int(match.seed), match.entrant.copy
    return digest([ENV_VERSION, *dealing, *players])


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(parts), default=str).encode()).hexdigest()[:16]


def _about(entrant: Entrant, match: Match) -> object:
    agent = entrant.agent(match.rules)
    settings = agent.settings() if isinstance(agent, TextAgent) else {}
    # An endpoint's name may spell out its timeout or concurrency, which are free to change.
    name = None if "url" in settings else entrant.label
    return name, agent.sha256, "sample" in entrant.options, settings
