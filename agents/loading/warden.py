"""Ending a program and all that it started. `job.py` does this on Windows.

This file is also a script, which does so once its own input ends or has a line more. It is a
process apart, so it works even if the one that started both is killed outright.
"""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import psutil

assert sys.platform != "win32"

_MARK = "FANTAN_PROGRAM"  # in the environment, by which orphans are known
_GRACE, _PATIENCE = 0.5, 10  # seconds


class Warden:
    """Starts one program, and ends it. In sessions of their own, neither hears Ctrl-C."""

    def __init__(self) -> None:
        self._mark = secrets.token_hex(8)
        command = [sys.executable, "-P", __file__, self._mark]
        self._script = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def start(self, command: Sequence[str], most_bytes: int | None, **options: Any) -> psutil.Popen:
        """The `options` are those of `Popen`, and include `env` and `stderr`."""
        options["env"] |= {_MARK: self._mark}
        program = psutil.Popen(command, start_new_session=True, **options)
        assert self._script.stdin
        self._script.stdin.write(b"%d\n" % program.pid)
        self._script.stdin.flush()
        if most_bytes and sys.platform == "linux":
            with contextlib.suppress(psutil.Error, ValueError):
                program.rlimit(psutil.RLIMIT_DATA, (most_bytes, most_bytes))
        return program

    def dismiss(self) -> None:
        if self._script.returncode is None:
            self._script.communicate(b"\n")


def _family(known: set[psutil.Process], mark: str, group: int) -> set[psutil.Process]:
    found, since = set(), psutil.Process().create_time() - 1
    for one in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if one.create_time() < since or one.status() == psutil.STATUS_ZOMBIE:
                continue
            in_group = os.getpgid(one.pid) == group
            if one in known or one.pid == group or in_group or one.environ().get(_MARK) == mark:
                found |= {one, *one.children(recursive=True)}
    return found


def main(mark: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    group = int(sys.stdin.readline().strip() or -1)
    sys.stdin.readline()
    family: set[psutil.Process] = set()
    start = time.monotonic()
    while (family := _family(family, mark, group)) and time.monotonic() < start + _PATIENCE:
        for one in family:
            with contextlib.suppress(psutil.Error):
                # A container's client can pass on the gentler signal, but not the other.
                (one.terminate if time.monotonic() < start + _GRACE else one.kill)()
        time.sleep(0.02)


if __name__ == "__main__":
    main(sys.argv[1])
