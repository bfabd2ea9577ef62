"""The `fantan` command.

Each command is a module here with `add_arguments(parser)` and `run(arguments)`. Only the one
asked for is imported, so that `fantan --help` answers at once.
"""

import argparse
import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator, Sequence

from ..support.console import printable
from .streams import is_closed_pipe, plain_streams

COMMANDS = {
    "train": "train an agent by self-play or against opponents",
    "evaluate": "compare agents, with confidence intervals",
    "exploit": "train and search against an agent, to see how beatable it is",
    "contest": "hold a contest among a folder of entries, in any language",
    "check": "try an entry under a contest's limits",
    "play": "play against agents in the terminal",
    "serve": "play against agents in the browser, with a coach",
    "advise": "value each move at a real table, from what one player knows",
    "review": "find the mistakes in a game record, and tell skill from luck",
    "replay": "check a game record, and show or animate it",
}
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE

# What libraries say, in exceptions of other kinds, when they get no memory.
_NO_MEMORY = ("allocate memory", "out of memory", "failed to map segment", "can't start new thread")
_EXTRAS = {
    "train": "matplotlib sb3_contrib stable_baselines3 tensorboard tomli_w torch",
    "render": "PIL pygame",
    "ray": "ray",
    "web": "starlette uvicorn",
    "llm": "openai",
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
    with plain_streams(), _fewer_full_collections():
        name = parser.parse_args(argv[:1]).command
        try:
            command = importlib.import_module(f".{name}", __name__)
            command.add_arguments(parsers[name])
            status = command.run(parsers[name].parse_intermixed_args(argv[1:])) or 0
            print(end="", flush=True)
            return status
        except KeyboardInterrupt as stop:
            _tell(". ".join(getattr(stop, "__notes__", ())))
            return INTERRUPTED
        except Exception as error:
            if is_closed_pipe(error):
                return PIPE_CLOSED
            complaint = ". ".join([_complaint(error), *getattr(error, "__notes__", ())])
            _tell(f"fantan {name}: error: {complaint}")
            return 1


@contextlib.contextmanager
def _fewer_full_collections() -> Iterator[None]:
    """Importing and compiling make a million lasting objects, which each would walk in vain."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 50 * old)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)


def _tell(line: str) -> None:
    with contextlib.suppress(OSError):
        print(printable(line), file=sys.stderr)


def _complaint(error: Exception) -> str:
    """One line for a fault that the user can mend. Any other is ours, and is raised again."""
    if isinstance(error, ModuleNotFoundError):
        return _what_to_install(error)
    # Not imported here, since a lack of memory may be why it is absent.
    if isinstance(error, getattr(sys.modules.get("fantan_env"), "FanTanError", ())):
        return str(error)
    if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _NO_MEMORY):
        cause = "".join(str(error).strip().splitlines()[-1:])
        return "too little memory; ask for less at once" + (f" ({cause})" if cause else "")
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    raise error


def _what_to_install(error: ModuleNotFoundError) -> str:
    for extra, modules in _EXTRAS.items():
        if str(error.name).partition(".")[0] in modules.split():
            from fantan_env.errors import needs_extra

            return needs_extra("this", extra, error.name)
    raise error
