"""Bradley–Terry ratings for a league, on the Elo scale, with bootstrap intervals.

Each shuffle is one contest for each pair: A at a table of Bs, set against B at a table of As.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import choix
import numpy as np

from fantan_env.arrays import Array

from ..statistics import Estimate, all_alike
from .comparison import Row
from .metrics import direction, headline
from .result import Result

_ELO = 400 / math.log(10)
_RESAMPLES, _MOST_BLOCKS = 1000, 1000


def ratings(results: Sequence[Result]) -> Iterator[Row]:
    """Best first, with a mean of 0. The results are a whole league at one table size."""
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
    deals, sign = results[0].deals, direction(headline(results[0].rules))
    starts = np.linspace(0, deals, min(deals, _MOST_BLOCKS), endpoint=False).astype(int)
    wins = np.zeros((len(starts), len(agents), len(agents)))
    for (row, agent), (column, other) in itertools.permutations(enumerate(agents), 2):
        lead = sign * (values[agent, other] - values[other, agent])
        wins[:, row, column] = np.add.reduceat((1 + np.sign(lead)) / 2, starts)
    return wins


def _fit(wins: Array) -> Array:
    # One imagined tie for each pair keeps an unbeaten agent's rating finite.
    return _ELO * choix.ilsr_pairwise_dense(wins + (1 - np.eye(len(wins))) / 2, max_iter=1000)
