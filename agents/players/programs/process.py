"""Another program, spoken to in lines, under limits of time and memory."""

import codecs
import contextlib
import dataclasses
import errno
import itertools
import math
import os
import select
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

from .family import Family

if sys.platform == "win32":
    from .job import Warden
else:
    from .warden import Warden

_LONGEST_LINE = 8192
_TICK = 0.05  # seconds between looks at a program
# On the clock, an answer has its allowance, these seconds, and this multiple of the time it uses.
_GRACE, _SLOWEST = 5, 20
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
# Any other failure to start a program, such as too many open files, is our own.
_CANNOT_BE_RUN = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR, errno.E2BIG)


@dataclasses.dataclass(frozen=True)
class Limits:
    move_time: float = setting(1.0, "seconds of processor time for a move")
    start_time: float = setting(20.0, "seconds of processor time to start")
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


class Clock:
    """The processor time left for one answer, and what it means to run out."""

    def __init__(self, seconds: float, fault: Fault) -> None:
        self.seconds, self._fault = seconds, fault
        self._patience, self._waited = seconds + _GRACE, 0.0

    def charge(self, used: float, passed: float) -> Fault | None:
        """Count processor time that was `used` while some seconds `passed`."""
        self.seconds -= used
        self._patience += _SLOWEST * used
        self._waited += passed
        if self.seconds <= 0:
            return self._fault
        if self._waited > self._patience:
            kind = "start" if self._fault.kind == "start" else "late"
            return Fault(kind, "it hung: it neither answered nor kept working")
        return None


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
        self._stopped, self._dismissal = threading.Event(), threading.RLock()
        self._heard = b""
        self._threads: list[threading.Thread] = []
        self._warden = Warden()
        settings = dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONHASHSEED": "0", "PWD": str(folder)}
        try:
            self._program: Any = self._warden.start(
                command,
                cwd=folder,
                env=os.environ | settings,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if log else None,
            )
        except OSError as error:
            self._warden.dismiss()
            if error.errno not in _CANNOT_BE_RUN:
                raise
            name = os.path.basename(command[0])
            raise Fault("start", f"{name} cannot be run: {error.strerror}") from None
        # psutil is slow to find these.
        self._questions, self._replies = self._program.stdin, self._program.stdout
        if sys.platform != "win32":
            self._poll = select.poll()
            self._poll.register(self._replies, select.POLLIN)
        try:
            for work in [self._watch, *([lambda: self._drain(log)] if log else [])]:
                (thread := threading.Thread(target=work, daemon=True)).start()
                self._threads.append(thread)
        except RuntimeError:  # There is no room for a thread.
            self.stop()
            raise

    @property
    def is_ours(self) -> bool:
        """False in a fork of the process that started it."""
        return self._owner == os.getpid()

    def write(self, text: str, last: bool = False) -> None:
        with contextlib.suppress(OSError):  # If it has ended, `read` says why.
            self._questions.write(text.encode())
            (self._questions.close if last else self._questions.flush)()

    def read(self) -> str:
        while b"\n" not in self._heard and len(self._heard) < _LONGEST_LINE:
            if not (more := self._more()):
                self._threads[0].join()  # for its verdict
                break
            self._heard += more
        data, _, self._heard = self._heard.partition(b"\n")
        line = data.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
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

    def _more(self) -> bytes:
        """Its next output, or none once it has been ended."""
        if sys.platform != "win32":  # where a child that escaped us may hold the pipe open
            while not self._poll.poll(1000 * _TICK):
                if not self._threads[0].is_alive():
                    return b""
        return os.read(self._replies.fileno(), _LONGEST_LINE)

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
        try:
            self._verdict = self._first_fault()
        except Exception as error:  # One that we cannot measure is not at fault.
            self._verdict = error
        self._dismiss()

    def _first_fault(self) -> Exception:
        family, clock, looks, was_over = Family(self._program), None, 0, False
        spent, looked = 0.0, time.monotonic()
        for tick in itertools.count(1):
            if self._stopped.wait(_TICK) or (self._cancelled and self._cancelled.is_set()):
                break
            if self.clock and (status := self._program.poll()) is not None:
                how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
                return Fault("crashed", f"it {how} before it answered")
            before, clock = clock, self.clock
            looks = looks + 1 if clock and clock is before else 0  # at this answer, before now
            if not (clock or was_over or tick % 10 == 0):
                continue
            # Finding children is slow, so a quick answer is spared it.
            has_grown = (looks % 5 == 1 or tick % 100 == 0) and family.find_children()
            used = max(family.seconds() - spent, 0)
            passed, spent, looked = time.monotonic() - looked, spent + used, time.monotonic()
            # A child that is just starting may seem to hold its parent's memory, so look twice.
            is_over = bool(self._memory and family.holds_more_than(self._memory << 20))
            if is_over and was_over:
                return Fault("memory", f"it used more than {self._memory:,} MB of memory")
            was_over = is_over
            # A child that is first found now may have spent its time on earlier answers.
            if clock and looks > has_grown:
                fault = clock.charge(used, min(passed, 2 * _TICK))  # We may have been suspended.
                if fault and clock is self.clock:
                    return fault
        return CancelledError()
