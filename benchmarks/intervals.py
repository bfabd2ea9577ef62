"""How often the intervals hold the truth, and the variance saved by rotating and pairing.

`python benchmarks/intervals.py [PART ...]` runs some parts, and by default all.
"""

import sys
from collections.abc import Sequence

import numpy as np

import fantan_agents
from fantan_agents.analysis.luck_free_engine import LuckFree, missed_departures
from fantan_agents.evaluation.match import Match
from fantan_agents.evaluation.metrics import bounds_of
from fantan_agents.evaluation.participants import Participant
from fantan_agents.evaluation.runner import Runner
from fantan_agents.support.statistics import (
    Estimate,
    estimate,
    over_runs,
    skewed_estimate,
    student_margin,
    unpaired_difference,
)
from fantan_env import BatchEnv, Game, Games, Rules

SEEDS, SHUFFLES, DEALS = 1000, 500, 40_000
FEW_SEEDS, FEW_SHUFFLES = 200, 50
RULES, SMALL = Rules(), Rules(players=3, suits=2)
RATES = (0.001, 0.004, 0.01, 0.03, 0.1, 0.3)
SAMPLES = 4000


class Straying:
    """`heuristic`, with a share of its choices changed to another legal move."""

    def __init__(self, rate: float, seed: int) -> None:
        self._usual, self._rate = fantan_agents.load("heuristic", rules=SMALL), rate
        self._random = np.random.default_rng(seed)

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        usual = self._usual.act_batch(observations, masks)
        others = masks * (np.arange(masks.shape[1]) != usual[:, None])
        strays = others.any(axis=1) & (self._random.random(len(masks)) < self._rate)
        return np.where(strays, (others * self._random.random(masks.shape)).argmax(axis=1), usual)


class Slipping:
    """`heuristic`, with a share of its moves made at random."""

    def __init__(self, rate: float, rules: Rules) -> None:
        self._usual, self._rate = fantan_agents.load("heuristic", rules=rules), rate
        self._random = np.random.default_rng(0)

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        slips = self._random.random(len(masks)) < self._rate
        at_random = (masks * self._random.random(masks.shape)).argmax(axis=1)
        return np.where(slips, at_random, self._usual.act_batch(observations, masks))


class Restless:
    """Plays as `greedy`, and changes between that and `heuristic` after each deal that it loses."""

    def __init__(self, rules: Rules) -> None:
        self._styles = [fantan_agents.load(name, rules=rules) for name in ("greedy", "heuristic")]

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._styles[0].act_batch(observations, masks)

    def deal_over(self, deal: Game) -> None:
        if deal.chips[0] < 0:
            self._styles.reverse()


def sittings(length: int = 4, each: int = 20) -> None:
    """Intervals over so many sittings, for a learner against a population, one seed for each.

    The truth is the mean over all the seeds. Taking the shuffle as the unit is shown beside it.
    """
    rivals = fantan_agents.Population(["random", "greedy", "heuristic"])
    settings = {"sitting": length, "deals": length * each, "players": 2, "suits": 1}
    found = [fantan_agents.evaluate(Restless, rivals, seed=n, **settings) for n in range(FEW_SEEDS)]
    truth = np.mean([one.chips.mean for one in found])
    by_shuffle = [estimate(one.values_by_deal.ravel()) for one in found]
    for unit, intervals in (("sitting", [one.chips for one in found]), ("shuffle", by_shuffle)):
        held = np.mean([one.low <= truth <= one.high for one in intervals])
        print(f"with the {unit} as the unit, {held:.1%} of {FEW_SEEDS} intervals hold the truth")


def calibration() -> None:
    copies = [Participant("random", "random", copy) for copy in range(2)]
    table = (Participant("random", "random"),)
    matches = [Match(one, table, RULES, SHUFFLES, seed) for seed in range(SEEDS) for one in copies]
    values = np.array([result.values for result in Runner().results(matches)])
    for name, sample in (("alone", values[::2]), ("paired", values[::2] - values[1::2])):
        held = np.mean([interval.low <= 0 <= interval.high for interval in map(estimate, sample)])
        print(f"random against itself, {name}: {held:.1%} of {SEEDS} intervals hold 0")


def student(values: np.ndarray, bounds: tuple[float, float] | None = None) -> Estimate:
    """Student's interval alone. Values that are all alike still get the limit from `bounds`."""
    mean, margin = values.mean(), student_margin(values)
    return Estimate(mean, mean - margin, mean + margin) if margin else estimate(values, bounds)


def coverage(intervals: list[Estimate], truth: float) -> str:
    held = np.mean([one.low <= truth <= one.high for one in intervals])
    return f"{held:.1%}, ± {np.median([one.margin for one in intervals]):.3f}"


def rare_values(samples: int = 2000) -> None:
    """Plain intervals for `Slipping`, on samples from one long match, whose mean is the truth."""
    draws = np.random.default_rng(0)
    print(
        f"Of {samples:,} samples: the share whose interval holds the truth, and the median margin"
    )
    for rules in (RULES, Rules(players=2), SMALL, Rules(variant="mini")):
        bounds = bounds_of(rules, "chips")
        for rate in (0.001, 0.003, 0.01, 0.03, 0.1):
            pool = fantan_agents.evaluate(Slipping(rate, rules), deals=DEALS, rules=rules).values
            for size in (20, 50, 200, 1000):
                drawn = draws.choice(pool, (samples, size))
                ours, plain = (
                    coverage([way(one, bounds) for one in drawn], pool.mean())
                    for way in (estimate, student)
                )
                print(f"{rules}, {rate:.1%}, {size}: {ours}; Student's {plain}", flush=True)


def methods(runs: int = 5, shuffles: int = 200, trained: int = 20) -> None:
    """Methods on `mini`. Each sample draws runs from those trained, and shuffles from a long match.

    The truth is the mean of all the runs on all the shuffles.
    """
    pools, settings = {}, {"variant": "mini", "checkpoints": 1, "threads": 1}
    for first, steps in ((0, 5_000), (trained, 30_000)):
        seeds = range(first, first + trained)
        agents = [fantan_agents.train(steps=steps, seed=seed, **settings).agent for seed in seeds]
        results = (fantan_agents.evaluate(one, deals=DEALS) for one in agents)
        pools[f"{steps:,} decisions"] = np.array([one.values for one in results])
    draws, rows = np.random.default_rng(0), {name: [pool] for name, pool in pools.items()}
    for name, own in (rows | {"their difference": [*pools.values()]}).items():
        samples = []
        for _ in range(SAMPLES):
            cards = draws.integers(DEALS, size=shuffles)
            samples.append([one[draws.integers(trained, size=(runs, 1)), cards] for one in own])
        tell_methods(name, samples, own[0].mean() - sum(one.mean() for one in own[1:]))


def methods_simulated(shuffles: int = 200, samples: int = 2000) -> None:
    """Normal results, with a standard deviation for the run, the shuffle and the single result."""
    normal = np.random.default_rng(0).normal
    for runs in (2, 5):
        for spreads in ((0, 1, 0.3), (0, 0, 1), (0.07, 1, 1), (0.2, 1, 1), (1, 1, 1), (0.07, 0, 1)):
            shapes = (samples, 2, runs, 1), (samples, 2, 1, shuffles), (samples, 2, runs, shuffles)
            pairs = sum(map(normal, (0, 0, 0), spreads, shapes))
            tell_methods(f"{runs} runs, {spreads}, one method", pairs[:, :1], 0)
            tell_methods(f"{runs} runs, {spreads}, a difference", pairs, 0)


def tell_methods(name: str, samples: Sequence[Sequence[np.ndarray]], truth: float) -> None:
    ours = [over_runs(*one, bounds=(-100, 100)) for one in samples]
    means = [[method.mean(axis=1) for method in one] for one in samples]
    alone = [unpaired_difference(*one) if one[1:] else student(*one) for one in means]
    print(f"{name}: {coverage(ours, truth)}; the runs alone {coverage(alone, truth)}", flush=True)


def rare_departures() -> None:
    """Luck-free intervals for `Straying`, from one batch of games cut into samples, which is quick.

    The reference is `heuristic` throughout, where `evaluate` would choose one.
    """
    engine, players = LuckFree(SMALL, "heuristic", effort=1.5), SMALL.players
    missed = missed_departures(SMALL, FEW_SHUFFLES * players)
    for rate in RATES:
        gains = np.zeros(FEW_SEEDS * FEW_SHUFFLES)
        for seat in range(players):
            games, table = Games(len(gains), seed=0, rules=SMALL), ["heuristic"] * players
            games.play_out([*table[:seat], Straying(rate, seat), *table[seat + 1 :]])
            gains += engine.gains(games, seat, seed=seat).total / players
        samples = gains.reshape(FEW_SEEDS, FEW_SHUFFLES)
        ours = [skewed_estimate(sample, missed) for sample in samples]
        tell_coverage(rate, {"luck-free": ours, "Student's alone": [*map(student, samples)]})


def rare_departures_in_evaluate() -> None:
    """The same through `evaluate`, a seed at a time, with the plain figure beside it."""
    for rate in (0.001, 0.004, 0.05):
        settings = {"deals": FEW_SHUFFLES, "rules": SMALL, "luck_free": True}
        found = [
            fantan_agents.evaluate(Straying(rate, seed), seed=seed, **settings)
            for seed in range(FEW_SEEDS)
        ]
        free, plain = [one.luck_free for one in found], [one.chips for one in found]
        tell_coverage(rate, {"luck-free": free, "plain": plain})


def tell_coverage(rate: float, intervals: dict[str, list[Estimate]]) -> None:
    agent = Straying(rate, FEW_SEEDS)
    truth = fantan_agents.evaluate(agent, deals=100_000, seed=FEW_SEEDS, rules=SMALL).chips
    print(f"heuristic with {rate:.1%} of its choices changed makes {truth}")
    for name, found in intervals.items():
        held = np.mean([one.low <= truth.mean <= one.high for one in found])
        margin = np.median([one.margin for one in found])
        print(f"  {name}: {held:.1%} of {len(found)} hold it; median ± {margin:.2f}", flush=True)


def independent_variance(name: str) -> float:
    """Of one deal's chips, with a fresh shuffle and a random seat for each."""
    batch, agents = BatchEnv(DEALS, seed=0), [fantan_agents.load(n) for n in (name, "heuristic")]
    step, chips = batch.reset(), np.full(DEALS, np.nan)
    while np.isnan(chips).any():
        moves = (agent.act_batch(step.observation, step.action_mask) for agent in agents)
        step = batch.step(np.where(step.seat == 0, *moves))
        chips = np.where(step.done & np.isnan(chips), step.rewards[:, 0], chips)
    return float(chips.var())


def variance_saved(ours: str = "expert-v1", theirs: str = "greedy") -> None:
    """Each variance is for the same number of games: a shuffle is one game from every seat."""
    values = [fantan_agents.evaluate(name, deals=DEALS).values for name in (ours, theirs)]
    alone = [independent_variance(name) / RULES.players for name in (ours, theirs)]
    rotated, paired = [one.var() for one in values], (values[0] - values[1]).var()
    print(f"{ours}: rotating seats divides the variance by {alone[0] / rotated[0]:.1f}")
    print(
        f"{ours} minus {theirs}: rotating divides it by {sum(alone) / sum(rotated):.1f}, "
        f"and rotating with pairing by {sum(alone) / paired:.1f}"
    )


if __name__ == "__main__":
    every = [calibration, sittings, rare_values, methods, methods_simulated, rare_departures]
    every += [rare_departures_in_evaluate, variance_saved]
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
