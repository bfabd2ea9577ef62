"""Luck-free results where the opponents differ from table to table, or from deal to deal.

A game is worth what the reference expects from its seat at its table, plus its `gains` there. The
reference is always the strongest built-in agent. So each game can be measured as soon as it ends,
and agents that meet the same tables have the same baseline, which cancels from their difference.
"""

from collections.abc import Sequence

import numpy as np

from fantan_env import Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.driver import Driver
from fantan_env.game.keys import child_keys
from fantan_env.game.play_outs import deal_values

from ..agent import Player
from ..inference.chains import Chains
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values
from .advice import require_probabilities, strongest
from .gains import Departures, departures_in, require_single_deals

# Fresh deals for each game's baseline; worlds for each departure; the chain's steps before each.
_AMONG_BOTS, _AMONG_OTHERS = (16, 16, 10), (8, 12, 3)
_AT_ONCE = 512  # games


class LuckFreeTables:
    """Measures games at tables whose opponents are drawn from among `members`."""

    def __init__(self, rules: Rules, members: Sequence[Player]) -> None:
        require_single_deals(rules)
        require_probabilities(*members)
        self.rules, self.reference = rules, strongest(rules)
        effort = _AMONG_BOTS if OpponentModel(tuple(members)).cheap else _AMONG_OTHERS
        self._fresh, self._worlds, self._steps = effort

    def measure(
        self, games: Games, seats: Array, opponents: OpponentModel, keys: Array
    ) -> tuple[Array, Departures]:
        """Each finished game's baseline, and the departures of the player in its seat.

        `opponents` has a seating for each game, and they must stand as they did in it. The games
        share a dealer, and those with one key share the fresh shuffles of their baselines.
        """
        baselines, parts = [], []
        for start in range(0, len(games), _AT_ONCE):
            rows = slice(start, start + _AT_ONCE)
            others = opponents.of_worlds(rows)
            baselines.append(self._baselines(seats[rows], others, keys[rows], games[0].dealer))
            own_keys = child_keys(keys[rows], self._fresh + seats[rows])
            part = departures_in(
                games[rows], seats[rows], own_keys, others, self.reference, self._gain
            )
            parts.append(part._replace(game=part.game + start))
        return np.concatenate(baselines), Departures.of(parts)

    def _baselines(self, seats: Array, opponents: OpponentModel, keys: Array, dealer: int) -> Array:
        assert opponents.seatings is not None
        game = np.arange(len(seats)).repeat(self._fresh)
        fresh = Driver(self.rules, len(game))
        fresh.deal(fresh.rows, child_keys(keys[game], fresh.rows % self._fresh), dealer)
        lineup, picks = (self.reference, *opponents.agents), opponents.seatings[game]
        values = deal_values(self.rules, fresh.tables, lineup, first_seats=seats[game], picks=picks)
        return values[fresh.rows, seats[game]].reshape(len(seats), -1).mean(axis=1)

    def _gain(
        self, positions: Games, played: Array, keys: Array, opponents: OpponentModel
    ) -> Array:
        """All the worlds are played out together, since there may be few positions."""
        chains = Chains(positions, positions.seat, opponents, keys)
        drawn = [chains.worlds()]
        for _ in range(self._worlds - 1):
            chains.step(self._steps)
            drawn.append(chains.worlds())
        worlds, position = Games.of(drawn), np.tile(np.arange(len(played)), self._worlds)
        players = opponents.of_worlds(position), self.reference
        gains = action_values(worlds, played[position], *players)
        gains -= action_values(worlds, None, *players)
        return np.bincount(position, gains) / self._worlds


def opponents_at(driver: Driver) -> OpponentModel:
    """Those who sit at each of a driver's tables, leftward of its first seat."""
    numbers, picks = np.unique(driver.seating[:, 1:], return_inverse=True)
    seatings = np.zeros_like(driver.seating)
    seatings[:, 1:] = 1 + picks.reshape(len(seatings), -1)
    agents = tuple(driver.players[number - 1] for number in numbers)
    return OpponentModel(agents, seatings=seatings)
