"""An entry's folder, which has a `bot.py` or a `bot.toml`."""

import hashlib
import os
import shutil
import tomllib
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.settings import read_text

from ...support.files import sha256

PYTHON, PROGRAM = "bot.py", "bot.toml"
_SETTINGS = {"command": None, "stateless": False, "version": None}  # with their defaults
_EXAMPLE = 'command = ["node", "bot.js"]'


def is_entry_folder(path: str | Path) -> bool:
    return any(os.path.isfile(Path(path, name)) for name in (PYTHON, PROGRAM))


def settings_in(folder: Path) -> dict[str, Any]:
    """Those of a folder's `bot.toml`."""
    file = folder / PROGRAM
    try:
        settings = _SETTINGS | tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FanTanError(
            f"{file} is malformed: {error}. Write it as {_EXAMPLE}, and true in lower case"
        ) from None
    for name in settings.keys() - _SETTINGS.keys():
        raise FanTanError(f"{file} has an {unknown('setting', name, list(_SETTINGS))}")
    if not isinstance(settings["stateless"], bool):
        raise FanTanError(f"in {file}, stateless must be true or false, with no quotes")
    if not isinstance(settings["version"], str | None):
        raise FanTanError(f"in {file}, the version must be in quotes")
    return settings


def command_in(folder: Path) -> list[str] | None:
    """What a folder's `bot.toml` says to run there, if it has one."""
    file = folder / PROGRAM
    if not file.is_file():
        return None
    command = settings_in(folder)["command"]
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


def digest_of(folder: Path, *named: str) -> str:
    """A hash of an entry's main files, which labels it in a result or a saved game."""
    files = {folder / PROGRAM, *folder.glob("*.py"), *(folder / name for name in named)}
    own = sorted(one for one in files if os.path.isfile(one) and one.is_relative_to(folder))
    return hashlib.sha256(" ".join(map(sha256, own)).encode()).hexdigest()
