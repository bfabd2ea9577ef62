"""The strength and the memory of the default training run, on three seeds."""

from measuring import fantan, machine, new_folder

import fantan_agents
from fantan_agents.runs import read_summary


def main() -> None:
    print(machine())
    folder = new_folder("two-minutes")
    for seed in range(3):
        run = folder / f"seed-{seed}"
        memory = fantan("train", "--minutes", 2, "--seed", seed, "--out", run).megabytes
        chips = fantan_agents.evaluate(str(run), "heuristic", deals=20_000).chips
        print(
            f"seed {seed}: {chips} chips after {read_summary(run)['steps']:,} decisions; peak "
            f"{max(memory[: len(memory) // 2]):.0f} MB by halfway, {max(memory):.0f} MB by the end"
        )


if __name__ == "__main__":
    main()
