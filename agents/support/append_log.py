"""A log to which lines of JSON are only ever added, so that work can go on after a crash.

Its first line is an object whose first key, the `mark`, says what kind of log it is.
"""

import contextlib
import json
import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError

from .files import patiently
from .locks import locked


def has_a_line(path: Path, mark: str) -> bool:
    """Whether the first line is there, and whole. A file of any other kind is refused."""
    opening, first = f'{{"{mark}"'.encode(), b""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        first = next(filter(bytes.strip, file), b"")
    if not opening.startswith(first[: len(opening)]):  # It may be torn even there.
        raise FanTanError(
            f"{path} is not a progress file of this kind; give another name or folder"
        )
    return first.endswith(b"\n")


@contextlib.contextmanager
def reading(path: Path, mark: str, if_damaged: str) -> Iterator[Iterator[Any]]:
    """Gives each line's value. An error in making sense of one is blamed on that line."""
    number = torn = 0

    def values() -> Generator[Any, None, None]:
        nonlocal number, torn
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            for line in file:
                number += 1
                if not line.endswith(b"\n"):
                    torn = len(line)
                elif line.strip():
                    yield json.loads(line)

    has_a_line(path, mark)
    try:
        with contextlib.closing(values()) as lines:
            yield lines
    except FanTanError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise FanTanError(f"{path}, line {number}, is damaged; {if_damaged}") from None
    if torn:  # by a crash, and the next line must not be joined to it
        os.truncate(path, path.stat().st_size - torn)


def append_lines(path: Path, lines: bytes) -> None:
    """Any number of workers may do so at once."""
    # Windows appends in two steps, a seek and a write, so they would write over each other.
    lock = locked(Path(f"{path}.lock")) if sys.platform == "win32" else contextlib.nullcontext()
    with lock, patiently(open, path, "ab") as file:
        file.write(lines)
