"""Metropolis chains over who holds the hidden cards.

A world is one whole deal that fits all that a viewer has seen. It is as likely as the opponents'
moves would have been in it. A step deals a few of the hidden cards afresh, uniformly among the ways
that fit the moves, and keeps the result by Metropolis's rule. That is reversible, so a chain that
starts from a true draw stays one.
"""

import numpy as np

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys
from fantan_env.notation import CARDS, ROW

from .players import Lineup

_STAGES = 3  # in which a world's choices are checked, so that a bad one is dropped early
# The more cards the opponents have shown, the fewer can change hands at once. A step shakes this
# share of the hidden cards, divided by that number, but on average no fewer than so many cards.
_SHAKE, _FEWEST = 3.0, 4.0
# One suit's cards are shaken this much more than the others', which upsets fewer choices.
_FOCUS = 5.0


class Chains:
    """A chain for each of the `games`, which starts there and keeps what its viewer sees.

    A chain's draws depend on its key alone. Each opponent is taken to make any legal move on a
    share `stray` of its choices. A chain may move as if that share were at least `slack`, and its
    `log_weight` then makes up the difference.
    """

    def __init__(
        self,
        games: Games,
        viewers: Array,
        lineup: Lineup,
        keys: Array,
        stray: float = 0.0,
        slack: float = 0.0,
    ) -> None:
        self.games, self.viewers, self.lineup = games.copy(), viewers, lineup
        self._keys, self._strays, self._steps = keys, (max(stray, slack), stray), 0
        self._hands = games.hands()
        others = viewers[:, None] != np.arange(games.rules.players)
        # The logarithm of the chance of each seat's moves: with the slack, and without.
        self._fits = self._fits_of(games, others, np.full(len(games), -np.inf))

        hidden = (self._hands & others[:, :, None]).sum(axis=(1, 2))
        shown = (games.rewound(0).hands() & others[:, :, None]).sum(axis=(1, 2)) - hidden
        self._share = np.maximum(_SHAKE / np.maximum(shown, 1), _FEWEST / hidden)

    @property
    def log_chance(self) -> Array:
        """Of the opponents' moves in each chain's world."""
        return self._fits[0].sum(axis=1)

    @property
    def log_weight(self) -> Array:
        """Of each chain's world: 0 if there is no slack."""
        return self._fits[1].sum(axis=1) - self.log_chance

    def hands(self) -> Array:
        """Who holds which card in each chain's world, as booleans [chain, seat, 52]."""
        return self._hands

    def worlds(self) -> Games:
        """Each chain's world, with random numbers of its own for playing it out."""
        nothing = np.zeros((len(self.games), CARDS), bool)
        return self.games.resample(self.viewers, self._draws(1)[:, 0], only=nothing)

    def step(self) -> None:
        """Move every chain on."""
        draws = self._draws(4 + CARDS)
        luck, size, suit, each = np.split((draws[:, 1:] + 0.5) / 2.0**63, [1, 2, 3], axis=1)
        suits = self.games.rules.suits
        focus = np.where(np.arange(CARDS) // ROW == (suit * suits).astype(int), _FOCUS, 1)
        share = self._share[:, None] * 2 ** (2 * size - 1) * focus * suits / (_FOCUS + suits - 1)
        offered = self.games.resample(self.viewers, draws[:, 0], only=each < share)
        hands = offered.hands()
        changed = (hands != self._hands).any(axis=2)

        # A seat's moves depend on its own hand alone, so only the changed hands are looked at.
        needed = (self._fits[0] * changed).sum(axis=1) + np.log(luck[:, 0])
        fits = self._fits_of(offered, changed, needed)
        kept = fits[0].sum(axis=1) >= needed
        self.games[kept] = offered[kept]
        self._hands = np.where(kept[:, None, None], hands, self._hands)
        self._fits = np.where(kept[:, None] & changed, fits, self._fits)

    def _draws(self, number: int) -> Array:
        self._steps += 1
        keys = child_keys(self._keys, np.array(self._steps))
        return child_keys(keys[:, None], np.arange(number))

    def _fits_of(self, games: Games, seats: Array, needed: Array) -> Array:
        """As [2, game, seat]. A game is given up once its total has fallen below `needed`."""
        choices = games.choices(seats)
        places = (choices.seat - self.viewers[choices.game]) % games.rules.players
        options = choices.masks.sum(axis=1)
        fits = np.zeros((2, *seats.shape))
        stages = 1 if self.lineup.cheap else _STAGES
        stage_of = choices.turn // games.rules.players % stages
        for stage in range(stages):
            hopeful = fits[0].sum(axis=1) >= needed
            rows = np.flatnonzero(hopeful[choices.game] & (stage_of == stage))
            seen = choices.observations[rows], choices.masks[rows]
            exact = self.lineup.chances(places[rows], *seen, choices.action[rows])
            for total, stray in zip(fits, self._strays, strict=True):
                with np.errstate(divide="ignore"):
                    logarithms = np.log((1 - stray) * exact + stray / options[rows])
                np.add.at(total, (choices.game[rows], choices.seat[rows]), logarithms)
        return fits
