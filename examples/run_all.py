"""Run the examples that train. `make examples` installs their libraries first."""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = {
    "plain": ["plain_ppo.py"],
    "jax": ["jax_ppo.py"],
    "sb3": ["sb3_ppo.py"],
    "sb3-gymnasium": ["sb3_ppo.py", "--gymnasium"],
    "rllib": ["rllib_self_play.py"],
    "torchrl": ["torchrl_ppo.py"],
    "tianshou": ["tianshou_ppo.py"],
    "recurrent": ["recurrent_network.py"],
    "mirror-descent": ["mirror_descent.py"],
    "league": ["league.py"],
    "imitation": ["imitation.py"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, help="run just these")
    parser.add_argument("--full", action="store_true", help="train at full length, not briefly")
    flags = parser.parse_args()

    failed = []
    for name in flags.only or EXAMPLES:
        script, *arguments = EXAMPLES[name] + ([] if flags.full else ["--brief"])
        print(f"== {name}", flush=True)
        if subprocess.run([sys.executable, str(HERE / script), *arguments]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
