"""The luck-free engine: the advantage of each move on which an agent departs from a reference.

An agent's expected result is the reference's, plus the advantage of each move on which it departs
from the reference, who is the rollout policy (the performance difference lemma: Kakade and
Langford, 2002). An advantage is averaged over worlds that the agent could not tell from the true
one. They come from a chain that starts at the true deal and leaves the worlds as likely as the
opponents' moves make them. So each is as good a draw as the true deal, and nothing is biased
however slowly the chain moves.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fantan_env import PASS, FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.game.keys import child_keys
from fantan_env.notation import ACTIONS, CARDS, ROW

from ..agent import Player
from ..inference.mcmc import Chains
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values
from ..support.statistics import unseen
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
    stage: Array  # an index into STAGES
    kind: Array  # of the move played, as an index into KINDS
    gain: Array  # in expected reward, over leaving the move to the reference; a loss is negative

    @classmethod
    def of(cls, parts: Iterable["Departures"]) -> "Departures":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Gains(NamedTuple):
    """What an agent's moves gained over the reference's, in the rules' reward."""

    total: Array  # for each game
    departures: Departures


class Sampling(NamedTuple):
    """The worlds over which a departure's advantage is averaged."""

    weights: Array  # for each world of its chain, of which the first is the true deal
    thinning: int  # the chain's steps from one world to the next
    at_once: int  # how many of them are played out together


class LuckFree:
    """Measures finished games at one table against one reference policy.

    An agent's expected reward is the reference's `par` plus the mean total of its `gains`.
    `opponents` is the agent that played the other seats, or a list leftward from the seat that is
    judged. `reference` is by default the first of them. `effort` scales the work.
    """

    def __init__(
        self, rules: Rules, opponents: Any, reference: Any = None, *, effort: float = 1.0
    ) -> None:
        require_single_deals(rules)
        self.opponents, self.reference = assumed(rules, opponents, reference)
        require_probabilities(self.reference)
        sure = _never_draw(self.opponents, rules)
        usual = _AMONG_BOTS if self.opponents.cheap else _AMONG_NETWORKS
        worlds, thinning = usual if sure else _AMONG_SAMPLERS
        worlds, true_share = math.ceil(worlds * effort), _TRUE_DEAL * sure
        weights = np.array([true_share, *[(1 - true_share) / worlds] * worlds])
        self._sampling = Sampling(weights, thinning, at_once=1)

    def gains(
        self,
        games: Games,
        seats: Array | int,
        seed: int = 0,
        on_progress: Callable[[float], None] | None = None,
    ) -> Gains:
        """What the moves of one seat, or of a seat for each game, gained over the reference's."""
        seats, keys, parts = np.full(len(games), seats), child_keys(seed, np.arange(len(games))), []
        for start in range(0, len(games), _AT_ONCE):
            rows = slice(start, start + _AT_ONCE)
            part = departures_in(
                games[rows], seats[rows], keys[rows], self.opponents, self.reference, self._sampling
            )
            parts.append(part._replace(game=part.game + start))
            if on_progress:
                on_progress(min(1, rows.stop / len(games)))
        found = Departures.of(parts)
        return Gains(np.bincount(found.game, found.gain, len(games)).astype(float), found)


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
    sampling: Sampling,
) -> Departures:
    """Those of one seat in each of these finished games, and what each gained."""
    _check_opponents(games, seats, opponents)
    choices = games.choices(seats)
    probabilities = reference.chances(choices.observations, choices.masks)
    departs = probabilities[np.arange(len(probabilities)), choices.action] < 1
    game, turn, played = choices.game[departs], choices.turn[departs], choices.action[departs]
    positions, opponents, gain = games[game].rewound(turn), opponents.of_worlds(game), np.zeros(0)
    if departs.any():
        chains = Chains(positions, positions.seat, opponents, child_keys(keys[game], turn))
        gain = _advantages(chains, played, opponents, reference, sampling)
    return Departures(game, _stages_of(positions), _kinds_of(positions, played), gain)


def _advantages(
    chains: Chains, played: Array, opponents: OpponentModel, reference: Player, sampling: Sampling
) -> Array:
    """The value of the move played in each chain's position, less that of the reference's own."""
    drawn, gains = chains.sample(len(sampling.weights), sampling.thinning), []
    while batch := list(itertools.islice(drawn, sampling.at_once)):
        worlds, position = Games.of(batch), np.tile(np.arange(len(played)), len(batch))
        players = opponents.of_worlds(position), reference
        own, usual = (action_values(worlds, moves, *players) for moves in (played[position], None))
        gains.append((own - usual).reshape(len(batch), -1))
    return np.average(np.concatenate(gains), axis=0, weights=sampling.weights)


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
