"""Scoring checkpoints on deals that neither training nor evaluation ever draws."""

import itertools

from fantan_env.core.chance import Stream
from fantan_env.core.state import Array

from ..agent import Agent
from ..evaluation.match import Entrant, Match
from ..evaluation.plans import in_episodes
from ..evaluation.runner import Runner
from ..evaluation.statistics import Estimate, direction, estimate, headline
from .config import Config

YARDSTICK = "greedy"  # for self-play's learning curve; `heuristic` is kept for the final test


def score(config: Config, agent: Agent, opponents: list[Agent]) -> Estimate:
    return estimate(_values(config, agent, opponents))


def is_clearly_worse(config: Config, newer: Agent, best: Agent, opponents: list[Agent]) -> bool:
    """A later checkpoint is usually better by less than validation sees, so doubt favours it."""
    lead = _values(config, newer, opponents) - _values(config, best, opponents)
    return estimate(lead * direction(headline(config.rules))).high < 0


def _values(config: Config, agent: Agent, opponents: list[Agent]) -> Array:
    rules = config.rules
    table = itertools.islice(itertools.cycle(opponents), rules.players - 1)
    others = tuple(Entrant(one, one.name) for one in table)
    deals = in_episodes(config.validation_deals, rules)
    match = Match(Entrant(agent, agent.name), others, rules, deals, config.seed, Stream.VALIDATION)
    (result,) = Runner(batch_size=256).results([match])
    return result.values
