"""Ending a program and all that it started. `job.py` does this on Windows.

This file is also a script, which does so once it is dismissed or its parent has gone. It is a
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
_DISMISSAL = signal.SIGURG  # which is ignored, not fatal, while the script is still starting
_GRACE, _PATIENCE = 0.5, 10  # seconds


class Warden:
    """Starts one program, and ends it. In sessions of their own, neither hears Ctrl-C."""

    def __init__(self) -> None:
        self._mark = secrets.token_hex(8)
        command = [sys.executable, "-P", __file__, self._mark, str(os.getpid())]
        self._script = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def start(self, command: Sequence[str], **options: Any) -> psutil.Popen:
        """The `options` are those of `Popen`, and include `env` and `stderr`."""
        options["env"] |= {_MARK: self._mark}
        assert self._script.stdin
        with self._script.stdin as orders:  # Open files are scarce, so it keeps none.
            program = psutil.Popen(command, start_new_session=True, **options)
            orders.write(b"%d" % program.pid)
        return program

    def dismiss(self) -> None:
        while self._script.poll() is None:
            self._script.send_signal(_DISMISSAL)
            time.sleep(0.01)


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


def main(mark: str, parent: int) -> None:
    dismissals: list[int] = []
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(_DISMISSAL, lambda number, _: dismissals.append(number))
    group = int(sys.stdin.read() or -1)
    while not dismissals and os.getppid() == parent:
        time.sleep(0.1)
    family: set[psutil.Process] = set()
    start = time.monotonic()
    while (family := _family(family, mark, group)) and time.monotonic() < start + _PATIENCE:
        for one in family:
            with contextlib.suppress(psutil.Error):
                # A container's client can pass on the gentler signal, but not the other.
                (one.terminate if time.monotonic() < start + _GRACE else one.kill)()
        time.sleep(0.02)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
