"""`fantan train`."""

import argparse
import datetime
import shlex
import sys
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError

from ..training.config import CONFIG_TYPES, Config, make_config, read_settings
from . import INTERRUPTED, flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--resume", type=Path, metavar="RUN", help="go on with an unfinished run")
    flags.add_settings(parser.add_argument_group("training"), Config)
    flags.add_rules(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="RUN", help="a new folder (default: under runs/)"
    )
    parser.add_argument(
        "--config", metavar="FILE", help="a TOML file of settings; flags override it"
    )


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    from_file = read_settings(arguments.config) if arguments.config else {}
    from_flags = flags.given(arguments, CONFIG_TYPES)
    if from_flags.keys() & {"minutes", "steps"}:
        from_file = {name: v for name, v in from_file.items() if name not in ("minutes", "steps")}
    return from_file | from_flags


def new_folder(arguments: argparse.Namespace, kind: str) -> Path:
    return arguments.out or Path("runs") / f"{kind}-{datetime.datetime.now():%Y%m%d-%H%M%S}"


def run(arguments: argparse.Namespace) -> int:
    settings = given_settings(arguments)
    if arguments.resume and (settings or arguments.out):
        raise FanTanError("--resume takes no other settings: a run keeps those in its config.toml")
    path = arguments.resume or new_folder(arguments, "train")
    return train_and_tell(path, None if arguments.resume else make_config(settings))


def train_and_tell(path: Path, config: Config | None) -> int:
    from ..training.session import train

    progress = train(path, config).progress
    done = f"{progress.steps:,} decisions in {progress.seconds:.0f} s"
    if not progress.finished:
        print(
            f"Stopped after {done}. Go on with: fantan train --resume {shlex.quote(str(path))}",
            file=sys.stderr,
        )
        return INTERRUPTED
    print(f"Learned from {done}. The agent is {path}")
    return 0
