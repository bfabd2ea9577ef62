"""Finding the entries in a folder."""

import dataclasses
import os
import sys
import unicodedata
from pathlib import Path

import platformdirs

from fantan_env.errors import FanTanError

from ...network.checkpoint import BEST
from ...players.programs.entries import PROGRAM, PYTHON, command_in, settings_in
from ...support.console import printable
from .copying import shown_in

# A host starts for each entry and after each fault, so it collects no garbage while it imports. It
# keeps bytecode in our cache, which also leaves none in the entries' folders.
_BYTECODE = Path(platformdirs.user_cache_dir("fantan"), "bytecode")
_START = f"""
import gc, sys
gc.disable()
sys.dont_write_bytecode = False
from {__package__}.host import main
gc.freeze()
gc.enable()
main(sys.argv[1])
"""
_HOST = (sys.executable, "-Pu", "-Xutf8", f"-Xpycache_prefix={_BYTECODE}", "-c", _START)
_PACKED = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    command: tuple[str, ...] = ()
    folder: Path | None = None  # where it runs; a lone file is given an empty one
    stateless: bool = False  # as a `bot.toml` says
    problem: str = ""  # why it cannot play at all

    @property
    def hosted(self) -> bool:
        return self.command[: len(_HOST)] == _HOST


def entries_in(folder: Path) -> list[Entry]:
    """In order of name. One that cannot play is among them, with its `problem`."""
    if not folder.is_dir():
        raise FanTanError(f"{folder} is not a folder; give the folder that holds the entries")
    by_name: dict[str, list[Path]] = {}
    for path in shown_in(folder):
        by_name.setdefault(_name_of(path).casefold(), []).append(path)
    if not by_name:
        raise FanTanError(
            f"{folder} has no entries. An entry is NAME.py, a run folder, or a folder with "
            f"{PYTHON} or {PROGRAM}"
        )
    return [_one_of(paths) for _, paths in sorted(by_name.items())]


def _one_of(paths: list[Path]) -> Entry:
    name, path = _name_of(paths[0]), paths[0]
    if len(paths) > 1:
        both = " and ".join(path.name for path in paths)
        return Entry(name, path, problem=f"{both} have the same name; rename or remove one")
    if path.name.startswith("__"):
        return Entry(name, path, problem=f"{path.name} begins with __; rename it to enter it")
    try:
        return entry_at(path)
    except FanTanError as error:  # The page is published, so it names no other folder.
        return Entry(name, path, problem=str(error).replace(str(path), path.name))


def entry_at(path: Path) -> Entry:
    if not os.path.exists(path):
        raise FanTanError(f"there is no entry at {path}; give NAME.py or the entry's folder")
    whole = path.resolve()
    name = _name_of(path if path.name.strip(".") else whole)
    if not path.is_dir():
        if path.suffix.lower() != ".py":
            raise FanTanError(f"{path} {_what_to_change(path)}")
        return Entry(name, path, (*_HOST, str(whole)))
    if command := command_in(path):
        return Entry(name, path, tuple(command), whole, settings_in(path)["stateless"])
    if (path / PYTHON).is_file():
        return Entry(name, path, (*_HOST, str(whole / PYTHON)), whole)
    if (path / BEST).is_file():
        return Entry(name, path, (*_HOST, str(whole)), whole)
    raise FanTanError(f"{path} has no {PYTHON}, {PROGRAM} or {BEST} directly inside it")


def _what_to_change(file: Path) -> str:
    suffix = file.suffix.lower()
    if file.name == PROGRAM:
        return "is outside any entry; put it in a folder of its own, with its program"
    if suffix in _PACKED:
        return "is an archive; unpack it, and remove the archive"
    if suffix == ".ipynb":
        return f"is a notebook; save its code as {file.stem}.py"
    if file.stem.lower().endswith(".py"):
        return f"does not end in .py; rename it {file.stem}"
    return (
        f"is not an entry; rename it {file.stem}.py if it is Python, put it in a folder with a "
        f"{PROGRAM} if it is another program, or else remove it"
    )


def _name_of(path: Path) -> str:
    is_python = path.suffix.lower() == ".py" and not path.is_dir()
    return printable(unicodedata.normalize("NFC", path.stem if is_python else path.name))
