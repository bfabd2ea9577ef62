"""`analyse`: each move's value, by rollouts in worlds that fit what one seat has seen.

The coach and the review rest on this too. Worlds come in growing batches until the best move is
clear. Their random numbers come from the position, so whoever asks about it gets the same answer.
"""

import dataclasses
import zlib
from numbers import Real
from typing import Any

import numpy as np

from fantan_env import PASS, FanTanError, Game, Games, Rules, limits
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.driver import for_each_place, lineup_of
from fantan_env.game.keys import checked_seed, child_key
from fantan_env.game.rewind import as_one_deal
from fantan_env.observation.layout import Observation
from fantan_env.rules import resolve_rules

from ..agent import Player
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import action_values, unit_of
from ..inference.worlds import Worlds, joined, resampled_worlds, sampled_worlds
from ..loading import load_player
from ..loading.spec import parse
from ..support.sections import Block, Displayed, Section
from ..support.statistics import Estimate, gaps, within
from .units import scale_of

FEWEST_WORLDS, USUAL_WORLDS, MOST_WORLDS = 16, 256, 20_000
WHY_NOT_A_PASS = "A pass is called best only if it is clearly better than every card."

_FIRST_BATCH = 1 / 4  # of `worlds`, which makes the usual number a review's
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
        rules = self.worlds.games.rules
        scale, best = scale_of(rules), rules.name(self.best)
        verdict = f"Play {best}." if len(self.values) > 1 else f"The only legal move is {best}."
        if self.close:
            verdict += f" It is too close to call with {', '.join(map(rules.name, self.close))}."
        if any(loss.mean < 0 for loss in self.losses.values()):
            verdict += f" {WHY_NOT_A_PASS}"
        losses = {move: scale.loss(loss) for move, loss in self.losses.items()} | {self.best: ""}
        rows = [(rules.name(one), scale.level(self.values[one]), losses[one]) for one in losses]
        values = Section("values", "", ("move", "value", "loss"), rows, words=())
        return [verdict, values, f"Values are this deal's {scale.caption}"]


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
    `worlds` narrow the intervals: a clear choice takes a quarter of them, and a close one up to
    four times as many. A position with much left to play takes fewer.
    """
    rules = resolve_rules(rules, rule_keywords)
    check_settings(stray, worlds)
    model, rollout_policy = assumed(rules, opponents, then, stray)
    if mover := Game.from_observation(observation, rules, seed=0).seat:
        raise FanTanError(
            f"the viewer is not to move: the seat {mover} to its left is. For who holds which "
            "card at any time, use fantan_agents.analysis.sample_worlds(...).beliefs"
        )
    first_batch, seed = _FIRST_BATCH * worlds, checked_seed(seed)
    return value_moves(observation, rules, model, rollout_policy, first_batch, seed)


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

    The arguments mean what they do in `analyse`, but the viewer need not be to move.
    """
    rules = resolve_rules(rules, rule_keywords)
    check_settings(stray, worlds)
    model = assumed(rules, opponents, epsilon=stray)[0]
    return sampled_worlds(observation, checked_seed(seed), rules, model, worlds)


def value_moves(
    observation: Observation,
    rules: Rules,
    opponents: OpponentModel,
    rollout_policy: Player,
    first_batch: float,
    seed: int,
) -> Advice:
    """The advice for the viewer, who is to move. The move that it makes has no part in it."""
    game = Game.from_observation(observation, rules, seed=0)
    seen, moves = game.observe(0), game.legal_actions()
    key = child_key(seed, zlib.crc32(seen["observation"].tobytes()))
    cards = sum(len(game.hand(seat)) for seat in range(rules.players))
    work = len(moves) * cards * (_WITH_FINES if rules.voluntary_pass else 1)
    first_batch *= min(1, _WORK / work)

    batches, outcomes, spent = [], [], 0
    for batch, look in enumerate(_LOOKS):
        size = max(FEWEST_WORLDS, round(look * first_batch) - spent)
        worlds = resampled_worlds(seen, child_key(key, batch), rules, opponents, size)
        trials, actions = Games.of([worlds.games] * len(moves)), np.repeat(moves, len(worlds.games))
        played = action_values(trials, actions, opponents, rollout_policy)
        batches.append(worlds)
        outcomes.append(played.reshape(len(moves), -1))
        spent += size
        by_move = dict(zip(moves, np.hstack(outcomes), strict=True))
        advice = _advice_in(joined(batches), by_move, opponents)
        doubts = _doubts(advice)
        if look == _LOOKS[-2]:
            doubts = [loss for loss in doubts if loss.mean > _LEVEL * loss.margin]
        if not doubts or spent + FEWEST_WORLDS > _LOOKS[-1] * first_batch:
            break
    return advice


def _advice_in(worlds: Worlds, outcomes: dict[int, Array], opponents: OpponentModel) -> Advice:
    rules = worlds.games.rules
    swing = max(1.0, float(np.ptp(list(outcomes.values()))))
    bounds = limits.return_bounds(as_one_deal(rules))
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
        unit=unit_of(rules),
        opponents=opponents.names,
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


def assumed(
    rules: Rules, opponents: Any, rollout_policy: Any = None, epsilon: float = 0.0
) -> tuple[OpponentModel, Player]:
    """The opponent model and the rollout policy, from the arguments as `analyse` takes them."""
    others = for_each_place(opponents, rules.players - 1)
    own = others[0] if rollout_policy is None else rollout_policy
    policy, *agents = players_or_strongest(rules, [own, *others])
    require_probabilities(*agents)
    return OpponentModel(tuple(agents), float(epsilon)), policy


def players_or_strongest(rules: Rules, given: list[Any]) -> list[Player]:
    """These agents as a lineup, in which None stands for the strongest."""
    if any(one is None for one in given):
        default = strongest(rules)
        named = [isinstance(one, str) and parse(one).name == default.name for one in given]
        given = [
            default if same or one is None else one for one, same in zip(given, named, strict=True)
        ]
    return lineup_of(given, rules, len(given))


def strongest(rules: Rules) -> Player:
    """The strongest built-in agent that plays these rules and knows its probabilities."""
    try:
        return load_player("expert", rules=rules)
    except FanTanError:
        return load_player("heuristic", rules=rules)


def require_probabilities(*agents: Player) -> None:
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
