"""A script that ends a program and all that it started, once its own input ends or has a line more.

It is a process apart, so it does this even if the one that started both is killed outright.
"""

import contextlib
import os
import signal
import sys
import time

import psutil

MARK = "FANTAN_PROGRAM"  # in the environment, by which orphans are known
_GRACE, _PATIENCE = 0.5, 10  # seconds


def _family(known: set[psutil.Process], mark: str, group: int) -> set[psutil.Process]:
    found, since = set(), psutil.Process().create_time() - 1
    for one in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if one.create_time() < since or one.status() == psutil.STATUS_ZOMBIE:
                continue
            in_group = sys.platform != "win32" and os.getpgid(one.pid) == group
            if one in known or one.pid == group or in_group or one.environ().get(MARK) == mark:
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
