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
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
    head_start = 2 * grain // 3
    edges = [head_start + (rows - head_start) * part // parts for part in range(1, parts + 1)]
    others = [
        _pool(os.getpid()).submit(kernel, start, stop, *arguments)
        for start, stop in itertools.pairwise(edges)
    ]
    try:
        kernel(0, edges[0], *arguments)
    finally:
        for other in others:
            other.result()
    return None


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fantan")
