"""Install the libraries into .venvs/examples, and run every example there."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / ".venvs" / "examples"
EXAMPLES = {
    "plain": ["plain_ppo.py"],
    "sb3": ["sb3_ppo.py"],
    "sb3-gymnasium": ["sb3_ppo.py", "--gymnasium"],
    "rllib": ["rllib_self_play.py"],
    "torchrl": ["torchrl_ppo.py"],
    "tianshou": ["tianshou_ppo.py"],
}


def install() -> Path:
    """Bring the environment up to date, and return its interpreter."""
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True, clear=True, symlinks=os.name != "nt")
    print(f"Installing the libraries into {ENVIRONMENT}", flush=True)
    # The examples import little of these libraries, so compiling all of them is wasted.
    pip = [str(python), "-m", "pip", "install", "--quiet", "--no-compile"]
    wanted = ["--requirement", str(HERE / "requirements.txt"), "--editable", str(HERE.parent)]
    if subprocess.run(pip + wanted).returncode:
        sys.exit("pip could not install the libraries")
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, help="run just these")
    parser.add_argument("--full", action="store_true", help="train at full length, not briefly")
    flags = parser.parse_args()

    python, failed = install(), []
    for name in flags.only or EXAMPLES:
        script, *arguments = EXAMPLES[name] + ([] if flags.full else ["--brief"])
        print(f"== {name}", flush=True)
        if subprocess.run([str(python), str(HERE / script), *arguments]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
