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
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ray
from ray.util.queue import Queue

from fantan_env.errors import FanTanError

from ..agent import Player
from ..loading.spec import Spec, parse
from ..local_ray import connect, last_line, on_each_node, on_node
from ..players.populations.population import Population
from ..support.hosts import version_check
from ..support.pickling import pickled
from ..support.user_code import described
from .match import Match
from .progress import SavedMoves
from .user_files import Luggage

_SECONDS_BETWEEN_POSTS, _SECONDS_TO_TIDY = 0.2, 10

# In a worker, which serves one evaluation: that job, once the worker is among its files.
_unpacked: set[str] = set()


@contextlib.contextmanager
def on_ray(
    address: str, matches: Sequence[Match], save: Callable[[bytes], None] | None
) -> Iterator[tuple[Callable[..., "Future[Any]"], int]]:
    """A way to call a function on a chunk, and the number of cores that there are for it.

    `save` is given the workers' lines of progress. A Ray that the user has joined is left so.
    """
    is_local = address == "local" and not ray.is_initialized()
    luggage = Luggage(matches, _names_to_load(matches))
    contents = {} if is_local else luggage.contents()
    job = f"fantan-{secrets.token_hex(8)}"
    with contextlib.ExitStack() as ending:
        task = ray.remote(name="fantan evaluate")(_checked_task())
        if ray.is_initialized():  # Its workers may have older modules. This gets us fresh ones.
            task = task.options(runtime_env={"env_vars": {"FANTAN_JOB": job}})
        else:
            ending.callback(ray.shutdown)
            connect(address)
        try:
            if not is_local:
                ending.callback(_remove_copies, job)
            mailbox = save and ending.enter_context(_collecting(save))
            # In a list, a worker fetches them only when it asks to.
            packed, begun = [ray.put(pickle.dumps(luggage)), ray.put(contents)], set()
            del contents

            def submit(*call: Any) -> "Future[Any]":
                post = mailbox and mailbox()
                begun.add(reference := task.remote(job, packed, post, pickled(call)))
                outcome: Future[Any] = Future()

                def finish(sent: "Future[Any]") -> None:
                    begun.discard(reference)
                    if error := sent.exception():
                        return outcome.set_exception(error)
                    found = sent.result()
                    return outcome.set_result(FanTanError(found) if type(found) is str else found)

                reference.future().add_done_callback(finish)
                return outcome

            ending.callback(lambda: [ray.cancel(one, force=True) for one in begun.copy()])
            yield submit, max(1, int(ray.cluster_resources().get("CPU", 1)))
        except ray.exceptions.RayError as error:
            raise FanTanError(f"a Ray worker failed: {last_line(error)}") from error


def _names_to_load(matches: Sequence[Match]) -> Iterator[Spec]:
    """What a worker loads by name: some entrants, their networks, and their members."""
    for entrant in {one for match in matches for one in (match.entrant, *match.opponents)}:
        if entrant.goes_by_name:
            network = entrant.options.get("network")
            yield entrant.source
            if isinstance(network, str):
                yield parse(network)
            yield from _names_within(entrant.loaded.values())


def _names_within(agents: Iterable[Player]) -> Iterator[Spec]:
    for agent in agents:
        if isinstance(agent, Population):
            yield from (parse(member.name) for member in agent.members)
            yield from _names_within(agent.members)


def _checked_task() -> Callable[..., Any]:
    """Pickled whole, so that a host with other code says so before it unpickles any of ours."""
    complaint, module = version_check(), __name__
    return lambda *given: complaint() or importlib.import_module(module).work(*given)


def work(job: str, packed: list[Any], post: Queue | None, call: bytes) -> Any:
    """Play a chunk in a worker. A fault is returned, as `call` returns its own."""
    root = Path(tempfile.gettempdir(), job)
    try:
        if job not in _unpacked:
            pickle.loads(ray.get(packed[0])).unpack(root, lambda: ray.get(packed[1]))
            _unpacked.add(job)
        function, task, match, shuffles, saved = pickle.loads(call)
    except FanTanError as error:
        found = error
    except Exception as error:
        found = FanTanError(f"a worker cannot load an agent: {described(error)}")
    else:
        with _posting(saved, post) as saved:
            found = function(task, match, shuffles, saved)
    if isinstance(found, FanTanError) and root.exists():
        where = f"on {socket.gethostname()}, which has only the folders of the files that you named"
        found.args = (f"{str(found).replace(str(root), '')}; that was {where}",)
    return found


def _remove_copies(job: str) -> None:
    def remove() -> None:  # It names nothing of ours, which a node may lack.
        shutil.rmtree(Path(tempfile.gettempdir(), job), ignore_errors=True)

    if tasks := on_each_node(remove):
        ray.wait(tasks, num_returns=len(tasks), timeout=_SECONDS_TO_TIDY)


@contextlib.contextmanager
def _posting(saved: SavedMoves | None, post: Queue | None) -> Iterator[SavedMoves | None]:
    """Have a chunk's moves sent as they come, a few at a time, and not written on this host."""
    if saved is None or post is None:
        yield saved
        return
    lines: list[bytes] = []

    def send() -> None:
        if count := len(lines):
            post.put(b"".join(lines[:count]))
            del lines[:count]

    with _repeating(send):
        yield dataclasses.replace(saved, save=lines.append)


@contextlib.contextmanager
def _collecting(save: Callable[[bytes], None]) -> Iterator[Callable[[], Queue]]:
    """The queue is on this node, so that no move is lost with a worker.

    Asking for it raises any fault in saving, so that the job does not play on with nothing saved.
    """
    post = Queue(actor_options=on_node(ray.get_runtime_context().get_node_id(), soft=False))

    def collect() -> None:
        if lines := b"".join(post.get_nowait_batch(post.size())):
            save(lines)

    try:
        with _repeating(collect) as chores:
            yield lambda: chores.result() if chores.done() else post
    finally:
        post.shutdown(force=True)


@contextlib.contextmanager
def _repeating(chore: Callable[[], None]) -> Iterator["Future[Any]"]:
    """Do a chore now and then during a block, and once more at its end. A fault ends it early."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_SECONDS_BETWEEN_POSTS):
            chore()
        chore()

    with ThreadPoolExecutor(1) as thread:
        chores = thread.submit(repeat)
        try:
            yield chores
        finally:
            ended.set()
    chores.result()
