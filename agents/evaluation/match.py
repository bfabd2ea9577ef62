"""A match is one agent against one table of opponents, over numbered shuffles."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, whole_number
from fantan_env.game.driver import Driver
from fantan_env.game.keys import Stream, episode_keys
from fantan_env.rules import Rules

from ..agent import Agent
from .entrants import Entrant

MOST_DEALS = 4_000_000


class Dealing(NamedTuple):
    """All that fixes a match's cards and its players' random numbers.

    Game `players * shuffle + seat` is that shuffle with the agent in that seat, counted from the
    dealer's left. The others draw the same numbers whoever the agent is. Its own depend on `copy`.
    """

    rules: Rules
    stream: Stream
    seed: int
    copy: int

    def places(self, games: Array) -> Array:
        """For each seat of these games, how far it is to the agent's left."""
        return (np.arange(self.rules.players) - games[:, None]) % self.rules.players

    def deal(self, driver: Driver, games: Array) -> None:
        """Set these games at their first turn, with the agent's seat as each table's first."""
        players, places = self.rules.players, self.places(games)
        driver.first_seats[:] = games % players
        salts = np.where(places, places, players + self.copy)
        driver.salts[:] = salts * players + driver.first_seats[:, None]
        keys = episode_keys(self.stream, self.seed, games // players, np.zeros_like(games))
        driver.deal(driver.rows, keys, dealer=players - 1)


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
        if len(self.opponents) not in (1, self.rules.players - 1):
            raise FanTanError(
                f"a table of {self.rules.players} needs one opponent or {self.rules.players - 1}, "
                f"not {len(self.opponents)}: {self.against}"
            )

    @property
    def against(self) -> str:
        return ",".join(opponent.label for opponent in self.opponents)

    @property
    def slow(self) -> bool:
        return any(agent.slow for agent in self.lineup())

    @property
    def dealing(self) -> Dealing:
        return Dealing(self.rules, self.stream, self.seed, self.entrant.copy)

    def lineup(self) -> list[Agent]:
        others = self.opponents * ((self.rules.players - 1) // len(self.opponents))
        return [entrant.agent(self.rules) for entrant in (self.entrant, *others)]
