"""Playing chunks on Ray, whose workers may be on hosts that share no folder with this one."""

import contextlib
import dataclasses
import importlib
import pickle
import secrets
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ray
from ray.util.queue import Queue

from fantan_env.errors import FanTanError

from ..local_ray import connect, last_line, on_each_node, on_node
from ..support.hosts import version_check
from ..support.pickling import pickled
from .match import Match
from .user_files import UserFiles

_SECONDS_BETWEEN_POSTS, _SECONDS_TO_TIDY = 0.2, 10

# In a worker, which serves one evaluation: that job, once the worker is among its files.
_unpacked: set[str] = set()


@contextlib.contextmanager
def on_ray(
    address: str, matches: Sequence[Match], save: Callable[[bytes], None] | None
) -> Iterator[tuple[Callable[..., "Future[Any]"], int, Callable[[], None]]]:
    """Gives `submit` for a chunk, the number of cores, and `collect`.

    `collect` passes the moves that the workers have posted on to `save`. If the user had joined a
    Ray, it stays joined.
    """
    is_local = address == "local" and not ray.is_initialized()
    participants = {one for match in matches for one in (match.participant, *match.opponents)}
    files = UserFiles(matches, [spec for one in participants for spec in one.specs_to_load()])
    contents = {} if is_local else files.contents()
    job, post = f"fantan-{secrets.token_hex(8)}", None
    begun: set[Any] = set()

    def submit(*chunk: Any) -> "Future[Any]":
        begun.add(reference := task.remote(job, packed, post, pickled(chunk)))
        outcome: Future[Any] = reference.future()
        outcome.add_done_callback(lambda _: begun.discard(reference))
        return outcome

    def collect() -> None:
        if save and post is not None and (lines := post.get_nowait_batch(post.size())):
            save(b"".join(lines))

    try:
        with contextlib.ExitStack() as ending:
            task = ray.remote(name="fantan evaluate")(_checked_task())
            if ray.is_initialized():  # Its workers may have older modules. This gets fresh ones.
                task = task.options(runtime_env={"env_vars": {"FANTAN_JOB": job}})
            else:
                ending.callback(ray.shutdown)
                connect(address)
            if not is_local:
                ending.callback(_remove_copies, job)
            if save:  # The queue is on this node, so that no move is lost with a worker.
                here = ray.get_runtime_context().get_node_id()
                post = Queue(actor_options=on_node(here, soft=False))
                ending.callback(post.shutdown, force=True)
                ending.callback(collect)
            # In a list, a worker fetches them only when it asks to.
            packed = [ray.put(pickle.dumps(files)), ray.put(contents)]
            del contents
            ending.callback(lambda: [ray.cancel(one, force=True) for one in begun.copy()])
            yield submit, max(1, int(ray.cluster_resources().get("CPU", 1))), collect
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), FanTanError):
            raise cause from None
        raise FanTanError(f"a Ray worker failed: {last_line(error)}") from error


def _checked_task() -> Callable[..., Any]:
    """Pickled whole, so that a host with other code says so before it unpickles any of ours."""
    check, module = version_check(), __name__

    def task(*given: Any) -> Any:
        if complaint := check():
            raise ImportError(complaint)
        return importlib.import_module(module).play_chunk(*given)

    return task


def play_chunk(job: str, packed: list[Any], post: Queue | None, chunk: bytes) -> Any:
    """What a worker does with all that `submit` was given."""
    root = Path(tempfile.gettempdir(), job)
    try:
        if job not in _unpacked:
            pickle.loads(ray.get(packed[0])).unpack(root, lambda: ray.get(packed[1]))
            _unpacked.add(job)
        function, *arguments, saved = pickle.loads(chunk)
        if post is None:
            return function(*arguments, saved)
        with _posting(post) as save:
            return function(*arguments, dataclasses.replace(saved, save=save))
    except FanTanError as error:
        if root.exists():
            host = f"{socket.gethostname()}, which has only the folders of the files that you named"
            error.args = (f"{str(error).replace(str(root), '')}; that was on {host}",)
        raise


@contextlib.contextmanager
def _posting(post: Queue) -> Iterator[Callable[[bytes], None]]:
    """Gives a way to save lines. They are sent a few at a time, and not written on this host."""
    lines: list[bytes] = []
    ended = threading.Event()

    def send() -> None:
        while not ended.wait(_SECONDS_BETWEEN_POSTS) or lines:
            if count := len(lines):
                post.put(b"".join(lines[:count]))
                del lines[:count]

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            yield lines.append
        finally:
            ended.set()
    sending.result()


def _remove_copies(job: str) -> None:
    def remove() -> None:  # It names nothing of ours, which a node may lack.
        shutil.rmtree(Path(tempfile.gettempdir(), job), ignore_errors=True)

    if tasks := on_each_node(remove):
        ray.wait(tasks, num_returns=len(tasks), timeout=_SECONDS_TO_TIDY)
