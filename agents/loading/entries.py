"""Reading an entry: a Python file, or a folder with a `bot.py` or a `bot.toml`."""

import hashlib
import os
import shutil
import tomllib
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.settings import read_text

from ..files import sha256
from ..importing import imported

PYTHON, PROGRAM = "bot.py", "bot.toml"
_EXAMPLE = 'command = ["node", "bot.js"]'


def is_entry_folder(path: str | Path) -> bool:
    return any(os.path.isfile(Path(path, name)) for name in (PYTHON, PROGRAM))


def command_in(folder: Path) -> list[str] | None:
    """What a folder's `bot.toml` says to run there, if it has one."""
    file = folder / PROGRAM
    if not file.is_file():
        return None
    try:
        settings = tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FanTanError(f"{file} is malformed: {error}. Write it as {_EXAMPLE}") from None
    for name in settings.keys() - {"command"}:
        raise FanTanError(f"{file} has an {unknown('setting', name, ['command'])}")
    command = settings.get("command")
    is_words = isinstance(command, list) and all(isinstance(word, str) for word in command)
    if not command or not is_words or "\0" in "".join(command):
        raise FanTanError(f"{file} needs a list of words in quotes, as in {_EXAMPLE}")
    program, *arguments = command
    found = shutil.which(str(folder.resolve() / program) if os.path.dirname(program) else program)
    if not found:
        raise FanTanError(
            f"{file} names the program {program!r}, which is missing or cannot be run. Install "
            'it; or, for one in that folder, write "./NAME" and make it executable'
        )
    return [os.path.abspath(found), *arguments]


def names_in(file: Path) -> dict[str, Any]:
    """What a Python entry defines, which includes `Bot` or `act`."""
    names: dict[str, Any] = imported(f"{file}:__dict__")[0]
    if not (isinstance(names.get("Bot"), type) or callable(names.get("act"))):
        raise FanTanError(f"{file} needs a function act(observation), or a class Bot that has one")
    return names


def reference_to(file: Path) -> str:
    """A Python entry as `file.py:name`, to be played in this process."""
    names = names_in(file)
    if isinstance(names.get("Bot"), type):
        return f"{file}:Bot"
    if "deal_over" in names:
        raise FanTanError(
            f"outside a contest, all seats would share the deal_over of {file}; make it and act "
            "the methods of a class Bot"
        )
    return f"{file}:act"


def digest_of(folder: Path, *named: str) -> str:
    """A hash of an entry's code, with any `named` files. Notes that it keeps are no part of it."""
    files = {folder / PROGRAM, *folder.glob("*.py"), *(folder / name for name in named)}
    own = sorted(one for one in files if os.path.isfile(one) and one.is_relative_to(folder))
    return hashlib.sha256(" ".join(map(sha256, own)).encode()).hexdigest()
