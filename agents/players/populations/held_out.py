"""The members of `population-test-v1`: the sorts of bot that people write.

It is the one to report on, so nothing of ours is built or tuned with it.
"""

import functools
import operator
from collections.abc import Callable

import numpy as np

from fantan_env import PASS, Game, Rules, slices
from fantan_env.arrays import Array
from fantan_env.notation import CARDS, ROW

from ...inference.choice_model import Arm, worths_from
from ...inference.choice_players import ScoringAgent
from ...inference.style_learning import check_deal
from .members import Adjusted, Learner, Recipe, by_worth, noisy_expert, reader

_FIRST = 100  # outweighs any worth here
_INDIFFERENT = by_worth(lambda arm: 0)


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
    return worths_from(rules, operator.attrgetter(measure))


# The rules of thumb. They have names, since a lambda cannot be sent to a worker.
Rule = Callable[[Options], Array]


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


def thumb(rule: Rule, weight: float = _FIRST, base: Recipe = _INDIFFERENT) -> Recipe:
    """Adds so much `weight` of a rule of thumb to the scores of its `base`."""
    return lambda kit: ThumbAgent(base(kit), rule, weight)


def grudge(worth: Callable[[Arm], float], spite: float) -> Recipe:
    return lambda kit: GrudgeAgent(by_worth(worth)(kit), spite)


class ThumbAgent(Adjusted):
    def __init__(self, base: ScoringAgent, rule: Rule, weight: float) -> None:
        super().__init__(base, weight)
        self.rule = rule

    def scores(self, observations: Array, masks: Array) -> Array:
        scores = self.base.scores(observations, masks)
        card = Options(self.rules, observations, masks)
        scores[card.rows, card.cards] += self.weight * self.rule(card)
        return scores


class GrudgeAgent(Learner):
    """Keeps shut the suits that the opponent who has lately won most is playing in."""

    def __init__(self, base: ScoringAgent, spite: float) -> None:
        super().__init__(base, spite)
        self.wins = np.zeros(self.rules.players - 1)

    def deal_over(self, deal: Game) -> None:
        check_deal(self, deal)
        self.wins = 0.9 * self.wins + (np.arange(1, self.rules.players) == deal.winner)

    def scores(self, observations: Array, masks: Array) -> Array:
        scores = self.base.scores(observations, masks)
        card = Options(self.rules, observations, masks)
        its_suit = card.in_suit(card.played_by(1 + int(self.wins.argmax()))) * self.wins.any()
        scores[card.rows, card.cards] -= self.weight * its_suit * card.along("freed")
        return scores


def _own_less_theirs(arm: Arm) -> float:
    return 3 * arm.held - (arm.rest - arm.held)


def _own_by_distance(arm: Arm) -> float:
    return arm.reach + arm.held - 2 * (arm.held == 0 < arm.rest)


def _unlocks(arm: Arm) -> float:
    return 4 * (arm.run > 0) + arm.held - 2 * (arm.freed > 2)


MEMBERS: dict[str, Recipe] = {
    # Suit lengths
    "long-suit": thumb(long_suit, base=by_worth(lambda arm: arm.held)),
    "short-suit": thumb(long_suit, -_FIRST, by_worth(lambda arm: arm.reach)),
    "suit-weigher": thumb(long_suit, 2, by_worth(lambda arm: -arm.freed)),
    # Rank orders
    "high-first": thumb(high_rank),
    "low-first": thumb(high_rank, -1, by_worth(lambda arm: 3 * (arm.held > 0))),
    "spades-first": thumb(suit_order, 1, by_worth(lambda arm: 8 * (arm.held > 0))),
    # Dumpers
    "outside-in": thumb(far_out, base=by_worth(lambda arm: arm.held)),
    "ends-first": thumb(end_card, base=by_worth(_own_by_distance)),
    "safe-first": thumb(harmless, base=by_worth(_own_less_theirs)),
    # Sevens
    "hoarder": thumb(seven, -_FIRST, by_worth(_own_by_distance)),
    "gatekeeper": thumb(gate, -_FIRST, by_worth(_unlocks)),
    "seven-first": thumb(seven, base=by_worth(lambda arm: arm.held - arm.freed)),
    # Followers
    "follower": thumb(last_suit, base=by_worth(_own_less_theirs)),
    "one-track": thumb(own_last_suit, base=by_worth(_own_by_distance)),
    "tidy": thumb(full_row, 1, by_worth(_unlocks)),
    # Hand watchers
    "sentry": thumb(block_a_short_hand),
    "front-runner": thumb(block_when_ahead),
    "marker": thumb(leaders_suit, -2, by_worth(lambda arm: 1.5 * arm.needed - arm.freed)),
    # Pass watchers
    "squeezer": thumb(block_after_a_pass),
    "once-bitten": thumb(block_until_stuck),
    "thrifty": thumb(block_with_moves_to_spare),
    # Careless
    "distracted": thumb(lone_seven, -_FIRST, by_worth(_unlocks, epsilon=0.3)),
    "dabbler": thumb(long_suit, 1, by_worth(_own_by_distance, temperature=3)),
    # Learners
    "grudge": grudge(_own_by_distance, spite=0.7),
    "detective": reader(lambda arm: arm.held + (arm.gap > 1) - (arm.freed > 1) * 2, spite=2.5),
    # Mannered networks
    "patient": thumb(gate, -12, noisy_expert("v2")),
    "restless": thumb(own_last_suit, -10, noisy_expert("v1", temperature=0.5)),
    "tipsy": thumb(far_out, 1.5, noisy_expert("v2", temperature=2, epsilon=0.1)),
}
