"""What an agent's moves gain over a reference policy's, without the luck of the cards.

An agent's expected result is the reference's, plus the advantage of each move on which it departs
from the reference, who is the rollout policy (the performance difference lemma: Kakade and
Langford, 2002). An advantage is averaged over worlds that the agent could not tell from the true
one. They come from a chain that starts at the true deal and leaves the worlds as likely as the
opponents' moves make them. So each is as good a draw as the true deal, and nothing is biased
however slowly the chain moves.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fantan_env import PASS, FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game import Choices
from fantan_env.game.keys import checked_seed, child_keys
from fantan_env.notation import ACTIONS, CARDS, ROW

from ..agent import Player
from ..inference.chains import Chains
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values, par
from ..support.statistics import Estimate, unseen
from .advice import assumed, require_probabilities

STAGES = ("early", "middle", "late")  # by thirds of the deck on the table
KINDS = (
    "passes",
    "starts a row",
    "ends a row",
    "opens its own next card",
    "leads to a card of its own",
    "helps only others",
)

# For each departure: the worlds, and the chain's steps before each.
_AMONG_BOTS, _AMONG_NETWORKS, _AMONG_SAMPLERS = (50, 10), (14, 7), (30, 2)
# The true deal's share. Where nobody draws lots, its gains largely cancel over a game.
_TRUE_DEAL = 0.2
_AT_ONCE = 1024  # games
_TRIAL_DEALS = 100  # in which the effect of one move is measured


class Departures(NamedTuple):
    """Moves that the reference might not have made. Each field has a row for each."""

    game: Array
    turn: Array
    stage: Array  # an index into STAGES
    kind: Array  # of the move played, as an index into KINDS
    played: Array
    usual: Array  # the reference's likeliest move
    gain: Array  # in expected reward, over leaving the move to the reference; a loss is negative

    @classmethod
    def of(cls, parts: Iterable["Departures"]) -> "Departures":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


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
        require_single_deals(rules)
        if not 0 < effort <= 1000:
            raise FanTanError(f"effort must be above 0 and at most 1000, not {effort!r}")
        self.rules = rules
        self.opponents, self.reference = assumed(rules, opponents, reference)
        require_probabilities(self.reference)
        sure = _never_draw(self.opponents, rules)
        usual = _AMONG_BOTS if self.opponents.cheap else _AMONG_NETWORKS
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
            part = departures_in(
                games[rows], seats[rows], keys[rows], self.opponents, self.reference, self._gain
            )
            parts.append(part._replace(game=part.game + start))
            if on_progress:
                on_progress(min(1, rows.stop / len(games)))
        found = Departures.of(parts)
        return Gains(np.bincount(found.game, found.gain, len(games)).astype(float), found)

    def baseline(self, deals: int, seed: int = 0) -> Estimate:
        """The reference's own reward for a deal, over so many fresh shuffles, each from every seat.

        Where all play alike and the rewards sum to zero, that is exactly 0 and nothing is played.
        """
        return par(
            self.rules, self.opponents, self.reference, whole_number("deals", deals, 2), seed
        )

    def _gain(
        self, positions: Games, played: Array, keys: Array, opponents: OpponentModel
    ) -> Array:
        chains = Chains(positions, positions.seat, opponents, keys)
        players = opponents, self.reference

        def gain_now() -> Array:
            worlds = chains.worlds()
            return action_values(worlds, played, *players) - action_values(worlds, None, *players)

        gain = self._true_share * gain_now()
        for _ in range(self._worlds):
            chains.step(self._steps)
            gain += (1 - self._true_share) / self._worlds * gain_now()
        return gain


def require_single_deals(rules: Rules) -> None:
    if rules.series_to:
        raise FanTanError(
            "luck-free figures are for single deals: in a series, a move also changes how many "
            "deals follow. Leave out series_to, or use the plain figure"
        )


def departures_in(
    games: Games,
    seats: Array,
    keys: Array,
    opponents: OpponentModel,
    reference: Player,
    gain_of: Callable[[Games, Array, Array, OpponentModel], Array],
) -> Departures:
    """Those of each game's seat. `gain_of` values the moves that were played in some positions."""
    _check_opponents(games, seats, opponents)
    choices = games.choices(seats)
    probabilities = reference.chances(choices.observations, choices.masks)
    departs = probabilities[np.arange(len(probabilities)), choices.action] < 1
    choices = Choices(*(field[departs] for field in choices))
    positions, played = games[choices.game].rewound(choices.turn), choices.action
    keys, opponents = (
        child_keys(keys[choices.game], choices.turn),
        opponents.of_worlds(choices.game),
    )
    gain = gain_of(positions, played, keys, opponents) if departs.any() else np.zeros(0)
    sorts = _stages_of(positions), _kinds_of(positions, played)
    usual = probabilities[departs].argmax(axis=1)
    return Departures(choices.game, choices.turn, *sorts, played, usual, gain)


def _check_opponents(games: Games, seats: Array, opponents: OpponentModel) -> None:
    rules = games.rules
    theirs = games.choices(seats[:, None] != np.arange(rules.players))
    places = opponents.at(theirs.game, (theirs.seat - seats[theirs.game]) % rules.players)
    likelihoods = opponents.likelihoods(places, theirs.observations, theirs.masks, theirs.action)
    for row in np.flatnonzero(likelihoods == 0)[:1]:
        raise FanTanError(
            f"seat {theirs.seat[row]} played {rules.name(theirs.action[row])}, which "
            f"{opponents.names[places[row] - 1]} never would there, so a luck-free figure "
            "would be biased. Name the opponents who played, with their true probabilities"
        )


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


def _never_draw(opponents: OpponentModel, rules: Rules) -> bool:
    """Whether the opponents are sure of their moves in a few trial deals."""
    games = Games(4, seed=0, rules=rules)
    games.play_out("random")
    seen = games.choices()
    asked = (agent.chances(seen.observations, seen.masks) for agent in set(opponents.agents))
    return all(np.isin(probabilities, (0, 1)).all() for probabilities in asked)


def _stages_of(games: Games) -> Array:
    """The stage of each game's deal, as an index into `STAGES`."""
    deck = games.rules.deck_size
    return (deck - games.hands().sum(axis=(1, 2))) * len(STAGES) // deck


def _kinds_of(games: Games, actions: Array) -> Array:
    """The kind of each mover's action, as an index into `KINDS`: the first that fits."""
    ranks = games.rules.ranks
    start, (suit, place) = ranks.index(games.rules.start_rank), np.divmod(actions[:, None], ROW)
    cards = np.arange(CARDS)
    further = (cards % ROW - place) * np.sign(place - start) * (cards // ROW == suit)
    held = further * games.hands()[np.arange(len(games)), games.seat]
    fitting = [
        actions == PASS,
        place[:, 0] == start,
        np.isin(place[:, 0], (0, len(ranks) - 1)),
        (held == 1).any(axis=1),
        (held > 1).any(axis=1),
        np.ones(len(games), bool),
    ]
    return np.argmax(fitting, axis=0)
