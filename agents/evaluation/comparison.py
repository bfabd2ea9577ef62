"""Setting agents side by side: on the same shuffles, across training seeds, or by rating."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from fantan_env.arrays import Array

from ..support.statistics import (
    Bounds,
    Estimate,
    all_alike,
    estimate,
    gaps,
    independent_difference,
    over_runs,
    within,
)
from .metrics import bounds_of, direction, headline, metrics
from .result import Result, luck_free_estimate
from .rows import Row

_ELO = 400 / math.log(10)
_RESAMPLES, _MOST_BLOCKS = 1000, 1000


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
    for own, values in _ranked(results):
        score = estimate(values, next(filter(None, (result._bounds for result in own)), None))
        score = within(score, _possible(own[0]))
        yield _place(results) | {"agent": own[0].agent, "deals": own[0].deals, "score": score}


def paired_differences(results: Sequence[Result]) -> Iterator[Row]:
    """Each pair of agents, on the shuffles that both played. The better-placed one is first."""
    for (one, ours), (other, theirs) in itertools.combinations(_ranked(results), 2):
        both, deals = min(len(ours), len(theirs)), min(one[0].deals, other[0].deals)
        difference = estimate(ours[:both] - theirs[:both], difference_bounds(one[0], other[0]))
        difference = within(difference, gaps(_possible(one[0])))
        luck_free = _luck_free_difference(one, other)
        judged = _judged(results, one[0].agent, other[0].agent, luck_free or difference)
        figures = {"difference": difference} | ({"luck_free": luck_free} if luck_free else {})
        yield _place(results) | {"deals": deals} | judged | figures


def _luck_free_difference(ours: Sequence[Result], theirs: Sequence[Result]) -> Estimate | None:
    """At one table. Sittings are paired, since they share their players and their baselines.

    Otherwise the errors are added as if independent: little of them is the shuffles'.
    """
    one, other = ours[0].luck_free, theirs[0].luck_free
    if len(ours) > 1 or not one or not other:
        return None
    first, second = ours[0].luck_free_values, theirs[0].luck_free_values
    if first is not None and second is not None:
        leads = first[: len(second)] - second[: len(first)]
        return luck_free_estimate(ours[0].rules, leads, gaps(_possible(ours[0])))
    return within(independent_difference(one, other), gaps(_possible(ours[0])))


def difference_bounds(one: Result, other: Result) -> Bounds | None:
    """None for two copies of one agent, which differ by nothing."""
    return None if one._player == other._player else gaps(_possible(one))


def _possible(result: Result) -> Bounds:
    return bounds_of(result.rules, headline(result.rules))


def across_seeds(results: Sequence[Result], methods: Mapping[str, Sequence[str]]) -> Iterator[Row]:
    """Each method's figures at one table, allowing for the luck of its runs and of the shuffles."""
    for method, runs in _runs_by_method(results, methods).items():
        figures = {
            name: over_runs(*_crossed(name, runs), bounds=bounds_of(runs[0].rules, name))
            for name in metrics(runs[0].rules)
        }
        yield _place(results) | {"method": method, "runs": [run.agent for run in runs]} | figures


def method_differences(
    results: Sequence[Result], methods: Mapping[str, Sequence[str]]
) -> Iterator[Row]:
    metric = headline(results[0].rules)
    pairs = itertools.combinations(_runs_by_method(results, methods).items(), 2)
    for (method, ours), (other, theirs) in pairs:
        difference = over_runs(*_crossed(metric, ours, theirs), bounds=gaps(_possible(results[0])))
        yield _place(results) | _judged(results, method, other, difference)


def _crossed(metric: str, *methods: Sequence[Result]) -> list[Array]:
    """Each method's values as [run, shuffle], on the shuffles that every run played."""
    common = min(len(run.values) for runs in methods for run in runs)
    return [np.array([run._by_metric[metric][:common] for run in runs]) for runs in methods]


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


def _ranked(results: Sequence[Result]) -> list[tuple[list[Result], Array]]:
    """Each agent's results, and its value for each shuffle or sitting, which is their mean.

    An agent that has yet to meet one of the tables is left out.
    """
    tables = len({result.against for result in results})
    values = [
        (own, np.mean([result.values for result in own], axis=0))
        for own in grouped(results, lambda result: result.agent)
        if len(own) == tables
    ]
    sign = direction(headline(results[0].rules))
    return sorted(values, key=lambda item: -sign * item[1].mean())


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


def ratings(results: Sequence[Result]) -> Iterator[Row]:
    """Bradley–Terry ratings on the Elo scale, with bootstrap intervals and a mean of 0, best first.

    The results are a whole league at one table size. Each shuffle, or sitting, is one contest for
    each pair: A at a table of Bs, set against B at a table of As.
    """
    agents = list(dict.fromkeys(result.agent for result in results))
    wins = _wins_by_block(agents, results)
    # Every match plays the same shuffles, so a block of them is resampled in all matches at once.
    draws, blocks = np.random.default_rng(results[0].seed), len(wins)
    counts = draws.multinomial(blocks, np.full(blocks, 1 / blocks), _RESAMPLES)
    tables = np.tensordot(counts, wins, 1)
    # A pair whose contests all ended alike would be the same in every resample. So its share of
    # wins is drawn from Jeffreys' posterior instead, unless the two are copies of one agent.
    players = list({result.agent: result._player for result in results}.values())
    for row, column in itertools.combinations(range(len(agents)), 2):
        if all_alike(tables[:, row, column]) and players[row] != players[column]:
            won, lost = tables[0, row, column], tables[0, column, row]
            share = draws.beta(won + 0.5, lost + 0.5, _RESAMPLES)
            tables[:, row, column], tables[:, column, row] = (won + lost) * np.array(
                [share, 1 - share]
            )
    resampled = [_fit(table) for table in tables]
    fitted, (low, high) = _fit(wins.sum(0)), np.percentile(resampled, [2.5, 97.5], axis=0)
    for index in np.argsort(-fitted, kind="stable"):
        rating = Estimate(*(float(part[index]) for part in (fitted, low, high)))
        yield {"players": results[0].rules.players, "agent": agents[index], "rating": rating}


def _wins_by_block(agents: list[str], results: Sequence[Result]) -> Array:
    """Contests won, as [block of shuffles, winner, loser]. A tie is half a win for each."""
    values = {(result.agent, result.against): result.values for result in results}
    deals, sign = len(results[0].values), direction(headline(results[0].rules))
    starts = np.linspace(0, deals, min(deals, _MOST_BLOCKS), endpoint=False).astype(int)
    wins = np.zeros((len(starts), len(agents), len(agents)))
    for (row, agent), (column, other) in itertools.permutations(enumerate(agents), 2):
        lead = sign * (values[agent, other] - values[other, agent])
        wins[:, row, column] = np.add.reduceat((1 + np.sign(lead)) / 2, starts)
    return wins


def _fit(wins: Array) -> Array:
    import choix  # It is slow to import.

    # One imagined tie for each pair keeps an unbeaten agent's rating finite.
    return _ELO * choix.ilsr_pairwise_dense(wins + (1 - np.eye(len(wins))) / 2, max_iter=1000)
