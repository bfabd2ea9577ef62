"""A contest's own copy of the entries, and the hashes that say what was copied."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...support.files import patiently, sha256

_BYTECODE = "__pycache__"


def shown_in(folder: Path) -> list[Path]:
    """All that a folder of entries holds, but for hidden files and what tools leave behind."""
    paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in paths if path.name not in (_BYTECODE, "__MACOSX")]


def hashes_in(folder: Path) -> dict[str, str]:
    """By name, the hash of each file, and for each folder a hash of every file in it."""
    return {path.name: _hash_of(path) for path in shown_in(folder)}


def copy_entries(folder: Path, copy: Path) -> None:
    """The copy appears whole or not at all. A link within an entry stays a link."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=copy.parent) as scratch:
        (partial := Path(scratch, copy.name)).mkdir()
        for entry in shown_in(folder):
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
