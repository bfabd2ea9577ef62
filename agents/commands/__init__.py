"""The `fantan` command.

Each command is a module here with `add_arguments(parser)` and `run(arguments)`. Only the one
asked for is imported, so that `fantan --help` answers at once.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

from ..text import printable

COMMANDS = {
    "train": "train an agent by self-play or against opponents",
    "evaluate": "compare agents, with confidence intervals",
    "exploit": "train a best response to an agent, to see how beatable it is",
    "play": "play against agents in the terminal",
    "replay": "check a game record, and show or animate it",
}
INTERRUPTED = 130

_EXTRAS = {
    "train": "filelock matplotlib sb3_contrib stable_baselines3 tensorboard tomli_w torch",
    "render": "PIL pygame",
    "ray": "ray",
    "openspiel": "open_spiel pyspiel",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="fantan", description="Fan Tan for reinforcement learning."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=about, description=f"{about.capitalize()}.")
        for name, about in COMMANDS.items()
    }
    name = parser.parse_args(argv[:1]).command

    from fantan_env import FanTanError

    try:
        command = importlib.import_module(f".{name}", __name__)
        command.add_arguments(parsers[name])
        return command.run(parsers[name].parse_intermixed_args(argv[1:])) or 0
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED
    except ModuleNotFoundError as error:
        complaint = _what_to_install(error)
    except OSError as error:
        complaint = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except FanTanError as error:
        complaint = str(error)
    print(f"fantan {name}: error: {printable(complaint)}", file=sys.stderr)
    return 1


def _what_to_install(error: ModuleNotFoundError) -> str:
    for extra, modules in _EXTRAS.items():
        if str(error.name).partition(".")[0] in modules.split():
            return (
                f"this needs the {extra} extra ({error.name} is missing). "
                f'In the Fan Tan checkout, run: pip install ".[{extra}]"'
            )
    raise error
