"""Luck-free results where the opponents differ from table to table, or from deal to deal.

A game is worth what the reference expects from its seat at its table, plus its `gains` there. The
reference is always the strongest built-in agent. So each game can be measured as soon as it ends,
and agents that meet the same tables have the same baseline, which cancels from their difference.
"""

from collections.abc import Sequence

import numpy as np

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.game.driver import Driver
from fantan_env.game.games import games_at
from fantan_env.game.keys import child_keys
from fantan_env.game.play_outs import deal_values

from ..agent import Player
from ..inference.opponent_model import OpponentModel
from .advice import strongest
from .luck_free_engine import Departures, Sampling, departures_in

# Fresh deals for each game's baseline; worlds for each departure; the chain's steps before each.
_AMONG_BOTS, _AMONG_OTHERS = (16, 16, 10), (8, 12, 3)
_AT_ONCE = 512  # games


class SittingMeter:
    """Measures the games that end at a driver's tables: all at once, unless an opponent learns.

    `members` are all who may be opponents. There is a key for each game that is to come, and games
    that have the same key share the fresh shuffles of their baselines.
    """

    def __init__(self, driver: Driver, members: Sequence[Player], keys: Array) -> None:
        self.reference, self._driver, self._keys = strongest(driver.rules), driver, keys
        effort = _AMONG_BOTS if OpponentModel(tuple(members)).cheap else _AMONG_OTHERS
        self._fresh, worlds, thinning = effort
        # There may be few positions, so all their worlds are played out together.
        self._sampling = Sampling(np.ones(worlds), thinning, at_once=worlds)
        self._opponents = _opponents_at(driver)
        learners = np.array([False, *(one.learns for one in driver.players)])
        self._changing = learners[driver.seating[:, 1:]].any(axis=1)  # by table
        self._baselines = np.empty(len(keys))
        self._waiting: list[tuple[Array, Games]] = []
        self._found: list[Departures] = []

    def note(self, numbers: Array) -> None:
        """The games with these numbers have just ended at the tables, and nobody has been told."""
        self._waiting.append((numbers, games_at(self._driver.rules, self._driver.tables).copy()))
        if self._changing.any():
            self._measure()

    def results(self, sitting: int) -> tuple[Array, Departures]:
        """The luck-free rewards as [sitting, place], and the departures of all the games."""
        if self._waiting:
            self._measure()
        found = Departures.of(self._found)
        baselines = self._baselines.reshape(-1, sitting, self._driver.rules.players)
        # A table that stays the same has one baseline for its whole sitting.
        same = ~self._changing.reshape(len(baselines), -1).any(axis=1)
        baselines[same] = baselines[same].mean(axis=1, keepdims=True)
        gains = np.bincount(found.game, found.gain, baselines.size).reshape(baselines.shape)
        return (baselines + gains).mean(axis=2), found

    def _measure(self) -> None:
        numbered, ended = zip(*self._waiting, strict=True)
        games, self._waiting = Games.of(ended), []
        for start in range(0, len(games), _AT_ONCE):
            rows = np.arange(start, min(start + _AT_ONCE, len(games)))
            numbers, tables = np.concatenate(numbered)[rows], rows % len(self._driver.rows)
            seats, opponents = self._driver.first_seats[tables], self._opponents.of_worlds(tables)
            keys = self._keys[numbers]
            self._baselines[numbers] = self._par(seats, opponents, keys, games[0].dealer)
            keys = child_keys(keys, self._fresh + seats)
            found = departures_in(
                games[rows], seats, keys, opponents, self.reference, self._sampling
            )
            self._found.append(found._replace(game=numbers[found.game]))

    def _par(self, seats: Array, opponents: OpponentModel, keys: Array, dealer: int) -> Array:
        """What the reference makes in each seat, among its opponents, on fresh shuffles."""
        assert opponents.seatings is not None
        rules, game = self._driver.rules, np.arange(len(seats)).repeat(self._fresh)
        fresh = Driver(rules, len(game))
        fresh.deal(fresh.rows, child_keys(keys[game], fresh.rows % self._fresh), dealer)
        lineup, picks = (self.reference, *opponents.agents), opponents.seatings[game]
        values = deal_values(rules, fresh.tables, lineup, first_seats=seats[game], picks=picks)
        return values[fresh.rows, seats[game]].reshape(len(seats), -1).mean(axis=1)


def _opponents_at(driver: Driver) -> OpponentModel:
    """Those who sit at each of a driver's tables, leftward of its first seat."""
    numbers, picks = np.unique(driver.seating[:, 1:], return_inverse=True)
    seatings = np.zeros_like(driver.seating)
    seatings[:, 1:] = 1 + picks.reshape(len(seatings), -1)
    agents = tuple(driver.players[number - 1] for number in numbers)
    return OpponentModel(agents, seatings=seatings)
