"""Whole commands: from an empty cache, beside an earlier commit, and then with a warm one."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import fantan, machine

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "f790136"
_FIRST_STEP = "import fantan_env as f; b = f.BatchEnv(1); b.reset(); b.step(b.sample())"
COLD = ("evaluate.py expert --deals 100", "train.py --steps 1000")
WARM = (
    "greedy --deals 100000",
    "greedy --deals 1000000",
    "expert --precision 0.05",
    "expert --suite",
)


def seconds(*arguments: object, **options: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, **options)  # type: ignore[call-overload]
    return time.perf_counter() - start


def from_an_empty_cache(command: str, release: Path | None) -> float:
    script, *flags = command.split()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"NUMBA_CACHE_DIR": folder} | ({"PYTHONPATH": str(release)} if release else {})
        return seconds((release or ROOT) / script, *flags, cwd=folder, env=os.environ | settings)


def cold(rounds: int, commit: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        release = Path(folder)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
        (release / "agents").rename(release / "fantan_agents")
        seconds("-m", "compileall", release, ROOT / "fantan_env", ROOT / "agents")
        for command in COLD:
            pairs = [
                [from_an_empty_cache(command, r) for r in (None, release)] for _ in range(rounds)
            ]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"{command}, cold: {ours:.1f} s against {theirs:.1f}; ratio {ours / theirs:.2f}")


def warm() -> None:
    fantan("evaluate", "expert", "--against", "search", "--deals", 2)
    for flags in WARM:
        usage = fantan("evaluate", *flags.split())
        print(f"fantan evaluate {flags}: {usage.seconds:.1f} s, {max(usage.megabytes):.0f} MB")
    scripts = {
        "fantan --help": "from fantan_agents.commands import main; main(['--help'])",
        "Import and first step": _FIRST_STEP,
    }
    for name, script in scripts.items():
        print(f"{name}: {statistics.median(seconds('-c', script) for _ in range(5)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of each cold start")
    parser.add_argument("--beside", default=FIRST_RELEASE, help="the commit to compare them with")
    options = parser.parse_args()
    print(machine())
    cold(options.rounds, options.beside)
    warm()
