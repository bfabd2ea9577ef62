"""Sharing a kernel's rows among threads.

These are plain Python threads on kernels that release the GIL. Numba's own pool is not used:
its OpenMP layer dies after a fork, and its fallback layer dies if two threads enter it.
"""

import contextlib
import contextvars
import functools
import itertools
import multiprocessing
import os
import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numba

_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)


def thread_count() -> int:
    """Every core, or `NUMBA_NUM_THREADS`; but one in a worker process, whose siblings need them."""
    if limit := _limit.get():
        return limit
    return 1 if multiprocessing.parent_process() else int(numba.config.NUMBA_NUM_THREADS)


@contextlib.contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Set `thread_count` within a block. `None` leaves it as it is."""
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


class Scratch(threading.local):
    """Working memory, as `room`. Each thread makes its own once, and so does each copy."""

    def __init__(self, make: Callable[..., Any], *arguments: Any) -> None:
        self._recipe, self.room = (make, *arguments), make(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, self._recipe


def spread(
    kernel: Callable[..., None],
    rows: int,
    *arguments: Any,
    grain: int = 1024,
    threads: int | None = None,
) -> None:
    """Call `kernel(start, stop, *arguments)` over all rows, at least `grain` rows to a thread."""
    if rows < 2 * grain:
        return kernel(0, rows, *arguments)
    parts = min(threads or thread_count(), rows // grain)
    # This thread does more, since the others take a while to wake, and so would it if it waited.
    lead = grain // 4
    edges = [lead + (rows - lead) * part // parts for part in range(1, parts + 1)]
    jobs = [_Job(kernel, (start, stop, *arguments)) for start, stop in itertools.pairwise(edges)]
    for job in jobs:
        _queue(os.getpid()).put(job)
    try:
        kernel(0, edges[0], *arguments)
    finally:
        for job in jobs:
            job.finish()
    return None


class _Job:
    """One call, made by whichever thread comes to it first. A `Future` costs ten times as much."""

    def __init__(self, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        self._to_do = [(kernel, arguments)]
        self._running = threading.Lock()
        self._error: BaseException | None = None

    def run(self) -> None:
        with self._running:
            if self._to_do:
                kernel, arguments = self._to_do.pop()
                try:
                    kernel(*arguments)
                except BaseException as error:
                    self._error = error

    def finish(self) -> None:
        self.run()
        if self._error:
            raise self._error


@functools.cache
def _queue(process: int) -> "queue.SimpleQueue[_Job]":
    """One set of threads for each process, since a forked child inherits none."""
    jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()

    def work() -> None:
        while True:
            jobs.get().run()

    for _ in range(max(1, (os.cpu_count() or 1) - 1)):
        threading.Thread(target=work, name="fantan", daemon=True).start()
    return jobs
