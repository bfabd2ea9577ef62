"""A folder of entries: finding them, hashing them, and the contest's own copy of them."""

import dataclasses
import hashlib
import os
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from fantan_env.errors import FanTanError

from ...network.checkpoint import BEST
from ...players.programs.entry_folder import PROGRAM, PYTHON, command_in, settings_in
from ...support.console import printable
from ...support.files import patiently, sha256
from .python_entry import RUNNER

_BYTECODE = "__pycache__"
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
    def is_python(self) -> bool:
        """Whether our own runner plays it, as it does Python and run folders."""
        return self.command[: len(RUNNER)] == RUNNER


def entries_in(folder: Path) -> list[Entry]:
    """In order of name. One that cannot play is among them, with its `problem`."""
    if not folder.is_dir():
        raise FanTanError(f"{folder} is not a folder; give the folder that holds the entries")
    by_name: dict[str, list[Path]] = {}
    for path in _shown_in(folder):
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
        return Entry(name, path, (*RUNNER, str(whole)))
    if command := command_in(path):
        return Entry(name, path, tuple(command), whole, settings_in(path)["stateless"])
    if (path / PYTHON).is_file():
        return Entry(name, path, (*RUNNER, str(whole / PYTHON)), whole)
    if (path / BEST).is_file():
        return Entry(name, path, (*RUNNER, str(whole)), whole)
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


def _shown_in(folder: Path) -> list[Path]:
    """All that a folder of entries holds, but for hidden files and what tools leave behind."""
    paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in paths if path.name not in (_BYTECODE, "__MACOSX")]


def hashes_in(folder: Path) -> dict[str, str]:
    """By name, the hash of each file, and for each folder a hash of every file in it."""
    return {path.name: _hash_of(path) for path in _shown_in(folder)}


def copy_entries(folder: Path, copy: Path) -> None:
    """The copy appears whole or not at all. A link within an entry stays a link."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=copy.parent) as scratch:
        (partial := Path(scratch, copy.name)).mkdir()
        for entry in _shown_in(folder):
            home = Path(os.path.realpath(entry))
            if not (os.path.isfile(home) or os.path.isdir(home)):  # so that it is still listed
                (partial / entry.name).symlink_to(home)
                continue
            for path in _paths_in(home):
                twin = partial / entry.name / path.relative_to(home)
                if path.is_symlink():
                    end = Path(os.path.realpath(path))
                    link = os.path.relpath(end, path.parent) if end.is_relative_to(home) else end
                    twin.symlink_to(link, os.path.isdir(end))
                elif path.is_dir():
                    twin.mkdir()
                elif path.is_file():
                    shutil.copy2(path, twin)
        patiently(os.rename, partial, copy)


def _hash_of(entry: Path) -> str:
    if entry.is_file():
        return sha256(entry)
    home = Path(os.path.realpath(entry))
    files = (path for path in _paths_in(home) if path.is_file())
    listed = [(path.relative_to(home).as_posix(), sha256(path)) for path in files]
    return hashlib.sha256(ascii(sorted(listed)).encode()).hexdigest()


def _paths_in(path: Path) -> Iterator[Path]:
    """Itself, and then all beneath it."""
    yield path
    if path.is_dir() and not path.is_symlink():
        for inner in path.iterdir():
            if inner.name != _BYTECODE:
                yield from _paths_in(inner)
