"""`analyse` and `sample_worlds`: each move's value and the hidden hands, as one seat sees them."""

from numbers import Real
from typing import Any

from fantan_env import FanTanError, Game, Rules
from fantan_env.errors import whole_number
from fantan_env.game.driver import for_each_place, lineup_of
from fantan_env.game.keys import checked_seed
from fantan_env.observation.layout import Observation
from fantan_env.rules import resolve_rules

from ..agent import Player
from ..inference.opponent_model import OpponentModel
from ..inference.worlds import Worlds, sampled_worlds
from ..loading import load_player
from ..loading.spec import parse
from .judgement import FEWEST_WORLDS, Advice, Judgement

USUAL_WORLDS, MOST_WORLDS = 256, 20_000
_FIRST_BATCH = 1 / 4  # of `worlds`, which makes the usual number a review's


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
    return Judgement(observation, rules, model, rollout_policy, first_batch, seed).advice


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
    return sampled_worlds([observation], [checked_seed(seed)], rules, model, worlds)[0]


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
