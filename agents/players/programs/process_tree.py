"""A program and all that it starts: their processor time, their memory, and ending them.

This file is also a script, the reaper, which ends them once the process that started them has gone.
So they end even if that one is killed outright.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

import psutil

_MARK = "FANTAN_PROGRAM"  # in the environment, by which orphans are known
_GRACE, _PATIENCE = 0.5, 10  # seconds


class ProcessTree:
    """Starts the `program`. The `options` are those of `Popen`, and include `env` and `stderr`."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._mark = secrets.token_hex(8)
        script = [sys.executable, "-P", __file__, self._mark, str(os.getpid())]
        self._reaper = subprocess.Popen(script, stdin=subprocess.PIPE, **_detached(prints=False))
        options["env"] |= {_MARK: self._mark}
        options |= _detached(prints=not options["stderr"])
        assert self._reaper.stdin
        try:
            with self._reaper.stdin as pipe:  # Open files are scarce, so it keeps none.
                self.program = psutil.Popen(command, **options)
                pipe.write(b"%d" % self.program.pid)
        except BaseException:
            self._stop_reaper()
            _end_all(self._mark)
            raise
        self._living: list[psutil.Process] = [self.program]  # each before its children
        self._own_seconds: dict[psutil.Process, float] = {}
        self._dead_seconds = 0.0

    def find_children(self) -> bool:
        """Returns whether there are new ones. A known one is kept even if its parent has ended."""
        known = set(self._living)
        with contextlib.suppress(psutil.Error):
            found = self.program.children(recursive=True)
            self._living += [one for one in found if one not in known]
        has_grown = len(self._living) > len(known)
        for one in self._living[1:]:
            if not one.is_running():
                self._living.remove(one)
                self._dead_seconds += self._own_seconds.pop(one, 0)
        return has_grown

    def seconds(self) -> float:
        """The time of all their threads so far.

        That of an ended child is known from our last look at it, or from a parent that waited for
        it. Either count may miss some, and neither counts any twice.
        """
        with_waited_for = 0.0
        for one in self._living:
            with contextlib.suppress(psutil.Error):
                times = one.cpu_times()
                self._own_seconds[one] = times.user + times.system
                with_waited_for += self._own_seconds[one] + times.children_user
                with_waited_for += times.children_system
        return max(with_waited_for, self._dead_seconds + sum(self._own_seconds.values()))

    def holds_more_than(self, most: int) -> bool:
        """Counts the bytes that each has to itself, and the most that any one of them shares."""
        resident = {}
        for one in self._living:
            with contextlib.suppress(psutil.Error):
                resident[one] = one.memory_info().rss
        if sum(resident.values()) <= most:  # The finer count is slow.
            return False
        private, shared = 0, 0
        for one in resident:
            with contextlib.suppress(psutil.Error, OSError):  # Wine cannot give this count.
                memory = one.memory_full_info()
                private, shared = private + memory.uss, max(shared, memory.rss - memory.uss)
        return max(private + shared, *resident.values()) > most

    def end(self) -> None:
        """It may be called again, but not from two threads at once."""
        if self._reaper.returncode is None:
            _end_all(self._mark, self.program.pid, self._living)
            with contextlib.suppress(psutil.Error):  # in case there was no open file to find it by
                self.program.kill()
            self.program.wait()
            self._stop_reaper()

    def _stop_reaper(self) -> None:
        self._reaper.kill()
        self._reaper.wait()


def _detached(prints: bool) -> dict[str, Any]:
    """Such a process hears no Ctrl-C. Unless it prints to our console, it outlives that too."""
    if sys.platform == "win32":
        console = 0 if prints else subprocess.CREATE_NO_WINDOW
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | console}
    return {"start_new_session": True}


def _members(mark: str, program: int, known: Iterable[psutil.Process]) -> set[psutil.Process]:
    """Those that are known, in the program's group or marked, and all their descendants."""
    found, since = set(), psutil.Process().create_time() - 1
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            one = psutil.Process(pid)
            if one.create_time() < since or one.status() == psutil.STATUS_ZOMBIE:
                continue
            group = pid if sys.platform == "win32" else os.getpgid(pid)
            if one in known or group == program or one.environ().get(_MARK) == mark:
                found |= {one, *one.children(recursive=True)}
    return found


def _end_all(mark: str, program: int = -1, known: Iterable[psutil.Process] = ()) -> None:
    start = time.monotonic()
    while (known := _members(mark, program, known)) and time.monotonic() < start + _PATIENCE:
        for one in known:
            with contextlib.suppress(psutil.Error):
                # A container's client can pass on the gentler signal, but not the other.
                (one.terminate if time.monotonic() < start + _GRACE else one.kill)()
        time.sleep(0.02)


def _reap(mark: str, parent: int) -> None:
    program = int(sys.stdin.read() or -1)
    if sys.platform == "win32":  # where an orphan is given no new parent
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.1)
    _end_all(mark, program)


if __name__ == "__main__":
    _reap(sys.argv[1], int(sys.argv[2]))
