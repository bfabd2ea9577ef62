"""Another program, spoken to in lines, under limits of time and memory."""

import codecs
import contextlib
import dataclasses
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from numbers import Real
from pathlib import Path
from typing import Any

import psutil

from fantan_env.errors import FanTanError, PolicyError, whole_number
from fantan_env.settings import setting

if sys.platform == "win32":
    from .job import Warden
else:
    from .warden import Warden

_LONGEST_LINE = 8192
_TICK = 0.05  # seconds between looks at a program
_LEAST_SHARE = 0.05  # of the time that passes, which is charged however busy the machine is
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_TELLS_WHO_SLEEPS = sys.platform == "linux"  # Windows and macOS call every process running.


@dataclasses.dataclass(frozen=True)
class Limits:
    move_time: float = setting(1.0, "seconds for a move")
    start_time: float = setting(20.0, "seconds to start")
    memory: int = setting(1024, "megabytes for an entry and its child processes")
    log_size: int = setting(1024, "kilobytes of an entry's printing to keep")
    max_faults: int = setting(5, "the number of faults that puts an entry out")

    def __post_init__(self) -> None:
        for name in ("move_time", "start_time"):
            seconds = getattr(self, name)
            if not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
                raise FanTanError(f"{name} must be a number of seconds above 0, not {seconds!r}")
            object.__setattr__(self, name, float(seconds))
        for name, least in (("memory", 1), ("log_size", 0), ("max_faults", 1)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least, 2**30))


class Fault(PolicyError):
    """What a program did wrong. Its `kind` is start, late, illegal, crashed or memory."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclasses.dataclass
class Clock:
    """The time left for one answer, and what it means to run out."""

    seconds: float
    fault: Fault


class Process:
    """Reading and writing simply block. A thread watches, and ends the program to unblock them.

    What it prints to stderr goes to `log`, or else to our own. `memory` is in megabytes.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        memory: int | None = None,
        log: Callable[[bytes], None] | None = None,
        cancelled: threading.Event | None = None,
    ) -> None:
        self.clock: Clock | None = None  # while an answer is awaited
        self._memory, self._cancelled, self._owner = memory, cancelled, os.getpid()
        self._verdict: Exception | None = None
        self._stopped, self._dismissal = threading.Event(), threading.Lock()
        self._warden = Warden()
        # We keep the writing end too, so as to wake the reader whoever else may hold it.
        reading, self._waking = os.pipe()
        self._replies = os.fdopen(reading, "rb")
        settings = dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONHASHSEED": "0", "PWD": str(folder)}
        try:
            self._program: Any = self._warden.start(
                command,
                memory and (2 * memory + 2048) << 20,  # in case it grows faster than we look
                cwd=folder,
                env=os.environ | settings,
                stdin=subprocess.PIPE,
                stdout=self._waking,
                stderr=subprocess.PIPE if log else None,
            )
        except OSError as error:
            self._warden.dismiss()
            self._replies.close()
            os.close(self._waking)
            raise Fault("start", f"{command[0]} cannot be run: {error.strerror}") from None
        self._questions = self._program.stdin  # psutil is slow to find it
        self._threads = [threading.Thread(target=self._watch, daemon=True)]
        if log:
            self._threads.append(threading.Thread(target=self._drain, args=[log], daemon=True))
        for thread in self._threads:
            thread.start()

    @property
    def is_ours(self) -> bool:
        """False in a fork of the process that started it."""
        return self._owner == os.getpid()

    def write(self, text: str, last: bool = False) -> None:
        with contextlib.suppress(OSError):  # If it has ended, `read` says why.
            self._questions.write(text.encode())
            (self._questions.close if last else self._questions.flush)()

    def read(self) -> str:
        data = self._replies.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8)
        line = data.decode(errors="replace").strip()
        # The last words of one that has exited still count.
        if self._verdict and not (line and getattr(self._verdict, "kind", None) == "crashed"):
            raise self._verdict
        return line

    def stop(self) -> None:
        if self._stopped.is_set() or not self.is_ours:
            return
        self._stopped.set()
        self._dismiss()
        self._program.wait()
        for pipe in (self._replies, self._questions):
            with contextlib.suppress(OSError):
                pipe.close()
        for thread in set(self._threads) - {threading.current_thread()}:
            thread.join(timeout=1)

    def _dismiss(self) -> None:
        with self._dismissal:
            self._warden.dismiss()
            with contextlib.suppress(psutil.Error, OSError):  # in case the warden itself was killed
                self._program.kill()

    def _drain(self, log: Callable[[bytes], None]) -> None:
        with self._program.stderr as printed:
            while some := printed.read1():
                log(some)

    def _watch(self) -> None:
        self._verdict = self._first_fault()
        self._dismiss()
        with contextlib.suppress(OSError):
            os.write(self._waking, b"\n\n")  # The first may only end a line that it began.
        os.close(self._waking)

    def _first_fault(self) -> Exception | None:
        family, clock = [self._program], None
        counted = looked = time.monotonic()
        spent, idle = 0.0, _idle_time()
        while not self._stopped.wait(_TICK):
            if self._cancelled and self._cancelled.is_set():
                return CancelledError()
            if self.clock and (status := self._program.poll()) is not None:
                how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
                return Fault("crashed", f"it {how} before it answered")
            now, still_waiting = time.monotonic(), clock is self.clock and clock is not None
            clock, passed, looked = self.clock, now - looked, now
            if now > counted + (0.25 if still_waiting else 5):  # Finding children is slow.
                with contextlib.suppress(psutil.Error, OSError):
                    family, counted = [self._program, *self._program.children(recursive=True)], now
            elif not clock:
                continue
            before, (spent, held, wants_a_core) = spent, _usage(family)
            idle_before, idle = idle, _idle_time()
            if self._memory and held > self._memory << 20:
                return Fault("memory", f"it used more than {self._memory:,} MB of memory")
            if clock and still_waiting:
                # Neither its wait for a core nor our own is its fault.
                awake = min(passed, 2 * _TICK)
                unhindered = min(idle - idle_before, awake)
                working = max(min(spent - before, passed), unhindered, _LEAST_SHARE * awake)
                clock.seconds -= working if wants_a_core else awake
                if clock.seconds <= 0 and clock is self.clock:
                    return clock.fault
        return None


def _idle_time() -> float:
    """The cores' idle seconds, where they are the only sign that nobody is waiting for one."""
    return 0.0 if _TELLS_WHO_SLEEPS else psutil.cpu_times().idle


def _usage(family: Sequence[psutil.Process]) -> tuple[float, int, bool]:
    """Their processor time, their memory, and whether any is running or would be if it could."""
    seconds, held, running = 0.0, 0, False
    for one in family:
        with contextlib.suppress(psutil.Error, OSError), one.oneshot():
            seconds += sum(one.cpu_times()[:2])
            held += one.memory_info().rss
            running |= one.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return seconds, held, running
