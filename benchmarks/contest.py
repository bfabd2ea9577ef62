"""Time a contest among simple Python entries, from the command's start to its standings."""

import argparse
import os
import tempfile
from pathlib import Path

from measuring import fantan, machine

ENTRY = """
import fantan_env

stateless = {}

def act(observation, rules):
    playable = fantan_env.decode(observation, rules).playable
    return max(playable, key=lambda card: card * {} % 53, default=fantan_env.PASS)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=30)
    parser.add_argument("--deals", type=int, default=2000)
    parser.add_argument("--against", help="by default, they play each other")
    parser.add_argument("--workers", help="by default, one a core")
    parser.add_argument("--stateless", action="store_true", help="spares them forced turns")
    flags = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        entries, out = Path(folder, "entries"), Path(folder, "standings")
        entries.mkdir()
        for number in range(1, flags.entries + 1):
            (entries / f"entry-{number}.py").write_text(ENTRY.format(flags.stateless, number))
        given = {"against": flags.against, "workers": flags.workers}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        usage = fantan("contest", entries, "--deals", flags.deals, "--out", out, *options)
        rows = (out / "standings.csv").read_text().splitlines()[1:]
    assert all(row.endswith(",0,") for row in rows), "an entry had a fault"
    used = os.times()
    print(machine())
    print(
        f"{flags.entries} entries, {flags.deals:,} deals each: {usage.seconds:.0f} s, and "
        f"{used.children_user + used.children_system:.0f} s of processor time"
    )


if __name__ == "__main__":
    main()
