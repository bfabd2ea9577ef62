"""A match is one agent against one table of opponents, over numbered shuffles.

Each shuffle is played from every seat, with the others in the same order leftward.
"""

import dataclasses
import threading
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import PolicyError, whole_number
from fantan_env.game import Game
from fantan_env.game.driver import Driver, for_each_place
from fantan_env.game.game import table_of
from fantan_env.game.keys import Stream, episode_keys
from fantan_env.rules import ENV_VERSION, Rules

from ..agent import Agent
from ..answers import Answer
from .entrants import Entrant
from .metrics import TALLIES, direction, headline, tallies_at
from .progress import SavedMoves, digest

MOST_DEALS, MOST_KEPT = 4_000_000, 100


def in_episodes(deals: int, rules: Rules) -> int:
    """How many shuffles make about this many deals, given that a series is many deals."""
    return max(2, deals // (1 + (rules.series_to or 0) // 4))


class Dealing(NamedTuple):
    """All that fixes a match's cards and its players' random numbers.

    Game `players * shuffle + seat` is that shuffle with the agent in that seat, counted from the
    dealer's left. The others draw the same numbers whoever the agent is. Its own depend on `copy`.
    """

    rules: Rules
    stream: Stream
    seed: int
    copy: int

    def deal(self, driver: Driver, games: Array) -> None:
        """Set these games at their first turn, with the agent's seat as each table's first."""
        players = self.rules.players
        driver.first_seats[:] = games % players
        salts = driver.by_seat(np.array([players + self.copy, *range(1, players)]))
        driver.salts[:] = salts * players + driver.first_seats[:, None]
        keys = episode_keys(self.stream, self.seed, games // players, np.zeros_like(games))
        driver.deal(driver.rows, keys, dealer=players - 1)


@dataclasses.dataclass(frozen=True)
class WorstGames:
    """The agent's worst games, kept so that they can be shown without asking anyone again."""

    dealing: Dealing
    bots: list[Agent | None]  # by place: their moves are not kept but made again
    ranks: Array  # [game, (its result, minus its cards left, its number)]
    moves: Array  # [move, (its game's number, its turn's key, its action)]

    def trimmed(self) -> "WorstGames":
        ranks = self.ranks[np.lexsort(self.ranks.T[::-1])[:MOST_KEPT]]
        moves = self.moves[np.isin(self.moves[:, 0], ranks[:, 2], kind="table")]
        return dataclasses.replace(self, ranks=ranks, moves=moves)

    def __or__(self, other: "WorstGames") -> "WorstGames":
        both = np.concatenate([self.ranks, other.ranks]), np.concatenate([self.moves, other.moves])
        return WorstGames(self.dealing, self.bots, *both).trimmed()

    def games(self, most: int) -> list[tuple[int, Game]]:
        """The worst first, each with its number."""
        return [(number, self._replayed(number)) for number in self.ranks[:most, 2].tolist()]

    def _replayed(self, number: int) -> Game:
        kept = dict(self.moves[self.moves[:, 0] == number, 1:].tolist())
        driver = Driver(self.dealing.rules, 1)
        driver.seat(self.bots)
        self.dealing.deal(driver, np.array([number]))
        game = driver.game(0)
        while not game.over:
            driver.tables[:] = table_of(game)
            key = driver.observe(driver.rows)[2].item()
            game.play(kept[key] if key in kept else driver.move_in(game, key))
        return game


class Played(NamedTuple):
    """What some of a match's shuffles gave."""

    tallies: Array  # the agent's `TALLIES`, as [shuffle, seat, tally]
    worst: WorstGames
    answers: list[tuple[bool, Answer]]  # that are counted, and whether each was the agent's own
    tables: Array | None  # as they ended, if they are wanted


@dataclasses.dataclass(frozen=True)
class Match:
    entrant: Entrant
    opponents: tuple[Entrant, ...]  # one for the whole table, or one for each seat leftward
    rules: Rules
    deals: int
    seed: int
    stream: Stream = Stream.EVALUATION
    luck_free: bool = False  # whether to keep its games, for that figure

    def __post_init__(self) -> None:
        whole_number("deals", self.deals, 2, MOST_DEALS)
        whole_number("seed", self.seed, 0, 2**63 - 1)
        for_each_place(self.opponents, self.rules.players - 1)

    @property
    def against(self) -> str:
        return ",".join(opponent.label for opponent in self.opponents)

    @property
    def slow(self) -> bool:
        return any(agent.slow for agent in self.lineup())

    def lineup(self) -> list[Agent]:
        others = for_each_place(self.opponents, self.rules.players - 1)
        return [entrant.agent(self.rules) for entrant in (self.entrant, *others)]

    def digest(self) -> str:
        """A hash of its rules, seed and players. It omits the length, so it can be extended."""
        parts: list[object] = [ENV_VERSION, self.rules.keywords(), self.stream, int(self.seed)]
        parts.append(self.entrant.copy)
        for entrant in (self.entrant, *self.opponents):
            agent = entrant.agent(self.rules)
            # An address may spell out a timeout or the like, which is free to change.
            name = None if "url" in agent.settings() else entrant.label
            parts.append((name, agent.sha256, "sample" in entrant.options, agent.settings()))
        return digest(parts)

    def games(self, shuffles: range) -> Array:
        return np.arange(shuffles.start * self.rules.players, shuffles.stop * self.rules.players)

    def play(
        self, shuffles: range, saved: SavedMoves | None = None, stop: threading.Event | None = None
    ) -> Played:
        rules, lineup, games = self.rules, self.lineup(), self.games(shuffles)
        dealing = Dealing(rules, self.stream, self.seed, self.entrant.copy)
        driver = _NotingDriver(rules, games, saved, stop)
        driver.seat(lineup)
        dealing.deal(driver, games)
        try:
            driver.advance(driver.rows)
        except PolicyError as error:
            game, shuffle = driver.game(error.row), games[error.row] // rules.players
            where = f"shuffle {shuffle}, deal {game.deal}, turn {len(game.moves) + 1}"
            error.args = (f"{error} (seat {game.seat} at {where})",)
            raise
        tallies, metric = tallies_at(rules, driver.tables, driver.first_seats), headline(rules)
        result, left = (tallies[:, TALLIES.index(name)] for name in (metric, "cards_left"))
        ranks = np.stack([direction(metric) * result, -left, games], axis=1)
        bots = [None if agent.bot_style is None else agent for agent in lineup]
        return Played(
            tallies.reshape(len(shuffles), rules.players, -1),
            WorstGames(dealing, bots, ranks, np.concatenate(driver.moves)).trimmed(),
            [(own, answer) for _, own, answer in sorted(driver.answers, key=lambda one: one[0])],
            driver.tables if self.luck_free else None,
        )


class _NotingDriver(Driver):
    """Keeps every move that an agent is asked for."""

    def __init__(
        self, rules: Rules, games: Array, saved: SavedMoves | None, stop: threading.Event | None
    ) -> None:
        super().__init__(rules, len(games))
        self.games, self.saved, self.stop = games, saved, stop
        self.moves: list[Array] = [np.empty((0, 3), np.int64)]
        self.answers: list[tuple[int, bool, Answer]] = []

    def ask(self, agent: Any, rows: Array, seen: Array, masks: Array, keys: Array) -> Array:
        if self.stop and self.stop.is_set():
            raise CancelledError
        if self.saved and (agent.slow or agent.runs_users_code):
            answers = self.saved.answers(agent, self.games[rows], seen, masks, keys)
        else:
            answers = agent.replies and agent.answers(seen, masks, keys)
        actions = masks.argmax(1) if answers else agent.decide(seen, masks, keys)
        for index, answer in answers or ():
            actions[index], row = answer.action, rows[index]
            if agent.replies:
                own = self.tables["seat"][row] == self.first_seats[row]
                self.answers.append((row, bool(own), answer))
        self.moves.append(np.stack([self.games[rows], keys, actions], axis=1))
        return actions
