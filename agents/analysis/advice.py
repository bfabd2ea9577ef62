"""`analyse` and `sample_worlds`: each move's value and the hidden hands, as one seat sees them."""

import dataclasses
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fantan_env import FanTanError, Game, Games, Rules, limits
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.driver import for_each_place, lineup_of
from fantan_env.game.keys import checked_seed
from fantan_env.game.rewind import as_one_deal
from fantan_env.observation.layout import Observation
from fantan_env.rules import resolve_rules

from ..agent import Agent
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values, unit_of
from ..inference.worlds import Worlds, sampled_worlds
from ..loading import load
from ..statistics import Estimate, gaps, within

USUAL_WORLDS, FEWEST_WORLDS, MOST_WORLDS = 256, 16, 20_000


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
    check_settings(stray, worlds)
    model, rollout_policy = assumed(rules, opponents, then, stray)
    if mover := Game.from_observation(observation, rules, seed=0).seat:
        raise FanTanError(
            f"the viewer is not to move: the seat {mover} to its left is. For who holds which "
            "card at any time, use fantan_agents.analysis.sample_worlds(...).beliefs"
        )
    sampled = sampled_worlds([observation], [checked_seed(seed)], rules, model, worlds)
    return advice_in(sampled, model, rollout_policy)[0]


def sample_worlds(
    observation: Observation,
    rules: Rules | None = None,
    *,
    opponents: Any = None,
    stray: float = 0.0,
    worlds: int = USUAL_WORLDS,
    seed: int | None = None,
    **rule_keywords: Any,
) -> Worlds:
    """About so many deals that fit an observation, each as likely as it makes the opponents' moves.

    The arguments are those of `analyse`, but the viewer need not be to move.
    """
    rules = resolve_rules(rules, rule_keywords)
    check_settings(stray, worlds)
    model = assumed(rules, opponents, epsilon=stray)[0]
    return sampled_worlds([observation], [checked_seed(seed)], rules, model, worlds)[0]


def advice_in(
    sampled: Sequence[Worlds], opponents: OpponentModel, rollout_policy: Agent
) -> list[Advice]:
    """The advice for each position's worlds. Together is faster, and gives the same."""
    trials = [(found.games, move) for found in sampled for move in found.games[0].legal_actions()]
    sizes = [len(games) for games, _ in trials]
    actions = np.repeat([move for _, move in trials], sizes)
    played = action_values(Games.of(one for one, _ in trials), actions, opponents, rollout_policy)
    outcomes = iter(np.split(played, np.cumsum(sizes)))
    return [_advice(found, outcomes, opponents) for found in sampled]


def assumed(
    rules: Rules, opponents: Any, rollout_policy: Any = None, epsilon: float = 0.0
) -> tuple[OpponentModel, Agent]:
    """The opponent model and the rollout policy, from the arguments as `analyse` takes them."""
    others = for_each_place(opponents, rules.players - 1)
    own = others[0] if rollout_policy is None else rollout_policy
    policy, *agents = players_or_strongest(rules, [own, *others])
    require_probabilities(*agents)
    return OpponentModel(tuple(agents), float(epsilon)), policy


def players_or_strongest(rules: Rules, given: list[Any]) -> list[Agent]:
    """These agents as a lineup, in which None stands for the strongest."""
    default = strongest(rules) if any(one is None for one in given) else None
    return lineup_of([default if one is None else one for one in given], rules, len(given))


def strongest(rules: Rules) -> Agent:
    """The strongest built-in agent that plays these rules and knows its probabilities."""
    try:
        return load("expert", rules=rules)
    except FanTanError:
        return load("heuristic", rules=rules)


def require_probabilities(*agents: Agent) -> None:
    for agent in agents:
        if not agent.knows_probabilities:
            raise FanTanError(
                f"{agent.name} cannot say how likely its moves are, which analysis and luck-free "
                "figures need of an opponent or a judge; use a bot, a network, or an agent with a "
                "probabilities(observations, masks) method"
            )


def check_settings(stray: object, worlds: object) -> None:
    if not isinstance(stray, Real) or isinstance(stray, bool) or not 0 <= float(stray) <= 1:
        raise FanTanError(f"stray must be a share from 0 to 1, not {stray!r}")
    whole_number("worlds", worlds, FEWEST_WORLDS, MOST_WORLDS)


def _advice(worlds: Worlds, played: Iterator[Array], opponents: OpponentModel) -> Advice:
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
        opponents=opponents.names,
        worlds=worlds,
        outcomes=dict(zip(moves, outcomes, strict=True)),
    )
