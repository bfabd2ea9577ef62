"""What `adaptive` gains over `expert-v2`, luck-free, at four players.

`python benchmarks/adaptive.py [ROW[=SITTINGS] ...]` runs some rows, and by default all.
"""

import copy
import sys
import time
from typing import Any, NamedTuple

import numpy as np

import fantan_agents
from fantan_agents import Population
from fantan_agents.support.statistics import estimate
from fantan_env import Game, Rules

RULES, SEED = Rules(), 0  # `adaptive` was tuned on seeds from 1,000


class Turncoat:
    """Plays as one agent for fifty deals, and then as another."""

    def __init__(self, first: str, then: str) -> None:
        self._deals = 0
        self._agents = [fantan_agents.load(name) for name in (first, then)]

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._agents[self._deals >= 50].act_batch(observations, masks)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._agents[self._deals >= 50].probabilities(observations, masks)

    def deal_over(self, deal: Game) -> None:
        self._deals += 1

    def __deepcopy__(self, memo: object) -> "Turncoat":
        return copy.copy(self)  # Its copies may as well share the networks.


class Row(NamedTuple):
    against: Any
    sittings: int
    length: int = 100
    judged: slice = slice(None)  # the places in a sitting that count
    rules: Rules = RULES


def rows() -> dict[str, Row]:
    styles = ("greedy", "heuristic", "expert-v1")
    turncoats = [Turncoat(one, other) for one in styles for other in styles if one != other]
    return {
        "test": Row("population-test-v1", 50),
        # Nothing that comes later changes a sitting's first deals, so it may as well end there.
        "first-five": Row("population-test-v1", 400, length=5),
        "heuristic": Row("heuristic-v1", 20),
        "expert": Row("expert-v2", 16),
        "turncoats": Row(Population(turncoats), 24, judged=slice(50, None)),
        "fines": Row("population-test-v1", 10, rules=Rules(voluntary_pass=True)),
    }


def measure(name: str, row: Row) -> None:
    start = time.process_time()
    ours, experts = fantan_agents.compare(
        ["adaptive-v1", "expert-v2"],
        row.against,
        sitting=row.length,
        deals=row.sittings * row.length,
        luck_free=True,
        seed=SEED,
        rules=row.rules,
    ).results
    own, usual = (result.luck_free_values[:, row.judged] for result in (ours, experts))
    print(
        f"{name}, {row.sittings} sittings of {row.length}: adaptive {estimate(own.mean(axis=1))}, "
        f"expert {estimate(usual.mean(axis=1))}, lead {estimate((own - usual).mean(axis=1))}; "
        f"plain lead {estimate(ours.values - experts.values)}; "
        f"{time.process_time() - start:.0f} s of processor time"
    )
    leads = np.array_split(ours.luck_free_values - experts.luck_free_values, 5, axis=1)
    print("  by fifths:", *(estimate(part.mean(axis=1)) for part in leads), sep="  ", flush=True)


if __name__ == "__main__":
    known = rows()
    for word in sys.argv[1:] or known:
        name, _, sittings = word.partition("=")
        measure(name, known[name]._replace(sittings=int(sittings or known[name].sittings)))
