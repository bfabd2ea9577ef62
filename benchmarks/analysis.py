"""What analysis is worth: `python benchmarks/analysis.py [PART ...]`, by default every part."""

import sys
import time

import numpy as np

import fantan_agents
from fantan_agents.analysis import sample_worlds
from fantan_agents.support.statistics import estimate
from fantan_env import Games


class LongestSuit:
    """A user's bot: it plays from its longest suit, and as far from the seven as it can."""

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        lengths = observations[:, :52].reshape(-1, 4, 13).sum(axis=2).repeat(13, axis=1)
        liking = 2 * lengths + abs(np.arange(52) % 13 - 6)
        return np.where(masks[:, :52].any(axis=1), (masks[:, :52] * liking).argmax(axis=1), 52)


class Erratic(LongestSuit):
    """The same, but one move in five is any legal one, which no imitation can foresee."""

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        anything = (masks * np.random.random(masks.shape)).argmax(axis=1)
        usual = super().act_batch(observations, masks)
        return np.where(np.random.random(len(masks)) < 0.2, anything, usual)


def variance(deals: int = 100) -> None:
    """The plain figure's variance over the luck-free one's, on the same games."""
    fantan_agents.evaluate("greedy", deals=4, luck_free=True)  # Compile.
    for against in ("heuristic", "expert"):
        for agent in ("greedy", "expert", LongestSuit, Erratic, "random"):
            start = time.process_time()
            result = fantan_agents.evaluate(agent, against=against, deals=deals, luck_free=True)
            milliseconds = (time.process_time() - start) / (4 * deals) * 1000
            plain, free = result.chips, result.luck_free
            ratio = (
                "both exact" if agent == against else f"{(plain.margin / free.margin) ** 2:.1f}x"
            )
            print(
                f"{result.agent} against {against}: plain {plain}, luck-free {free}, {ratio}, "
                f"{milliseconds:.0f} ms of CPU a game",
                flush=True,
            )


def coverage(seeds: int = 200, deals: int = 25) -> None:
    """How often the luck-free interval holds the mean of a very long plain run."""
    rules = {"players": 3, "suits": 2}
    for agent in ("greedy", Erratic):
        truth = fantan_agents.evaluate(agent, deals=400_000, seed=seeds, **rules).chips
        found = [
            fantan_agents.evaluate(agent, deals=deals, seed=seed, luck_free=True, **rules)
            for seed in range(seeds)
        ]
        held = np.mean([one.luck_free.low <= truth.mean <= one.luck_free.high for one in found])
        mean = estimate(np.array([one.luck_free.mean for one in found]))
        print(
            f"{found[0].agent}: {held:.1%} of {seeds} hold {truth}; their mean is {mean}",
            flush=True,
        )


def beliefs(deals: int = 100, turn: int = 26) -> None:
    """The log loss for each hidden card at mid-deal among experts, and the calibration."""
    expert, games = fantan_agents.load("expert"), Games(deals, seed=0)
    games.play_out(expert)
    games, ours, uniform = games.rewound(turn), [], []
    for seed, seen in enumerate(games.observe(0)[0]):
        ours.append(sample_worlds(seen, opponents=expert, seed=seed).beliefs[1:])
        uniform.append(Games.from_observation(seen, worlds=4000, seed=seed).hands().mean(0)[1:])
    chances, truth = np.array(ours), games.hands()[:, 1:]
    losses = {
        name: np.array([-np.log(one[held]).mean() for one, held in zip(found, truth, strict=True)])
        for name, found in (("analysed", ours), ("uniform", uniform))
    }
    losses["difference"] = losses["analysed"] - losses["uniform"]
    print("log loss:", ", ".join(f"{name} {estimate(loss)}" for name, loss in losses.items()))
    for low in np.arange(0, 1, 0.2):
        near = (low < chances) & (chances <= low + 0.2) & (chances < 1)
        print(f"  said {chances[near].mean():.1%}, was {truth[near].mean():.1%} of {near.sum()}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (variance, coverage, beliefs)}
    for name in sys.argv[1:] or parts:
        parts[name]()
