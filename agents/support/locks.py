"""Keeping a second process out of a folder or a file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from fantan_env.errors import FanTanError


@contextlib.contextmanager
def locked(path: Path, if_held: str | None = None) -> Iterator[None]:
    """Hold a lock for a block. If another has it, wait, or complain with `if_held`.

    The system frees it when the process ends, however that happens. So filelock may not fall back
    on a marker file, which a kill would leave behind.
    """
    lock = filelock.FileLock(path, timeout=0 if if_held else -1, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FanTanError(f"{if_held}: it holds the lock {path}") from None
    except OSError as error:
        raise FanTanError(
            f"cannot lock {path}: {error.strerror or error}; choose a folder that you can write "
            "to, on a disk that is mounted with file locks (flock)"
        ) from error
    try:
        yield
    finally:
        lock.release()
