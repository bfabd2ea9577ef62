"""The one judgement of a position, on which advice, the coach and the review all rest.

Worlds come in growing batches until the best move is clear. Their random numbers come from the
position, so whoever asks about it gets the same answer.
"""

import dataclasses
import zlib
from collections.abc import Sequence

import numpy as np

from fantan_env import PASS, Game, Games, limits
from fantan_env.arrays import Array
from fantan_env.game.keys import child_key
from fantan_env.game.rewind import as_one_deal
from fantan_env.observation.layout import Observation
from fantan_env.rules import Rules

from ..agent import Agent
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values, unit_of
from ..inference.worlds import Worlds, joined, resampled_worlds
from ..statistics import Estimate, gaps, within
from ..tables import Block, Displayed
from .wording import advice_blocks

FEWEST_WORLDS = 16

_LOOKS = (1, 3, 8)  # The moves are compared after so many times the first batch of worlds.
# To stop early, a loss must be this many margins, or about three standard errors. That leaves the
# last look's 95% nearly whole (Haybittle, 1971, and Peto et al., 1976).
_EARLY = 1.5
_TRIFLE = 0.01  # of the range of results that the worlds showed
_FEW = 16  # If two moves differ in fewer worlds, the interval allows for some that were not drawn.
_WORK = 80  # moves times cards to come: a position with more has fewer worlds in proportion
_WITH_FINES = 4  # Passing by choice makes a deal about so many times the work.


@dataclasses.dataclass(frozen=True, eq=False)
class Advice(Displayed):
    """What `analyse` found. Moves are actions, best first, and intervals are 95%."""

    best: int
    values: dict[int, Estimate]  # this deal's reward after each legal move
    losses: dict[int, Estimate]  # how far each falls short of the best, in the same worlds
    beliefs: Array = dataclasses.field(repr=False)  # [seat, 52], with seats counted from the viewer
    unit: str  # chips, win or points
    opponents: tuple[str, ...]  # leftward from the viewer
    worlds: Worlds = dataclasses.field(repr=False)
    outcomes: dict[int, Array] = dataclasses.field(repr=False)  # of each move, in each world

    @property
    def close(self) -> tuple[int, ...]:
        """The moves that these worlds cannot tell from the best."""
        return tuple(one for one, loss in self.losses.items() if one != self.best and loss.low <= 0)

    def _blocks(self) -> list[Block]:
        return advice_blocks(self, self.worlds.games.rules)


class Judgement:
    """The `advice` for the viewer, who is to move, and what a move that it made is worth."""

    def __init__(
        self,
        observation: Observation,
        rules: Rules,
        opponents: OpponentModel,
        judge: Agent,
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
        self._budget = max(FEWEST_WORLDS, _LOOKS[-1] * self._first)
        self.advice = self._advise()

    @property
    def trifle(self) -> float:
        """A loss too small to call a mistake."""
        return _TRIFLE * _swing(self.advice.outcomes)

    def measure(self, played: int) -> tuple[Estimate, Estimate]:
        """A move's loss against the best, and its gain over the judge's own choice.

        The best move was lucky in the worlds that picked it, so these come from fresh ones. Their
        number is fixed beforehand, which leaves both figures without bias.
        """
        advice, seen = self.advice, self._seen
        chances = self._judge.chances(seen["observation"][None], seen["action_mask"][None])[0]
        usual = np.flatnonzero(chances).tolist()
        moves = sorted({played, advice.best, *usual})
        if len(moves) == 1:
            return Estimate(0.0, 0.0, 0.0), Estimate(0.0, 0.0, 0.0)
        hint = advice.losses[played]
        wanted_margin = max(abs(hint.mean) / 3, 2 * self.trifle)
        needed = len(advice.worlds.games) * (hint.margin / wanted_margin) ** 2
        size = round(np.clip(needed, self._budget / 4, self._budget))
        worlds, outcomes = self._tried(moves, size, batch=-1)
        gains = outcomes[played] - sum(chances[one] * outcomes[one] for one in usual)
        return self._loss(worlds, outcomes, advice.best, played), worlds.estimate(gains)

    def is_mistake(self, played: int, loss: Estimate) -> bool:
        """From its measured loss. It takes more to accuse a move that the advice called close."""
        least = loss.mean - _EARLY * loss.margin if played in self.advice.close else loss.low
        return bool(least > self.trifle)

    def _advise(self) -> Advice:
        batches, spent = [], 0
        for batch, look in enumerate(_LOOKS):
            size = max(FEWEST_WORLDS, round(look * self._first) - spent)
            batches.append(self._tried(self._moves, size, batch))
            spent += size
            advice = self._advice_in(
                joined([worlds for worlds, _ in batches]),
                {move: np.concatenate([one[move] for _, one in batches]) for move in self._moves},
            )
            if _is_settled(advice) or spent + FEWEST_WORLDS > self._budget:
                break
        return advice

    def _tried(
        self, moves: Sequence[int], size: int, batch: int
    ) -> tuple[Worlds, dict[int, Array]]:
        """About so many new worlds, and each move's outcome in each."""
        key, size = child_key(self._key, batch), max(FEWEST_WORLDS, size)
        worlds = resampled_worlds(self._seen, key, self._rules, self._opponents, size)
        trials, actions = Games.of([worlds.games] * len(moves)), np.repeat(moves, len(worlds.games))
        played = action_values(trials, actions, self._opponents, self._judge)
        return worlds, dict(zip(moves, played.reshape(len(moves), -1), strict=True))

    def _advice_in(self, worlds: Worlds, outcomes: dict[int, Array]) -> Advice:
        order = sorted(outcomes, key=lambda move: -outcomes[move].mean())
        may_play = order[0] == PASS and len(order) > 1
        if may_play and self._loss(worlds, outcomes, PASS, order[1]).low <= 0:
            order[:2] = order[1], PASS  # A fined pass has to be clearly better.
        swing, bounds = _swing(outcomes), limits.return_bounds(as_one_deal(self._rules))
        return Advice(
            best=order[0],
            values={move: within(worlds.estimate(outcomes[move], swing), bounds) for move in order},
            losses={move: self._loss(worlds, outcomes, order[0], move) for move in order},
            beliefs=worlds.beliefs,
            unit=unit_of(self._rules),
            opponents=self._opponents.names,
            worlds=worlds,
            outcomes=outcomes,
        )

    def _loss(self, worlds: Worlds, outcomes: dict[int, Array], best: int, move: int) -> Estimate:
        lost = outcomes[best] - outcomes[move]
        is_rare = move != best and np.count_nonzero(lost) < _FEW
        found = worlds.estimate(lost, _swing(outcomes) * is_rare)
        return within(found, gaps(limits.return_bounds(as_one_deal(self._rules))))


def _swing(outcomes: dict[int, Array]) -> float:
    return max(1.0, float(np.ptp(list(outcomes.values()))))


def _is_settled(advice: Advice) -> bool:
    """Whether each move is far behind the best, or has made no difference in any world."""
    return all(
        loss.mean > _EARLY * loss.margin
        or np.array_equal(advice.outcomes[move], advice.outcomes[advice.best])
        for move, loss in advice.losses.items()
    )
