"""Leave out each part of the default run in turn, on three seeds, and draw the result."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measuring import fantan, new_folder

import fantan_agents
from fantan_agents.evaluation.statistics import estimate

STEPS, SEEDS, DEALS = 2_000_000, 3, 20_000
OPPONENTS = ("heuristic", "expert")
METHODS = {
    "everything": [],
    "no symmetry": ["--network", "flat"],
    "critic sees no hands": ["--no-critic-sees-hands"],
    "no history": ["--no-history"],
    "no pool": ["--pool-share", "0"],
}


def scores(run: Path, flags: list[str], seed: int) -> list[float]:
    if not run.exists():
        fantan("train", *flags, "--steps", STEPS, "--seed", seed, "--threads", 1, "--out", run)
    results = (fantan_agents.evaluate(str(run), table, deals=DEALS) for table in OPPONENTS)
    return [float(result.values.mean()) for result in results]


def draw(found: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(8, 2.8), dpi=130, layout="constrained")
    for column, axes in enumerate(figure.subplots(1, len(OPPONENTS), sharey=True)):
        for row, by_seed in enumerate(found.values()):
            mean = estimate(by_seed[:, column])
            axes.errorbar(mean.mean, -row, xerr=mean.margin, color="C0", marker="|", capsize=3)
            axes.plot(by_seed[:, column], [-row - 0.25] * SEEDS, ".", color="grey")
        axes.set_yticks(-np.arange(len(found)), list(found))
        axes.set_xlabel(f"chips a deal against three {OPPONENTS[column]}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="x", alpha=0.3)
    figure.suptitle("Means with 95% intervals across seeds; each dot is one seed", fontsize=10)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="a folder whose finished runs are reused")
    folder, found = parser.parse_args().runs or new_folder("ablation"), {}
    for name, flags in METHODS.items():
        runs = [folder / f"{name.replace(' ', '-')}-{seed}" for seed in range(SEEDS)]
        found[name] = np.array([scores(run, flags, seed) for seed, run in enumerate(runs)])
        print(name, *map(estimate, found[name].T), sep="; ", flush=True)
    draw(found, folder / "ablation.png")
    print(f"The picture is {folder / 'ablation.png'}")


if __name__ == "__main__":
    main()
