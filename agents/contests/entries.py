"""Finding the entries in a folder."""

import dataclasses
import sys
import unicodedata
from pathlib import Path

import platformdirs

from fantan_env.errors import FanTanError

from ..files import sha256
from ..loading.entries import PROGRAM, PYTHON, command_in, digest_of
from ..network.checkpoint import BEST
from ..text import printable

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
    command: tuple[str, ...] = ()
    folder: Path | None = None  # where it runs; a lone file is given an empty one
    sha256: str = ""
    problem: str = ""  # why it cannot play at all

    @property
    def hosted(self) -> bool:
        return self.command[: len(_HOST)] == _HOST


def entries_in(folder: Path) -> list[Entry]:
    """In order of name. One that cannot play is among them, with its `problem`."""
    if not folder.is_dir():
        raise FanTanError(f"{folder} is not a folder; give the folder that holds the entries")
    by_name: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        is_meant = path.is_dir() or path.suffix.lower() in (".py", *_PACKED)
        unpacked = path.suffix.lower() in _PACKED and path.with_suffix("").is_dir()
        if is_meant and not unpacked and not path.name.startswith((".", "__")):
            by_name.setdefault(_name_of(path).casefold(), []).append(path)
    if not by_name:
        raise FanTanError(
            f"{folder} has no entries. An entry is NAME.py, a run folder, or a folder with "
            f"{PYTHON} or {PROGRAM}"
        )
    return [_one_of(paths) for _, paths in sorted(by_name.items())]


def _one_of(paths: list[Path]) -> Entry:
    name = _name_of(paths[0])
    if len(paths) > 1:
        both = " and ".join(path.name for path in paths)
        return Entry(name, problem=f"{both} have the same name; rename or remove one")
    try:
        return entry_at(paths[0])
    except (FanTanError, OSError) as error:  # The page is published, so it names no other folder.
        return Entry(name, problem=str(error).replace(str(paths[0]), paths[0].name))


def entry_at(path: Path) -> Entry:
    whole = path.resolve()
    name = _name_of(path if path.name.strip(".") else whole)
    if path.is_file() and path.suffix.lower() == ".py":
        return Entry(name, (*_HOST, str(whole)), None, sha256(path))
    if path.is_file() and path.suffix.lower() in _PACKED:
        raise FanTanError(f"{path} is an archive; unpack it")
    if not path.is_dir():
        raise FanTanError(f"there is no entry at {path}; give NAME.py or the entry's folder")
    if command := command_in(path):
        return Entry(name, tuple(command), whole, digest_of(whole, *command))
    if (path / PYTHON).is_file():
        return Entry(name, (*_HOST, str(whole / PYTHON)), whole, digest_of(whole))
    if (path / BEST).is_file():
        return Entry(name, (*_HOST, str(whole)), whole, sha256(path / BEST))
    raise FanTanError(f"{path} has no {PYTHON}, {PROGRAM} or {BEST} directly inside it")


def _name_of(path: Path) -> str:
    return printable(unicodedata.normalize("NFC", path.name if path.is_dir() else path.stem))
