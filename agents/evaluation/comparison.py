"""Setting agents side by side: on the same shuffles, or across training seeds."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fantan_env.arrays import Array

from ..statistics import Estimate, estimate, unpaired_difference
from .match import Result
from .metrics import direction, headline, metrics

Row = dict[str, Any]


def grouped(results: Iterable[Result], key: Callable[[Result], Hashable]) -> list[list[Result]]:
    groups: dict[Hashable, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return list(groups.values())


def at_each_table(results: Iterable[Result]) -> list[list[Result]]:
    return grouped(results, lambda result: (result.rules, result.against))


def at_each_size(results: Iterable[Result]) -> list[list[Result]]:
    return grouped(results, lambda result: result.rules)


def leaderboard(results: Sequence[Result]) -> Iterator[Row]:
    """Each agent's mean over these results, which are at one table size. The best is first."""
    for agent, values in _ranked(results).items():
        yield _place(results) | {"agent": agent, "deals": len(values), "score": estimate(values)}


def paired_differences(results: Sequence[Result]) -> Iterator[Row]:
    """Each pair of agents, on the shuffles that both played. The better-placed one is first."""
    for (agent, ours), (other, theirs) in itertools.combinations(_ranked(results).items(), 2):
        deals = min(len(ours), len(theirs))
        difference = estimate(ours[:deals] - theirs[:deals])
        yield _place(results) | {"deals": deals} | _judged(results, agent, other, difference)


def across_seeds(results: Sequence[Result], methods: Mapping[str, Sequence[str]]) -> Iterator[Row]:
    """Each method's figures at one table, with the training run as the unit."""
    for method, runs in _runs_by_method(results, methods).items():
        figures = {name: estimate(_means(runs, name)) for name in metrics(runs[0].rules)}
        yield _place(results) | {"method": method, "runs": [run.agent for run in runs]} | figures


def method_differences(
    results: Sequence[Result], methods: Mapping[str, Sequence[str]]
) -> Iterator[Row]:
    metric = headline(results[0].rules)
    pairs = itertools.combinations(_runs_by_method(results, methods).items(), 2)
    for (method, ours), (other, theirs) in pairs:
        difference = unpaired_difference(_means(ours, metric), _means(theirs, metric))
        yield _place(results) | _judged(results, method, other, difference)


def _runs_by_method(
    results: Sequence[Result], methods: Mapping[str, Sequence[str]]
) -> dict[str, list[Result]]:
    """The methods whose runs have all played."""
    by_agent = {result.agent: result for result in results}
    return {
        method: [by_agent[run] for run in runs]
        for method, runs in methods.items()
        if by_agent.keys() >= set(runs)
    }


def _means(runs: Sequence[Result], metric: str) -> Array:
    return np.array([getattr(run, metric).mean for run in runs])


def _ranked(results: Sequence[Result]) -> dict[str, Array]:
    """Each agent's value for each shuffle. Its matches share shuffles, so they are averaged first.

    An agent that has yet to meet one of the tables is left out.
    """
    tables = len({result.against for result in results})
    values = {
        own[0].agent: np.mean([result.values for result in own], axis=0)
        for own in grouped(results, lambda result: result.agent)
        if len(own) == tables
    }
    sign = direction(headline(results[0].rules))
    return dict(sorted(values.items(), key=lambda item: -sign * item[1].mean()))


def _place(results: Sequence[Result]) -> Row:
    rules, tables = results[0].rules, dict.fromkeys(result.against for result in results)
    return {"players": rules.players, "against": "; ".join(tables), "metric": headline(rules)}


def _judged(results: Sequence[Result], agent: str, other: str, difference: Estimate) -> Row:
    if difference.low <= 0 <= difference.high:
        verdict = "no clear difference"
    else:
        leads = difference.mean * direction(headline(results[0].rules)) > 0
        verdict = f"{agent if leads else other} is better"
    return {"agent": agent, "other": other, "difference": difference, "verdict": verdict}
