"""How often the intervals hold the truth, and the variance saved by rotating and pairing."""

import numpy as np

import fantan_agents
from fantan_agents.evaluation.match import Entrant, Match
from fantan_agents.evaluation.runner import Runner
from fantan_agents.statistics import estimate
from fantan_env import BatchEnv, Rules

SEEDS, SHUFFLES, DEALS = 1000, 500, 40_000
RULES = Rules()


def calibration() -> None:
    copies = [Entrant("random", "random", copy) for copy in range(2)]
    table = (Entrant("random", "random"),)
    matches = [Match(one, table, RULES, SHUFFLES, seed) for seed in range(SEEDS) for one in copies]
    values = np.array([result.values for result in Runner().results(matches)])
    for name, sample in (("alone", values[::2]), ("paired", values[::2] - values[1::2])):
        held = np.mean([interval.low <= 0 <= interval.high for interval in map(estimate, sample)])
        print(f"random against itself, {name}: {held:.1%} of {SEEDS} intervals hold 0")


def independent_variance(name: str) -> float:
    """Of one deal's chips, with a fresh shuffle and a random seat for each."""
    batch, agents = BatchEnv(DEALS, seed=0), [fantan_agents.load(n) for n in (name, "heuristic")]
    step, chips = batch.reset(), np.full(DEALS, np.nan)
    while np.isnan(chips).any():
        moves = (agent.act_batch(step.observation, step.action_mask) for agent in agents)
        step = batch.step(np.where(step.seat == 0, *moves))
        chips = np.where(step.done & np.isnan(chips), step.rewards[:, 0], chips)
    return float(chips.var())


def variance_saved(ours: str, theirs: str) -> None:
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
    calibration()
    variance_saved("expert-v1", "greedy")
