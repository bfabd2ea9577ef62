"""A league on `mini` that grows by best responses, as in PSRO (Lanctot et al., 2017).

The weights are only near an equilibrium: they come from tables of one rival, while a `Population`
draws each seat by itself. A response's gain is a lower bound on the league's exploitability.
"""

import argparse
import functools

import numpy as np

import fantan_agents
from fantan_env import Rules

RULES = Rules(variant="mini")


def equilibrium(payoffs: np.ndarray, iterations: int = 10_000) -> np.ndarray:
    """The mean of the replicator dynamics. `payoffs[i, j]` is what i makes at a table of j."""
    scores, total = np.zeros((2, len(payoffs)))
    for _ in range(iterations):
        weights = np.exp(scores - scores.max())
        weights /= weights.sum()
        scores += payoffs @ weights
        total += weights
    return total / iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()
    generations, steps, deals = (2, 1024, 50) if flags.brief else (6, 60_000, 10_000)

    @functools.cache
    def payoff(agent: object, rival: object) -> float:
        if agent is rival:
            return 0  # The game is zero-sum.
        return fantan_agents.evaluate(agent, rival, rules=RULES, deals=deals).chips.mean

    league = fantan_agents.Population(["random"])
    for generation in range(1, generations + 1):
        response = fantan_agents.train(
            rules=RULES, opponents=league, steps=steps, seed=generation, checkpoints=1, threads=1
        ).agent
        # On other deals than those that chose the weights.
        gain = fantan_agents.evaluate(response, league, deals=2 * deals, seed=generation).chips
        print(f"Response {generation} gains {gain} against the weights {league.weights.round(2)}")

        members = [*league.members, response]
        payoffs = np.array([[payoff(agent, rival) for rival in members] for agent in members])
        league = fantan_agents.Population(members, weights=equilibrium(payoffs))


if __name__ == "__main__":
    main()
