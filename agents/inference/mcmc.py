"""Markov chain Monte Carlo (MCMC) over who holds the hidden cards.

A step deals a few of the hidden cards afresh, uniformly among the ways that fit the moves, and
keeps the result by Metropolis's rule (Metropolis et al., 1953), asking the opponent model itself.
That is reversible, so a chain that starts from a true draw stays one.
"""

from collections.abc import Iterator

import numpy as np

from fantan_env import Games
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys
from fantan_env.notation import CARDS, ROW

from .opponent_model import OpponentModel

# A world's choices are checked in stages, so that a bad one is dropped early.
_STAGES, _WORTH_A_STAGE = 4, 80
# The more cards the opponents have shown, the fewer can change hands at once. A step shakes this
# share of the hidden cards, divided by that number, but on average no fewer than so many cards.
_SHAKE, _FEWEST = 3.0, 4.0
# One suit's cards are shaken this much more than the others', which upsets fewer choices.
_FOCUS = 5.0


class Chains:
    """A chain for each of the `games`, which starts there and keeps what its viewer sees.

    A chain's draws depend on its key alone.
    """

    def __init__(
        self, games: Games, viewers: Array | int, opponents: OpponentModel, keys: Array
    ) -> None:
        self.games, self._opponents, self._hands = games.copy(), opponents, games.hands()
        self._viewers, self._keys, self._draws = np.full(len(games), viewers), keys, 0
        others = self._viewers[:, None] != np.arange(games.rules.players)
        self._fits = self._fits_of(games, others, np.full(len(games), -np.inf))

        hidden = (self._hands & others[:, :, None]).sum(axis=(1, 2))
        shown = (games.rewound(0).hands() & others[:, :, None]).sum(axis=(1, 2)) - hidden
        self._share = np.maximum(_SHAKE / np.maximum(shown, 1), _FEWEST / hidden)

    @property
    def log_likelihood(self) -> Array:
        """Of the opponents' moves in each chain's world."""
        return self._fits.sum(axis=1)

    def sample(self, number: int, thinning: int) -> Iterator[Games]:
        """Each chain's present world, and then one after every `thinning` steps, so many in all.

        Each has random numbers of its own for playing it out.
        """
        nothing = np.zeros((len(self.games), CARDS), bool)
        for drawn in range(number):
            for _ in range(thinning if drawn else 0):
                self.step()
            yield self.games.resample(self._viewers, self._next_keys(1)[:, 0], only=nothing)

    def step(self) -> None:
        draws, suits = self._next_keys(4 + CARDS), self.games.rules.suits
        luck, size, suit, each = np.split((draws[:, 1:] + 0.5) / 2.0**63, [1, 2, 3], axis=1)
        focus = np.where(np.arange(CARDS) // ROW == (suit * suits).astype(int), _FOCUS, 1)
        share = self._share[:, None] * 2 ** (2 * size - 1) * suits / (_FOCUS + suits - 1)
        offered = self.games.resample(self._viewers, draws[:, 0], only=each < share * focus)
        hands = offered.hands()
        changed = (hands != self._hands).any(axis=2)

        # A seat's moves depend on its own hand alone, so only the changed hands are looked at.
        needed = np.sum(self._fits, axis=1, where=changed) + np.log(luck[:, 0])
        fits = self._fits_of(offered, changed, needed)
        kept = fits.sum(axis=1) >= needed
        self.games[kept], self._hands[kept] = offered[kept], hands[kept]
        self._fits = np.where(changed & kept[:, None], fits, self._fits)

    def _next_keys(self, number: int) -> Array:
        self._draws += 1
        keys = child_keys(self._keys, np.array(self._draws))
        return child_keys(keys[:, None], np.arange(number))

    def _fits_of(self, games: Games, seats: Array, needed: Array) -> Array:
        """The log likelihood of these seats' moves, as [game, seat].

        A game is given up once its total has fallen below `needed`.
        """
        choices, players = games.choices(seats), games.rules.players
        places = (choices.seat - self._viewers[choices.game]) % players
        places = self._opponents.at(choices.game, places)
        asked = places, choices.observations, choices.masks, choices.action
        stages = 1 if self._opponents.cheap else np.clip(len(places) // _WORTH_A_STAGE, 1, _STAGES)
        fits, stage_of = np.zeros(seats.shape), choices.turn // players % stages
        for stage in range(stages):
            hopeful = (fits.sum(axis=1) >= needed)[choices.game]
            rows = hopeful & (stage_of == stage) if stages > 1 else slice(None)
            likelihoods = self._opponents.likelihoods(*(one[rows] for one in asked))
            with np.errstate(divide="ignore"):
                np.add.at(fits, (choices.game[rows], choices.seat[rows]), np.log(likelihoods))
        return fits
