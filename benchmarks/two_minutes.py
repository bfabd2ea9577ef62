"""The strength and the memory of the default training run, on three seeds."""

import argparse

from measuring import fantan, machine, new_folder

import fantan_agents
from fantan_agents.network.run_layout import read_summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 120], help="run lengths")
    print(machine())
    folder = new_folder("two-minutes")
    for seconds in parser.parse_args().seconds:
        for seed in range(3):
            run = folder / f"{seconds:g}s-{seed}"
            used = fantan("train", "--minutes", seconds / 60, "--seed", seed, "--out", run)
            chips = fantan_agents.evaluate(str(run), "heuristic", deals=20_000).chips
            early = used.megabytes[: len(used.megabytes) // 2]
            print(
                f"{seconds:g} s, seed {seed}: {chips} chips after {read_summary(run)['steps']:,} "
                f"decisions; peak {max(early):.0f} MB by halfway, {max(used.megabytes):.0f} MB by "
                "the end",
                flush=True,
            )


if __name__ == "__main__":
    main()
