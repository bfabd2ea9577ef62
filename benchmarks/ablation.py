"""Change one part of the default run at a time, on three seeds, and draw the result."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measuring import new_folder

import fantan_agents
from fantan_agents.support.statistics import estimate
from fantan_agents.training import trainer

SEEDS, DEALS = 3, 20_000
# Sampled advantages are noisier, so they take a smaller entropy bonus.
SAMPLED = {"every_move": False, "optimizer": "soap", "tables": 256, "rollout": 4, "pool_share": 0}
METHODS = {
    "the defaults": {},
    "with the pool": {"pool_share": 0.25},
    "no beliefs": {"beliefs": False},
    "no foresight": {"foresight": False},
    "Adam": {"optimizer": "adam", "learning_rate": 5e-3},
    "only the move played": SAMPLED | {"beliefs": True, "minibatch": 256, "learning_rate": 5e-3},
    "no symmetry": {"network": "flat", "learning_rate": 4e-3},
    "expert-v1's learner": {"every_move": False},
}


def score(folder: Path, settings: dict, seed: int, seconds: float) -> tuple[float, int]:
    """Chips against three `heuristic`, and the decisions learned from."""
    if folder.exists():
        run = fantan_agents.train(resume=folder)
    else:
        run = fantan_agents.train(
            minutes=seconds / 60, seed=seed, threads=1, out=folder, **settings
        )
    result = fantan_agents.evaluate(run.agent, "heuristic", deals=DEALS, workers=1)
    return float(result.values.mean()), run.steps


def draw(found: dict[str, np.ndarray], seconds: float, path: Path) -> None:
    figure = Figure(figsize=(7, 3.4), dpi=130, layout="constrained")
    axes = figure.subplots()
    for row, by_seed in enumerate(found.values()):
        mean = estimate(by_seed)
        axes.errorbar(mean.mean, -row, xerr=mean.margin, color="C0", marker="|", capsize=3)
        axes.plot(by_seed, [-row - 0.3] * SEEDS, ".", color="grey")
    axes.set_yticks(-np.arange(len(found)), list(found))
    axes.set_xlabel(f"chips a deal against three heuristic, after {seconds:g} s on one core")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    figure.suptitle("Means with 95% intervals across seeds; each dot is one seed", fontsize=10)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="a folder whose runs are reused")
    parser.add_argument("--seconds", type=float, default=20, help="processor time for each run")
    flags = parser.parse_args()
    trainer.clock = time.process_time  # So that other work on the machine favours no method.
    folder, found = flags.runs or new_folder("ablation"), {}
    for number, (name, settings) in enumerate(METHODS.items()):
        runs = [score(folder / f"{number}-{n}", settings, n, flags.seconds) for n in range(SEEDS)]
        found[name], steps = np.array(runs).T
        each = ", ".join(f"{chips:+.2f}" for chips in found[name])
        print(
            f"{name}: {estimate(found[name])} ({each}); {steps.mean():,.0f} decisions", flush=True
        )
    draw(found, flags.seconds, folder / "ablation.png")
    print(f"The picture is {folder / 'ablation.png'}")


if __name__ == "__main__":
    main()
