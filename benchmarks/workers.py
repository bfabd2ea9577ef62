"""Two workers against one: decisions a second, strength at equal time, and validation's cost."""

import argparse
from pathlib import Path

import numpy as np
from measuring import fantan, machine, new_folder

import fantan_agents
from fantan_agents.network.run_layout import METRICS, read_summary
from fantan_agents.support.statistics import estimate

DEALS = 20_000


def run_of(folder: Path, seconds: float, seed: int, workers: int) -> Path:
    """Train it, unless the folder has it already."""
    run = folder / f"{seconds:g}s-seed{seed}-workers{workers}"
    if not run.exists():
        length = "--minutes", seconds / 60
        fantan("train", *length, "--seed", seed, "--workers", workers, "--out", run)
    return run


def described(run: Path) -> str:
    """A checkpoint's validation, saving and drawing come between two updates, and lengthen one."""
    summary, rows = read_summary(run), np.genfromtxt(run / METRICS, delimiter=",", names=True)
    updating = sum(rows[f"{part}_seconds"] for part in ("environment", "inference", "learning"))
    between = np.diff(rows["seconds"], prepend=0) - updating
    points = summary["validation"]
    follows_one = np.isin([0, *rows["steps"][:-1]], [point["steps"] for point in points])
    widest = max(point["high"] - point["mean"] for point in points)
    return (
        f"{summary['steps'] / summary['seconds']:,.0f} decisions/s; "
        f"{between[follows_one].sum() / summary['seconds']:.1%} of the time on checkpoints; "
        f"curve from {points[0]['mean']:+.2f} to {points[-1]['mean']:+.2f} "
        f"(expert {points[-1]['expert']:+.2f}), at most ± {widest:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=[30, 120], help="run lengths")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each kind")
    parser.add_argument("--folder", type=Path, help="an earlier folder of runs to go on with")
    flags = parser.parse_args()
    print(machine())
    folder = flags.folder or new_folder("workers")
    for seconds in flags.seconds:
        values, steps = np.empty((2, flags.seeds, DEALS)), np.empty((2, flags.seeds))
        for seed, extra in np.ndindex(flags.seeds, 2):
            run = run_of(folder, seconds, seed, 1 + extra)
            result, summary = (
                fantan_agents.evaluate(run, "heuristic", deals=DEALS),
                read_summary(run),
            )
            values[extra, seed] = result.values
            steps[extra, seed] = summary["steps"] / summary["seconds"]
            print(f"{run.name}: {result.chips} chips; {described(run)}", flush=True)
        gains = values[1] - values[0]
        print(
            f"{seconds:g} s: two workers make {steps[1].sum() / steps[0].sum():.2f} times the "
            f"decisions, and gain {estimate(gains.mean(0))} chips over the shuffles, or "
            f"{estimate(gains.mean(1))} over the seeds"
        )

    losing = fantan_agents.train(steps=100_000, payoff=lambda games: -games.returns())
    chips = fantan_agents.evaluate(losing, "random", deals=DEALS // 4).chips
    print(f"With minus the chips as its payoff: {chips} chips against three random")


if __name__ == "__main__":
    main()
