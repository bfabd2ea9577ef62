"""Scoring checkpoints on deals that neither training nor evaluation ever draws."""

import numpy as np

from fantan_env.arrays import Array
from fantan_env.game.keys import Stream

from ..agent import Agent
from ..evaluation.entrants import Entrant
from ..evaluation.match import Match, in_episodes
from ..evaluation.metrics import direction, headline
from ..evaluation.runner import Runner
from ..network.agent import NetworkAgent
from ..network.seeding import seeded_torch
from ..network.torch_agent import TorchAgent
from ..statistics import estimate
from .actor import Actor
from .config import Config

YARDSTICK = "greedy"  # for self-play's learning curve; `heuristic` is kept for the final test
_TABLES_OF_A_MIX = 8
_SITTINGS, _LONGEST_SITTING = 50, 100  # against opponents that learn
_FEWEST = 10  # episodes that can tell against a checkpoint
_WORTH_COMPILING = 1000  # shuffles in the whole run
_FAIR_SHARE = {"chips": 0, "win_rate": 1, "series_won": 1}  # of the whole table's total


def values(config: Config, agent: Agent, opponents: list[Agent]) -> Array:
    """The agent's result on each validation shuffle, or each sitting if an opponent learns.

    Opponents are mixed as in training.
    """
    rules, tables = config.rules, _mixed_tables(config, opponents)
    deals = max(2, in_episodes(config.validation_deals, rules) // len(tables))
    sitting = None
    if any(one.learns for one in opponents):
        sitting = int(
            np.clip(deals * len(tables) // _SITTINGS, 1, min(_LONGEST_SITTING, deals // 2))
        )
        deals -= deals % sitting
    agent = _player(config, agent)
    matches = [
        Match(
            Entrant(agent, agent.name),
            tuple(Entrant(one, one.name) for one in table),
            rules,
            deals,
            config.seed + (number << 32),
            Stream.VALIDATION,
            sitting=sitting,
        )
        for number, table in enumerate(tables)
    ]
    return np.concatenate([result.values for result in Runner(batch_size=256).results(matches)])


def lead_head_to_head(config: Config, newer: Agent, best: Agent) -> Array:
    """What the newer agent makes at a table of the best, beyond what the best would make."""
    total = _FAIR_SHARE.get(headline(config.rules))
    best = _player(config, best)
    usual = values(config, best, [best]) if total is None else total / config.rules.players
    return values(config, newer, [best]) - usual


def is_clearly_worse(config: Config, lead: Array) -> bool:
    """A later checkpoint is usually better by less than validation sees, so doubt favours it."""
    return len(lead) >= _FEWEST and estimate(lead * direction(headline(config.rules))).high < 0


def _player(config: Config, agent: Agent) -> Agent:
    """A short run validates in torch, which is slower to play but has nothing to compile.

    A timed run compiles before its clock starts.
    """
    is_long = config.validation_deals * config.checkpoints >= _WORTH_COMPILING
    if is_long or config.steps is None or not isinstance(agent, NetworkAgent):
        return agent
    with seeded_torch(0):
        actor = Actor(agent.model.rules, agent.model.architecture)
    actor.adopt(agent.model)
    return TorchAgent(agent.rules, actor, sample=agent.model.samples)


def _mixed_tables(config: Config, opponents: list[Agent]) -> list[list[Agent]]:
    """Random tables, over which each opponent has each seat equally often."""
    if len(opponents) == 1:
        return [opponents]
    turns = np.arange(len(opponents)).repeat(-(-_TABLES_OF_A_MIX // len(opponents)))
    seats = np.tile(turns, (config.rules.players - 1, 1))
    drawn = np.random.default_rng(config.seed).permuted(seats, axis=1)
    return [[opponents[index] for index in table] for table in drawn.T]
