"""Playing shuffles: each one from every seat, with the others in the same order leftward."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.game.driver import Driver

from ..agent import Agent, PolicyError
from ..language.agent import TextAgent
from ..language.replies import Answer
from .entrants import is_users_code
from .match import Match
from .metrics import tallies_at
from .progress import Saved, question_for
from .worst import Worst


class Played(NamedTuple):
    """What some shuffles gave."""

    tallies: Array  # the agent's `TALLIES`, as [shuffle, seat, tally]
    worst: Worst
    answers: list[tuple[bool, Answer]]  # of text agents, and whether each was the scored agent's
    tables: Array | None  # as they ended, if they are wanted


def play_shuffles(
    match: Match, shuffles: range, saved: Saved | None = None, stop: threading.Event | None = None
) -> Played:
    players, lineup, dealing = match.rules.players, match.lineup(), match.dealing
    games = np.arange(shuffles.start * players, shuffles.stop * players)
    notes = _Notes(match, games, saved, stop)
    notes.seat(lineup)
    dealing.deal(notes, games)
    try:
        notes.advance(notes.rows)
    except PolicyError as error:
        game, shuffle = notes.game(error.row), games[error.row] // players
        where = f"shuffle {shuffle}, deal {game.deal}, turn {len(game.moves) + 1}"
        error.args = (f"{error} (seat {game.seat} at {where})",)
        raise
    tallies = tallies_at(match.rules, notes.tables, games % players)
    moves = np.concatenate([np.empty((0, 3), np.int64), *notes.moves])
    return Played(
        tallies.reshape(len(shuffles), players, -1),
        Worst.among(dealing, [agent.bot_style for agent in lineup], games, tallies, moves),
        [(own, answer) for _, own, answer in sorted(notes.answers, key=lambda one: one[0])],
        notes.tables if match.luck_free else None,
    )


class _Notes(Driver):
    """Keeps every move that an agent is asked for."""

    def __init__(
        self, match: Match, games: Array, saved: Saved | None, stop: threading.Event | None
    ) -> None:
        super().__init__(match.rules, len(games))
        self.games, self.saved, self.stop = games, saved, stop
        self.moves: list[Array] = []
        self.answers: list[tuple[int, bool, Answer]] = []

    def ask(self, agent: Any, rows: Array, seen: Array, masks: Array, keys: Array) -> Array:
        if self.stop and self.stop.is_set():
            raise CancelledError
        if isinstance(agent, TextAgent) or (self.saved and (agent.slow or is_users_code(agent))):
            actions = masks.argmax(1)
            for index, answer in self._answers(agent, self.games[rows], seen, masks, keys):
                actions[index], row = answer.action, rows[index]
                if isinstance(agent, TextAgent):
                    own = self.tables["seat"][row] == self.first_seats[row]
                    self.answers.append((row, bool(own), answer))
        else:
            actions = agent.decide(seen, masks, keys)
        self.moves.append(np.stack([self.games[rows], keys, actions], axis=1))
        return actions

    def _answers(
        self, agent: Agent, games: Array, seen: Array, masks: Array, keys: Array
    ) -> Iterator[tuple[int, Answer]]:
        """Those that were saved, and then new ones, each of which is saved as it comes."""
        wanted, turns = [], []
        for index, mask in enumerate(masks):
            question = question_for(agent, seen[index], mask, index) if self.saved else ""
            turns.append((games[index], keys[index], question))
            if answer := self.saved and self.saved.answer(*turns[index], mask):
                yield index, answer
            else:
                wanted.append(index)
        singly = getattr(agent, "takes_one_at_a_time", False)
        for part in [[index] for index in wanted] if singly else [wanted]:
            try:
                for place, answer in _asked(agent, seen[part], masks[part], keys[part]):
                    if self.saved:
                        self.saved.add(*turns[part[place]], answer)
                    yield part[place], answer
            except PolicyError as error:
                error.row = part[error.row]
                raise


def _asked(agent: Agent, *position: Array) -> Iterator[tuple[int, Answer]]:
    if isinstance(agent, TextAgent):
        return agent.answers(*position)
    return enumerate(map(Answer, agent.decide(*position).tolist()))
