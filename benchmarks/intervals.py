"""How often the intervals hold the truth, and the variance saved by rotating and pairing.

`python benchmarks/intervals.py [PART ...]` runs some parts, and by default all.
"""

import sys

import numpy as np

import fantan_agents
from fantan_agents.analysis.gains import LuckFree, missed_departures
from fantan_agents.evaluation.entrants import Entrant
from fantan_agents.evaluation.match import Match
from fantan_agents.evaluation.runner import Runner
from fantan_agents.statistics import Estimate, estimate, skewed_estimate
from fantan_env import BatchEnv, Game, Games, Rules

SEEDS, SHUFFLES, DEALS = 1000, 500, 40_000
FEW_SEEDS, FEW_SHUFFLES = 200, 50
RULES, SMALL = Rules(), Rules(players=3, suits=2)
RATES = (0.001, 0.004, 0.01, 0.03, 0.1, 0.3)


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
    copies = [Entrant("random", "random", copy) for copy in range(2)]
    table = (Entrant("random", "random"),)
    matches = [Match(one, table, RULES, SHUFFLES, seed) for seed in range(SEEDS) for one in copies]
    values = np.array([result.values for result in Runner().results(matches)])
    for name, sample in (("alone", values[::2]), ("paired", values[::2] - values[1::2])):
        held = np.mean([interval.low <= 0 <= interval.high for interval in map(estimate, sample)])
        print(f"random against itself, {name}: {held:.1%} of {SEEDS} intervals hold 0")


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
        tell_coverage(rate, {"luck-free": ours, "Student's alone": [*map(estimate, samples)]})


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
    every = calibration, sittings, rare_departures, rare_departures_in_evaluate, variance_saved
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
