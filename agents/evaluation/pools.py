"""Places to play chunks: here, on threads, on processes or on Ray. Each is gone when it is done."""

import contextlib
import functools
import os
import pickle
import random
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from fantan_env.compile.threads import thread_count
from fantan_env.errors import FanTanError

_KILLED = "a worker was killed, perhaps for lack of memory; try fewer workers"
_STAYS = "an agent cannot be sent to a worker; use one worker, or name it as file.py:name"
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_AHEAD = 3  # chunks handed out for each worker


class Pool(NamedTuple):
    submit: Callable[..., "Future[Any]"]
    room: int  # for so many chunks at once


@contextlib.contextmanager
def here(work: Callable[..., Any]) -> Iterator[Pool]:
    def submit(*arguments: Any) -> "Future[Any]":
        future: Future[Any] = Future()
        future.set_result(work(*arguments))
        return future

    yield Pool(submit, 1)


@contextlib.contextmanager
def on_threads(work: Callable[..., Any], workers: int) -> Iterator[Pool]:
    stop, executor = threading.Event(), ThreadPoolExecutor(workers)
    try:
        yield Pool(functools.partial(executor.submit, work, stop=stop), _AHEAD * workers)
    finally:
        stop.set()
        executor.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def on_processes(
    work: Callable[..., Any], workers: int, prepare: Callable[[], None]
) -> Iterator[Pool]:
    """Fresh ones each time: a worker that was kept would still have a bot's old code."""
    with _environment_kept():
        from joblib.externals import loky

    packed = _packed(loky.backend.reduction.dumps, prepare)
    limits = {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}
    executor = loky.ProcessPoolExecutor(
        workers, initializer=_start, initargs=(packed,), env=limits | {"PYTHONFAULTHANDLER": ""}
    )
    try:
        yield Pool(functools.partial(executor.submit, work), _AHEAD * workers)
    except BrokenExecutor as error:
        if not isinstance(error, loky.process_executor.TerminatedWorkerError):
            raise FanTanError(_STAYS) from error
        raise FanTanError(_KILLED) from error
    finally:
        executor.shutdown(kill_workers=True)


def _start(prepare: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to answer.
    with contextlib.suppress(Exception):  # The first chunk to meet the same fault reports it.
        pickle.loads(prepare)()


@contextlib.contextmanager
def on_ray(
    work: Callable[..., Any], workers: int | None, prepare: Callable[[], None], address: str
) -> Iterator[Pool]:
    """Join a cluster, or start one here for `local`. One that the user has joined is left so."""
    with _environment_kept(), _handlers_and_draws_kept(), contextlib.ExitStack() as ending:
        import ray

        from ..local_ray import start_local_ray

        _packed(ray.cloudpickle.dumps, prepare)
        if not ray.is_initialized():
            ending.callback(ray.shutdown)
            try:
                if address == "local":
                    start_local_ray(thread_count())
                else:
                    ray.init(address, logging_level="ERROR")
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise FanTanError(f"cannot reach Ray at {address}: {error}") from None
        cores, task = max(1, int(ray.cluster_resources().get("CPU", 1))), ray.remote(work)
        room = workers if workers and workers < cores else _AHEAD * cores
        try:
            yield Pool(lambda *arguments: task.remote(*arguments).future(), room)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise FanTanError(f"a Ray worker failed: {cause}") from error


def _packed(dumps: Callable[[Any], bytes], prepare: Callable[[], None]) -> bytes:
    """`prepare` holds every agent, so this finds at once any that cannot travel."""
    try:
        return bytes(dumps(prepare))
    except (AttributeError, pickle.PicklingError, RuntimeError, TypeError, ValueError) as error:
        raise FanTanError(f"{_STAYS} ({error})") from error


@contextlib.contextmanager
def _environment_kept() -> Iterator[None]:
    """Importing joblib sets a variable, and starting Ray sets several."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _handlers_and_draws_kept() -> Iterator[None]:
    hook, handler, draws = sys.excepthook, signal.getsignal(signal.SIGTERM), random.getstate()
    try:
        yield
    finally:
        sys.excepthook = hook
        random.setstate(draws)
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
