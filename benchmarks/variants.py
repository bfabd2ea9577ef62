"""Self-play under other rules, scored against `greedy`."""

from measuring import fantan, new_folder

import fantan_agents
from fantan_agents.evaluation.plans import in_episodes

GAMES = ["--voluntary-pass", "--series-to 100", "--variant cinquillo"]


def main() -> None:
    folder = new_folder("variants")
    for number, flags in enumerate(GAMES):
        run = str(folder / str(number))
        fantan("train", *flags.split(), "--steps", 500_000, "--threads", 1, "--out", run)
        deals = in_episodes(10_000, fantan_agents.load(run).rules)
        print(flags, fantan_agents.evaluate(run, "greedy", deals=deals), flush=True)


if __name__ == "__main__":
    main()
