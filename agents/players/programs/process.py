"""Another program, spoken to in lines, under limits of time and memory."""

import codecs
import contextlib
import dataclasses
import errno
import itertools
import math
import os
import select
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from numbers import Real
from pathlib import Path
from subprocess import PIPE

from fantan_env.errors import FanTanError, PolicyError, whole_number
from fantan_env.settings import setting

from .process_tree import ProcessTree

_LONGEST_LINE = 8192
_TICK = 0.05  # seconds between looks at a program
# On the clock, an answer has its allowance, these seconds, and this multiple of the time it uses.
_GRACE, _SLOWEST = 5, 20
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
# Any other failure to start a program, such as too many open files, is our own.
_CANNOT_BE_RUN = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR, errno.E2BIG)
_LOG_IS_FULL = b"\n[The log is full, so the rest is dropped.]\n"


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

    With no `folder`, it runs in an empty one. Its stderr goes to the `log`, or else to our own.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path | None,
        limits: Limits,
        log: Path | None = None,
        cancelled: threading.Event | None = None,
    ) -> None:
        self.clock: Clock | None = None  # while an answer is awaited
        self._limits, self._cancelled, self._owner = limits, cancelled, os.getpid()
        self._verdict: Exception | None = None
        self._stopped, self._heard = threading.Event(), b""
        self._logger: threading.Thread | None = None
        with contextlib.ExitStack() as stack:
            place = folder or stack.enter_context(
                tempfile.TemporaryDirectory(prefix="fantan-entry-", ignore_cleanup_errors=True)
            )
            self._tree = _started(command, str(place), has_log=bool(log))
            self._questions, self._replies = self._tree.program.stdin, self._tree.program.stdout
            stack.callback(self._end)
            self._logger = _thread(self._keep_log, log) if log else None
            self._watcher = _thread(self._watch)
            self._clean_up = stack.pop_all().close
        if sys.platform != "win32":
            self._poll = select.poll()
            self._poll.register(self._replies, select.POLLIN)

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
                self._watcher.join()  # for its verdict
                break
            self._heard += more
        data, _, self._heard = self._heard.partition(b"\n")
        line = data.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
        # The last words of one that has exited still count.
        if self._verdict and not (line and getattr(self._verdict, "kind", None) == "crashed"):
            raise self._verdict
        return line

    def stop(self) -> None:
        if self.is_ours:
            self._stopped.set()
            _join(self._watcher)
            self._clean_up()

    def _more(self) -> bytes:
        """Its next output, or none once it has been ended."""
        if sys.platform != "win32":  # where a child that escaped us may hold the pipe open
            while not self._poll.poll(1000 * _TICK):
                if not self._watcher.is_alive():
                    return b""
        return os.read(self._replies.fileno(), _LONGEST_LINE)

    def _end(self) -> None:
        for pipe in (self._replies, self._questions):
            with contextlib.suppress(OSError):
                pipe.close()
        self._tree.end()
        _join(self._logger, timeout=1)

    def _keep_log(self, log: Path) -> None:
        with self._tree.program.stderr as printed:
            while some := printed.read1():
                with contextlib.suppress(OSError), open(log, "ab") as file:
                    if (room := 1024 * self._limits.log_size - file.tell()) >= 0:
                        file.write(some if len(some) <= room else some[:room] + _LOG_IS_FULL)

    def _watch(self) -> None:
        try:
            self._verdict = self._first_fault()
        except Exception as error:  # One that we cannot measure is not at fault.
            self._verdict = error
        with contextlib.suppress(OSError):  # If open files have run out, `stop` frees some.
            self._tree.end()

    def _first_fault(self) -> Exception:
        tree, memory = self._tree, self._limits.memory
        clock, looks, was_over = None, 0, False
        spent, looked = 0.0, time.monotonic()
        for tick in itertools.count(1):
            if self._stopped.wait(_TICK) or (self._cancelled and self._cancelled.is_set()):
                break
            if self.clock and (status := tree.program.poll()) is not None:
                how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
                return Fault("crashed", f"it {how} before it answered")
            before, clock = clock, self.clock
            looks = looks + 1 if clock and clock is before else 0  # at this answer, before now
            if not (clock or was_over or tick % 10 == 0):
                continue
            # Finding children is slow, so a quick answer is spared it.
            has_grown = (looks % 5 == 1 or tick % 100 == 0) and tree.find_children()
            used = max(tree.seconds() - spent, 0)
            passed, spent, looked = time.monotonic() - looked, spent + used, time.monotonic()
            # A child that is just starting may seem to hold its parent's memory, so look twice.
            is_over = tree.holds_more_than(memory << 20)
            if is_over and was_over:
                return Fault("memory", f"it used more than {memory:,} MB of memory")
            was_over = is_over
            # A child that is first found now may have spent its time on earlier answers.
            if clock and looks > has_grown:
                fault = clock.charge(used, min(passed, 2 * _TICK))  # We may have been suspended.
                if fault and clock is self.clock:
                    return fault
        return CancelledError()


def _started(command: Sequence[str], folder: str, has_log: bool) -> ProcessTree:
    settings = dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONHASHSEED": "0", "PWD": folder}
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE if has_log else None}
    try:
        return ProcessTree(command, cwd=folder, env=os.environ | settings, **pipes)
    except OSError as error:
        if error.errno not in _CANNOT_BE_RUN:
            raise
        name = os.path.basename(command[0])
        raise Fault("start", f"{name} cannot be run: {error.strerror}") from None


def _thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _join(thread: threading.Thread | None, timeout: float | None = None) -> None:
    if thread and thread is not threading.current_thread():  # A finalizer may run on any thread.
        thread.join(timeout)
