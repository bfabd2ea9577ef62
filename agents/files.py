"""Writing files so that a crash never leaves half of one, and saying what made them."""

import contextlib
import hashlib
import importlib.metadata
import itertools
import os
import platform
from pathlib import Path

from fantan_env import FanTanError, Game
from fantan_env.game.record import MOST_RECORD_BYTES
from fantan_env.settings import read_text


def read_record(path: str | Path) -> list[Game]:
    """Every position of the record in a file."""
    text = read_text(path, MOST_RECORD_BYTES)
    try:
        return list(Game.replay(text))
    except FanTanError as error:
        raise type(error)(f"{path}, {error}") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file with `data`, or raise and leave it as it was."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def claim_numbered(stem: str) -> Path:
    """Create the first of `stem-1.txt`, `stem-2.txt` and so on that is free."""
    numbers = itertools.count(1)
    while True:
        path = Path(f"{stem}-{next(numbers)}.txt")
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path


def versions(*further: str) -> dict[str, str]:
    """The versions of Python, of this package and of those that its figures depend on."""
    names = ("fantan-env", "numpy", "numba", *further)
    return {"python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in names
    }


def sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
