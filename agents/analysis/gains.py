"""What an agent's moves gain over a reference policy's, without the luck of the cards.

An agent's expected result is the reference's, plus the expected gain of each move on which it
departs from the reference, who makes all later moves (the performance difference lemma). A gain is
averaged over worlds that the agent could not tell from the true one. They come from a chain that
starts at the true deal and leaves the worlds as likely as the opponents' moves make them. So each
is as good a draw as the true deal, and nothing is biased however slowly the chain moves.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game import Choices
from fantan_env.game.keys import checked_seed, child_keys
from fantan_env.notation import ACTIONS

from ..statistics import Estimate, unseen
from .chains import Chains
from .kinds import Departures, kinds_of, stages_of
from .players import Lineup, odds_of, require_probabilities

# For each departure: the worlds, and the chain's steps before each.
_AMONG_BOTS, _AMONG_NETWORKS, _AMONG_SAMPLERS = (50, 10), (14, 7), (30, 2)
# The true deal's share. Where nobody draws lots, its gains largely cancel over a game.
_TRUE_DEAL = 0.2
_AT_ONCE = 1024  # games
_TRIAL_DEALS = 100  # in which the effect of one move is measured


class Gains(NamedTuple):
    """What an agent's moves gained over the reference's, in the rules' reward."""

    total: Array  # for each game
    departures: Departures


class LuckFree:
    """Measures finished games against one reference policy.

    An agent's expected reward is `baseline` plus the mean total of its `gains`. `opponents` is the
    agent that played the other seats, or a list leftward from the seat that is judged. `reference`
    is by default the first of them. All must know their `probabilities`. `effort` scales the work.
    """

    def __init__(
        self, rules: Rules, opponents: Any, reference: Any = None, *, effort: float = 1.0
    ) -> None:
        if rules.series_to:
            raise FanTanError(
                "luck-free figures are for single deals: in a series, a move also changes how many "
                "deals follow. Leave out series_to, or use the plain figure"
            )
        if not 0 < effort <= 1000:
            raise FanTanError(f"effort must be above 0 and at most 1000, not {effort!r}")
        self.lineup = Lineup.of(rules, opponents, reference)
        self.rules, self.reference = rules, self.lineup.own
        require_probabilities(self.reference)
        sure = _never_draw(self.lineup, rules)
        usual = _AMONG_BOTS if self.lineup.cheap else _AMONG_NETWORKS
        worlds, self._steps = usual if sure else _AMONG_SAMPLERS
        self._worlds, self._true_share = math.ceil(worlds * effort), _TRUE_DEAL * sure

    def check(self, games: Games, seats: Any) -> None:
        """Raise `FanTanError` unless these are games played to their ends, and seats at them."""
        if not isinstance(games, Games) or games.rules != self.rules or not games.over.all():
            raise FanTanError(f"luck-free figures need finished Games under {self.rules}")
        if games.hands().sum(axis=2).min(axis=1).any():
            raise FanTanError("a game that ended in a forfeit has no luck-free figure")
        if np.shape(seats) not in ((), (len(games),)):
            raise FanTanError(f"give one seat, or one for each of {len(games)} games")
        for seat in np.unique(seats).tolist():
            whole_number("a seat", seat, 0, self.rules.players - 1)

    def gains(
        self,
        games: Games,
        seats: Any,
        seed: int = 0,
        on_progress: Callable[[float], None] | None = None,
    ) -> Gains:
        """What the moves of one seat, or of a seat for each game, gained over the reference's."""
        self.check(games, seats)
        seats, parts = np.broadcast_to(seats, len(games)), []
        keys = child_keys(checked_seed(seed), np.arange(len(games)))
        for start in range(0, len(games), _AT_ONCE):
            rows = slice(start, start + _AT_ONCE)
            part = self._departures(games[rows], seats[rows], keys[rows])
            parts.append(part._replace(game=part.game + start))
            if on_progress:
                on_progress(min(1, rows.stop / len(games)))
        found = Departures(*map(np.concatenate, zip(*parts, strict=True)))
        return Gains(np.bincount(found.game, found.gain, len(games)).astype(float), found)

    def baseline(self, deals: int, seed: int = 0) -> Estimate:
        """The reference's own reward for a deal, over so many fresh shuffles, each from every seat.

        Where all play alike and the rewards sum to zero, that is exactly 0 and nothing is played.
        """
        return self.lineup.par(self.rules, whole_number("deals", deals, 2), seed)

    def _departures(self, games: Games, seats: Array, keys: Array) -> Departures:
        self._check_opponents(games, seats)
        choices = games.choices(seats)
        odds = odds_of(self.reference, choices.observations, choices.masks)
        departs = odds[np.arange(len(odds)), choices.action] < 1
        choices = Choices(*(field[departs] for field in choices))
        positions, played = games[choices.game].rewound(choices.turn), choices.action
        keys = child_keys(keys[choices.game], choices.turn)
        gain = self._gain(positions, played, keys) if departs.any() else np.zeros(0)
        sorts = stages_of(positions), kinds_of(positions, played)
        usual = odds[departs].argmax(axis=1)
        return Departures(choices.game, choices.turn, *sorts, played, usual, gain)

    def _check_opponents(self, games: Games, seats: Array) -> None:
        theirs = games.choices(seats[:, None] != np.arange(self.rules.players))
        places = (theirs.seat - seats[theirs.game]) % self.rules.players
        chances = self.lineup.chances(places, theirs.observations, theirs.masks, theirs.action)
        for row in np.flatnonzero(chances == 0)[:1]:
            raise FanTanError(
                f"seat {theirs.seat[row]} played {self.rules.name(theirs.action[row])}, which "
                f"{self.lineup.agents[places[row]].name} never would there, so a luck-free figure "
                "would be biased. Name the opponents who played, with their true probabilities"
            )

    def _gain(self, positions: Games, played: Array, keys: Array) -> Array:
        seats, play_out = positions.seat, self.lineup.play_out
        chains = Chains(positions, seats, self.lineup, keys)

        def gain_now() -> Array:
            worlds = chains.worlds()
            return play_out(worlds, seats, played) - play_out(worlds, seats)

        gain = self._true_share * gain_now()
        for _ in range(self._worlds):
            chains.step(self._steps)
            gain += (1 - self._true_share) / self._worlds * gain_now()
        return gain


def missed_departures(rules: Rules, games: int) -> float:
    """The margin for departures too rare to have shown their spread in so many games.

    Without it, an agent that seldom departs has an interval that is far too narrow, or none.
    """
    return unseen(_swing(rules), games)


@functools.cache
def _swing(rules: Rules) -> float:
    """How far one changed move shifts a deal's reward: the root mean square, among `heuristic`."""
    games = Games(_TRIAL_DEALS, seed=0, rules=rules)
    rewards, choices = games.play_out("heuristic"), games.choices()
    rows, moves = np.nonzero(choices.masks * (np.arange(ACTIONS) != choices.action[:, None]))
    if not len(rows):
        return 0.0
    game, seat = choices.game[rows], choices.seat[rows]
    changed = games[game].rewound(choices.turn[rows]).value_deal("heuristic", moves)
    return math.sqrt(np.mean((changed[np.arange(len(rows)), seat] - rewards[game, seat]) ** 2))


def _never_draw(lineup: Lineup, rules: Rules) -> bool:
    """Whether the opponents are sure of their moves in a few trial deals."""
    games = Games(4, seed=0, rules=rules)
    games.play_out("random")
    seen = games.choices()
    odds = (odds_of(agent, seen.observations, seen.masks) for agent in set(lineup.opponents))
    return all(np.isin(rows, (0, 1)).all() for rows in odds)
