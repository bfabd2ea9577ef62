"""Comparing agents: matches, leagues, the standard suite, and their reports."""

from typing import Any

from fantan_env.rules import Rules

from ..loading import load
from .match import Entrant, Match, Result
from .runner import Runner
from .statistics import Estimate

__all__ = ["Estimate", "Result", "evaluate"]


def evaluate(
    agent: Any,
    against: Any = "heuristic",
    *,
    deals: int = 20_000,
    seed: int = 0,
    workers: int | None = None,
    rules: Rules | None = None,
    **rule_keywords: Any,
) -> Result:
    """Play `deals` shuffles, each from every seat. Agents are anything that `load` takes.

    `against` is one opponent for the whole table, or a list with one for each other seat.
    """
    loaded = load(agent, rules=rules, **rule_keywords)
    rules = loaded.rules
    opponents = against if isinstance(against, list | tuple) else [against]
    entrants = [Entrant(one, load(one, rules=rules).name) for one in opponents]
    match = Match(
        Entrant(agent if isinstance(agent, str) else loaded, loaded.name),
        tuple(entrants),
        rules,
        deals,
        seed,
    )
    (result,) = Runner(workers).results([match])
    return result
