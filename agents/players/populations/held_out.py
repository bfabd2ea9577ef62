"""The members of `population-test-v1`: the sorts of bot that people write.

It is the one to report on, so nothing of ours is built or tuned with it.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable

import numpy as np

from fantan_env import PASS, Game, Rules, slices
from fantan_env.arrays import Array
from fantan_env.notation import CARDS, ROW

from ...agent import Player
from ...inference.choice_model import ChoiceAgent, ScoringAgent
from ...inference.styles import check_deal
from .styles import Arm, Families, Kit, Learner, Network, Reader, Table, table_of

_FIRST = 100  # outweighs any table of worth here


class Options:
    """The cards that can be played in some positions. Each array has an entry for each card."""

    def __init__(self, rules: Rules, observations: Array, masks: Array) -> None:
        self.rules, self._observations = rules, observations
        self.rows, self.cards = np.nonzero(masks[:, :PASS])
        self.suit, self.place = np.divmod(self.cards, ROW)
        self.depth = abs(self.place - rules.ranks.index(rules.start_rank))

    def field(self, name: str) -> Array:
        """A field of the observations, with a row for each position."""
        return self._observations[:, slices(self.rules)[name]].astype(np.int16)

    def in_suit(self, plane: Array) -> Array:
        """How many of a plane's cards are of the card's suit."""
        return plane.reshape(-1, CARDS // ROW, ROW).sum(axis=2)[self.rows, self.suit]

    def along(self, measure: str) -> Array:
        """One of `Arm`'s measures."""
        holdings = self.field("hand").reshape(-1, CARDS // ROW, ROW) @ (1 << np.arange(ROW))
        return _measured(self.rules, measure)[holdings[self.rows, self.suit], self.place]

    def played_by(self, seats: Array | int) -> Array:
        """The plane of the cards played by a seat, or by one seat for each position."""
        planes = self._observations[:, slices(self.rules)["played_by"]]
        return planes.reshape(-1, self.rules.players, CARDS)[np.arange(len(planes)), seats]

    def follows(self, seats: range) -> Array:
        """Whether it is of the suit of the last card that any of these seats played."""
        players, rounds = self.rules.players, self.field("round_played")
        leader = self.field("leader").argmax(axis=1, keepdims=True)
        turns = sum(
            self.played_by(seat) * (rounds * players + (seat - leader) % players) for seat in seats
        )
        return np.where(np.any(turns, 1), np.argmax(turns, 1) // ROW, -1)[self.rows] == self.suit

    def blocking_if(self, wary: Array) -> Array:
        """Scores that free the fewest cards in the `wary` positions, and open up in the others."""
        blocking = -4 * self.along("freed") - self.along("rest")
        return np.where(wary[self.rows], blocking, self.along("reach") + self.along("held"))


@functools.lru_cache(16)
def _measured(rules: Rules, measure: str) -> Array:
    return table_of(rules, operator.attrgetter(measure))


# The rules of thumb. They have names, since a lambda cannot be sent to a worker.


def long_suit(card: Options) -> Array:
    return card.in_suit(card.field("hand"))


def high_rank(card: Options) -> Array:
    return card.place


def far_out(card: Options) -> Array:
    return card.depth


def end_card(card: Options) -> Array:
    return card.along("rest") == 0


def harmless(card: Options) -> Array:
    """It opens nothing to the others."""
    return end_card(card) | (card.along("run") > (card.depth == 0))


def seven(card: Options) -> Array:
    return card.depth == 0


def gate(card: Options) -> Array:
    """A seven most of all, and then a six or an eight."""
    return np.maximum(2 - card.depth, 0)


def lone_seven(card: Options) -> Array:
    return seven(card) & (long_suit(card) < 4)


def last_suit(card: Options) -> Array:
    return card.follows(range(card.rules.players))


def own_last_suit(card: Options) -> Array:
    return card.follows(range(1))


def full_row(card: Options) -> Array:
    return card.in_suit(card.field("table"))


def suit_order(card: Options) -> Array:
    return card.suit


def leaders_suit(card: Options) -> Array:
    """How many cards of its suit the opponent with the smallest hand has played."""
    return card.in_suit(card.played_by(1 + card.field("hand_sizes")[:, 1:].argmin(axis=1)))


def block_a_short_hand(card: Options) -> Array:
    return card.blocking_if(card.field("hand_sizes")[:, 1:].min(axis=1) <= 5)


def block_when_ahead(card: Options) -> Array:
    sizes = card.field("hand_sizes")
    return card.blocking_if(sizes[:, 0] <= sizes[:, 1:].min(axis=1))


def block_after_a_pass(card: Options) -> Array:
    return card.blocking_if(card.field("passes")[:, 1:].sum(axis=1) > 0)


def block_until_stuck(card: Options) -> Array:
    return card.blocking_if(card.field("passes")[:, 0] == 0)


def block_with_moves_to_spare(card: Options) -> Array:
    return card.blocking_if(np.bincount(card.rows, minlength=1) > 2)


@dataclasses.dataclass(frozen=True)
class Thumb:
    """Adds so much `weight` of a rule of thumb to the scores of its `base`."""

    rule: Callable[[Options], Array]
    weight: float = _FIRST
    base: Table | Network = dataclasses.field(default_factory=lambda: Table(lambda arm: 0))

    def player(self, kit: Kit) -> Player:
        return ThumbAgent(self.base.player(kit), self.rule, self.weight)


class ThumbAgent(ScoringAgent):
    def __init__(self, base: ScoringAgent, rule: Callable[[Options], Array], weight: float) -> None:
        super().__init__(base.rules, base.temperature, base.epsilon)
        self.base, self.rule, self.weight = base, rule, float(weight)

    def scores(self, observations: Array, masks: Array) -> Array:
        scores, card = (
            self.base.scores(observations, masks),
            Options(self.rules, observations, masks),
        )
        scores[card.rows, card.cards] += self.weight * self.rule(card)
        return scores


@dataclasses.dataclass(frozen=True)
class Grudge:
    table: Table
    spite: float

    def player(self, kit: Kit) -> Player:
        return GrudgeAgent(self.table.player(kit), self.spite)


class GrudgeAgent(Learner):
    """Keeps shut the suits that the opponent who has lately won most is playing in."""

    def __init__(self, table: ChoiceAgent, spite: float) -> None:
        super().__init__(table, spite)
        self.wins = np.zeros(self.rules.players - 1)

    def deal_over(self, deal: Game) -> None:
        check_deal(self, deal)
        self.wins = 0.9 * self.wins + (np.arange(1, self.rules.players) == deal.winner)

    def scores(self, observations: Array, masks: Array) -> Array:
        scores, card = (
            self.table.scores(observations, masks),
            Options(self.rules, observations, masks),
        )
        its_suit = card.in_suit(card.played_by(1 + int(self.wins.argmax()))) * self.wins.any()
        scores[card.rows, card.cards] -= self.spite * its_suit * card.along("freed")
        return scores


def _own_less_theirs(arm: Arm) -> float:
    return 3 * arm.held - (arm.rest - arm.held)


def _own_by_distance(arm: Arm) -> float:
    return arm.reach + arm.held - 2 * (arm.held == 0 < arm.rest)


def _unlocks(arm: Arm) -> float:
    return 4 * (arm.run > 0) + arm.held - 2 * (arm.freed > 2)


FAMILIES: Families = {
    "suit lengths": {
        "long-suit": Thumb(long_suit, base=Table(lambda arm: arm.held)),
        "short-suit": Thumb(long_suit, -_FIRST, Table(lambda arm: arm.reach)),
        "suit-weigher": Thumb(long_suit, 2, Table(lambda arm: -arm.freed)),
    },
    "rank orders": {
        "high-first": Thumb(high_rank),
        "low-first": Thumb(high_rank, -1, Table(lambda arm: 3 * (arm.held > 0))),
        "spades-first": Thumb(suit_order, 1, Table(lambda arm: 8 * (arm.held > 0))),
    },
    "dumpers": {
        "outside-in": Thumb(far_out, base=Table(lambda arm: arm.held)),
        "ends-first": Thumb(end_card, base=Table(_own_by_distance)),
        "safe-first": Thumb(harmless, base=Table(_own_less_theirs)),
    },
    "sevens": {
        "hoarder": Thumb(seven, -_FIRST, Table(_own_by_distance)),
        "gatekeeper": Thumb(gate, -_FIRST, Table(_unlocks)),
        "seven-first": Thumb(seven, base=Table(lambda arm: arm.held - arm.freed)),
    },
    "followers": {
        "follower": Thumb(last_suit, base=Table(_own_less_theirs)),
        "one-track": Thumb(own_last_suit, base=Table(_own_by_distance)),
        "tidy": Thumb(full_row, 1, Table(_unlocks)),
    },
    "hand watchers": {
        "sentry": Thumb(block_a_short_hand),
        "front-runner": Thumb(block_when_ahead),
        "marker": Thumb(leaders_suit, -2, Table(lambda arm: 1.5 * arm.needed - arm.freed)),
    },
    "pass watchers": {
        "squeezer": Thumb(block_after_a_pass),
        "once-bitten": Thumb(block_until_stuck),
        "thrifty": Thumb(block_with_moves_to_spare),
    },
    "careless": {
        "distracted": Thumb(lone_seven, -_FIRST, Table(_unlocks, epsilon=0.3)),
        "dabbler": Thumb(long_suit, 1, Table(_own_by_distance, temperature=3)),
    },
    "learners": {
        "grudge": Grudge(Table(_own_by_distance), spite=0.7),
        "detective": Reader(Table(lambda arm: arm.held + (arm.gap > 1) - (arm.freed > 1) * 2), 2.5),
    },
    "mannered networks": {
        "patient": Thumb(gate, -12, Network("v2")),
        "restless": Thumb(own_last_suit, -10, Network("v1", temperature=0.5)),
        "tipsy": Thumb(far_out, 1.5, Network("v2", temperature=2, epsilon=0.1)),
    },
}
