"""Keeping a match's worst games, so that they can be shown without asking anyone again."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fantan_env.arrays import Array
from fantan_env.game import Game
from fantan_env.game.driver import Driver

from ..bots import BOTS, Bot
from .match import Dealing
from .metrics import TALLIES, direction, headline

MOST_KEPT = 100


@dataclasses.dataclass(frozen=True)
class Worst:
    dealing: Dealing
    styles: Sequence[int | None]  # of the bots, by place: their moves are not kept but made again
    ranks: Array  # [game, (its result, minus its cards left, its number)], the worst first
    moves: Array  # [move, (its game's number, its turn's key, its action)]

    @classmethod
    def among(
        cls,
        dealing: Dealing,
        styles: Sequence[int | None],
        games: Array,
        tallies: Array,
        moves: Array,
    ) -> "Worst":
        metric = headline(dealing.rules)
        result, left = (tallies[:, TALLIES.index(name)] for name in (metric, "cards_left"))
        ranks = np.stack([direction(metric) * result, -left, games], axis=1)
        return cls(dealing, styles, *_fewest(ranks, moves))

    def __or__(self, other: "Worst") -> "Worst":
        both = np.concatenate([self.ranks, other.ranks]), np.concatenate([self.moves, other.moves])
        return Worst(self.dealing, self.styles, *_fewest(*both))

    def games(self, most: int) -> list[tuple[int, Game]]:
        """The worst, each with its number."""
        return [(number, self._played_again(number)) for number in self.ranks[:most, 2].tolist()]

    def _played_again(self, number: int) -> Game:
        kept = dict(self.moves[self.moves[:, 0] == number, 1:].tolist())
        driver = Driver(self.dealing.rules, 1, caller_sees_forced_turns=True)
        self.dealing.deal(driver, np.array([number]))
        game = driver.game(0)
        while not game.over:
            observations, masks, keys = driver.observe(driver.rows)
            style = self.styles[(game.seat - number) % game.rules.players]
            if style is None:
                action = kept.get(keys.item(), game.legal_actions()[0])
            else:
                action = Bot(game.rules, BOTS[style]).choose(observations, masks, keys).item()
            game.play(action)
            driver.advance(driver.rows, np.array([action]))
        return game


def _fewest(ranks: Array, moves: Array) -> tuple[Array, Array]:
    ranks = ranks[np.lexsort(ranks.T[::-1])[:MOST_KEPT]]
    return ranks, moves[np.isin(moves[:, 0], ranks[:, 2], kind="table")]
