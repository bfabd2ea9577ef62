"""The one judgement of a position, on which advice, the coach and the review all rest.

Worlds come in growing batches until the best move is clear, and every figure comes from all of
them. Their random numbers come from the position, so whoever asks about it gets the same answer.
"""

import dataclasses
import zlib

import numpy as np

from fantan_env import PASS, Game, Games, limits
from fantan_env.arrays import Array
from fantan_env.game.keys import child_key
from fantan_env.game.rewind import as_one_deal
from fantan_env.observation.layout import Observation
from fantan_env.rules import Rules

from ..agent import Player
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values, unit_of
from ..inference.worlds import Worlds, joined, resampled_worlds
from ..support.sections import Block, Displayed
from ..support.statistics import Estimate, gaps, within
from .wording import advice_blocks

FEWEST_WORLDS = 16

_LOOKS = (1, 3, 8, 16)  # The moves are compared after so many times the first batch of worlds.
# To stop early, a loss must be this many margins, or about three standard errors. That leaves the
# last look's 95% nearly whole (Haybittle, 1971, and Peto et al., 1976).
_EARLY = 1.5
_LEVEL = 0.5  # A loss of fewer margins is seldom made clear by the last batch, so it is spared it.
_WORK = 80  # moves times cards to come: a position with more has fewer worlds in proportion
_WITH_FINES = 4  # Passing by choice makes a deal about so many times the work.


@dataclasses.dataclass(frozen=True, eq=False)
class Advice(Displayed):
    """What `analyse` found. Moves are actions, best first, and intervals are 95%."""

    best: int
    values: dict[int, Estimate]  # this deal's reward after each legal move
    losses: dict[int, Estimate]  # the best move's value less each one's, compared world by world
    beliefs: Array = dataclasses.field(repr=False)  # [seat, 52], with seats counted from the viewer
    unit: str  # chips, win or points
    opponents: tuple[str, ...]  # leftward from the viewer
    worlds: Worlds = dataclasses.field(repr=False)
    outcomes: dict[int, Array] = dataclasses.field(repr=False)  # of each move, in each world

    @property
    def close(self) -> tuple[int, ...]:
        """The moves that these worlds cannot tell from the best. Any other is a mistake."""
        return tuple(one for one, loss in self.losses.items() if one != self.best and loss.low <= 0)

    def _blocks(self) -> list[Block]:
        return advice_blocks(self, self.worlds.games.rules)


class Judgement:
    """The `advice` for the viewer, who is to move. The move that it makes has no part in it."""

    def __init__(
        self,
        observation: Observation,
        rules: Rules,
        opponents: OpponentModel,
        judge: Player,
        first_batch: float,
        seed: int,
    ) -> None:
        game = Game.from_observation(observation, rules, seed=0)
        self._rules, self._opponents, self._judge = rules, opponents, judge
        self._seen, self._moves = game.observe(0), game.legal_actions()
        self._key = child_key(seed, zlib.crc32(self._seen["observation"].tobytes()))
        cards = sum(len(game.hand(seat)) for seat in range(rules.players))
        work = len(self._moves) * cards * (_WITH_FINES if rules.voluntary_pass else 1)
        self._first = first_batch * min(1, _WORK / work)
        self.advice = self._advise()

    def _advise(self) -> Advice:
        batches, spent = [], 0
        for batch, look in enumerate(_LOOKS):
            size = max(FEWEST_WORLDS, round(look * self._first) - spent)
            batches.append(self._tried(size, batch))
            spent += size
            advice = self._advice_in(
                joined([worlds for worlds, _ in batches]),
                {move: np.concatenate([one[move] for _, one in batches]) for move in self._moves},
            )
            doubts = _doubts(advice)
            if look == _LOOKS[-2]:
                doubts = [loss for loss in doubts if loss.mean > _LEVEL * loss.margin]
            if not doubts or spent + FEWEST_WORLDS > _LOOKS[-1] * self._first:
                break
        return advice

    def _tried(self, size: int, batch: int) -> tuple[Worlds, dict[int, Array]]:
        """About so many new worlds, and each move's outcome in each."""
        key, moves = child_key(self._key, batch), self._moves
        worlds = resampled_worlds(self._seen, key, self._rules, self._opponents, size)
        trials, actions = Games.of([worlds.games] * len(moves)), np.repeat(moves, len(worlds.games))
        played = action_values(trials, actions, self._opponents, self._judge)
        return worlds, dict(zip(moves, played.reshape(len(moves), -1), strict=True))

    def _advice_in(self, worlds: Worlds, outcomes: dict[int, Array]) -> Advice:
        swing = max(1.0, float(np.ptp(list(outcomes.values()))))
        bounds = limits.return_bounds(as_one_deal(self._rules))
        values = {move: within(worlds.estimate(outcomes[move], swing), bounds) for move in outcomes}

        def loss(best: int, move: int) -> Estimate:
            gap = values[best].mean - values[move].mean
            margin = worlds.estimate(outcomes[best] - outcomes[move], swing * (move != best)).margin
            return within(Estimate(gap, gap - margin, gap + margin), gaps(bounds))

        order = sorted(values, key=lambda move: -values[move].mean)
        if order[0] == PASS and len(order) > 1 and loss(PASS, order[1]).low <= 0:
            order[:2] = order[1], PASS  # A fined pass has to be clearly better.
        return Advice(
            best=order[0],
            values={move: values[move] for move in order},
            losses={move: loss(order[0], move) for move in order},
            beliefs=worlds.beliefs,
            unit=unit_of(self._rules),
            opponents=self._opponents.names,
            worlds=worlds,
            outcomes=outcomes,
        )


def _doubts(advice: Advice) -> list[Estimate]:
    """The losses of the moves that make a difference in some world, and are not far behind."""
    return [
        loss
        for move, loss in advice.losses.items()
        if loss.mean <= _EARLY * loss.margin
        and not np.array_equal(advice.outcomes[move], advice.outcomes[advice.best])
    ]
