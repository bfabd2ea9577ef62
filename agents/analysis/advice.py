"""`analyse`: the value of each legal move, from what one seat knows."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fantan_env import FanTanError, Game, Games, Rules, limits
from fantan_env.arrays import Array
from fantan_env.game.keys import checked_seed
from fantan_env.game.play_outs import as_one_deal
from fantan_env.observation.layout import Observation
from fantan_env.rules import resolve_rules

from ..statistics import Estimate, gaps, within
from .players import Lineup, unit_of
from .worlds import USUAL_WORLDS, Worlds, sample_each


@dataclasses.dataclass(frozen=True, eq=False)
class Advice:
    """What `analyse` found. Moves are actions, best first, and intervals are 95%."""

    best: int
    values: dict[int, Estimate]  # this deal's reward after each legal move
    losses: dict[int, Estimate]  # how far each falls short of the best, in the same worlds
    beliefs: Array = dataclasses.field(repr=False)  # [seat, 52], with seats counted from the viewer
    unit: str  # chips, win or points
    opponents: tuple[str, ...]  # leftward from the viewer
    worlds: Worlds = dataclasses.field(repr=False)
    outcomes: dict[int, Array] = dataclasses.field(repr=False)  # of each move, in each world


def analyse(
    observation: Observation,
    rules: Rules | None = None,
    *,
    opponents: Any = None,
    then: Any = None,
    stray: float = 0.0,
    worlds: int = USUAL_WORLDS,
    seed: int | None = None,
    **rule_keywords: Any,
) -> Advice:
    """Value each legal move of the seat that has this observation, and guess the hidden hands.

    `opponents` is how the others have played and will play: one agent or a list leftward from the
    viewer. By default it is `expert`, or `heuristic` under rules that `expert` does not play.
    `then` makes the viewer's later moves, and is by default the first opponent. `stray` is the
    share of the opponents' past choices that may have been any legal move; 0.1 suits people. More
    `worlds` narrow the intervals.
    """
    rules = resolve_rules(rules, rule_keywords)
    lineup = Lineup.of(rules, opponents, then)
    if mover := Game.from_observation(observation, rules, seed=0).seat:
        raise FanTanError(
            f"the viewer is not to move: the seat {mover} to its left is. For who holds which "
            "card at any time, use fantan_agents.analysis.sample_worlds(...).beliefs"
        )
    return analyse_each([observation], [checked_seed(seed)], rules, lineup, stray, worlds)[0]


def analyse_each(
    observations: Sequence[Observation],
    seeds: Sequence[int],
    rules: Rules,
    lineup: Lineup,
    stray: float,
    worlds: int,
) -> list[Advice]:
    """`analyse` for several movers at once, which is faster and gives the same."""
    sampled = sample_each(observations, seeds, rules, lineup, stray, worlds)
    trials = [(found.games, move) for found in sampled for move in found.games[0].legal_actions()]
    sizes = [len(games) for games, _ in trials]
    actions = np.repeat([move for _, move in trials], sizes)
    played = lineup.play_out(
        Games.of(games for games, _ in trials), np.zeros_like(actions), actions
    )
    outcomes = iter(np.split(played, np.cumsum(sizes)))
    return [_advice(found, outcomes, lineup) for found in sampled]


def _advice(worlds: Worlds, played: Iterator[Array], lineup: Lineup) -> Advice:
    """Takes the outcomes of its legal moves from `played`."""
    moves = worlds.games[0].legal_actions()
    outcomes = np.array([next(played) for _ in moves])
    order = np.argsort(-outcomes.mean(axis=1), kind="stable")
    best, swing = order[0], max(1.0, float(np.ptp(outcomes)))
    bounds = limits.return_bounds(as_one_deal(worlds.games.rules))
    losses = [
        worlds.estimate(outcomes[best] - outcomes[one], swing * (one != best)) for one in order
    ]
    return Advice(
        best=moves[best],
        values={moves[one]: within(worlds.estimate(outcomes[one], swing), bounds) for one in order},
        losses={
            moves[one]: within(loss, gaps(bounds)) for one, loss in zip(order, losses, strict=True)
        },
        beliefs=worlds.beliefs,
        unit=unit_of(worlds.games.rules),
        opponents=lineup.names,
        worlds=worlds,
        outcomes=dict(zip(moves, outcomes, strict=True)),
    )
