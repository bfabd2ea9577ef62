"""Comparing agents: matches, leagues, the standard suite, and their reports."""

from typing import Any

from fantan_env.rules import Rules, resolve_rules

from ..loading import load
from ..statistics import Estimate
from .match import Entrant, Match, Result
from .runner import Runner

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
    loaded = load(agent, rules=resolve_rules(rules, rule_keywords) if rule_keywords else rules)
    entrant = Entrant(agent if isinstance(agent, str) else loaded, loaded.name)
    opponents = against if isinstance(against, list | tuple) else [against]
    table = tuple(Entrant(one, load(one, rules=loaded.rules).name) for one in opponents)
    (result,) = Runner(workers).results([Match(entrant, table, loaded.rules, deals, seed)])
    return result
