"""The processes that train one network together, as in DD-PPO (Wijmans et al., 2020).

Each worker plays tables of its own, and every gradient is averaged. The first is the leader: it
alone has the run folder, the callbacks and the clock. The group is not torch's default one, so a
user's own is never disturbed.
"""

import contextlib
import datetime
import functools
import itertools
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.distributed as distributed
from torch import Tensor

from fantan_env.compile.threads import thread_count
from fantan_env.errors import FanTanError, whole_number

from ..hosts import code_version, environment_kept, other_version
from ..loading.luggage import Luggage, pickled
from ..user_code import described

_PATIENCE = datetime.timedelta(minutes=30)
_INTERFACE, _JOIN_SECONDS = "GLOO_SOCKET_IFNAME", "FANTAN_JOIN_SECONDS"
_WORKER = f"{__package__}.worker"
_choosing_interface = threading.Lock()
_runs_under_torchrun = itertools.count()


class LostWorkerError(FanTanError):
    """Another worker has gone."""


class Team:
    """Every worker must call the same methods in the same order. By default it is a team of one."""

    def __init__(self, store: Any = None, rank: int = 0, size: int = 1, on_host: int = 1) -> None:
        self.rank, self.size = rank, size
        self.local_rank = rank  # among the workers on its host
        self.unpack: Callable[[Luggage], None] | None = None  # if the others may be elsewhere
        self.threads = max(1, thread_count() // on_host)
        self.why_lost: Callable[[], str] = lambda: "another worker stopped, or did not answer"
        self._group: Any = None
        if size > 1:
            with self._noticing_losses():
                self._group = distributed.ProcessGroupGloo(store, rank, size, _PATIENCE)

    @property
    def leads(self) -> bool:
        return not self.rank

    def shared(self, value: Any = None) -> Any:
        """The leader's value."""
        if self.size == 1:
            return value
        data = _as_tensor(value if self.leads else None)
        length = torch.tensor([len(data)])
        self.copy_leaders([length])
        data = data if self.leads else data.new_empty(int(length))
        self.copy_leaders([data])
        return value if self.leads else pickle.loads(data.numpy().tobytes())

    def share_files(self, objects: Any, agents: Iterable[Any]) -> None:
        """Give the others the leader's files for some objects and names, as `Luggage.of` does."""
        if self.unpack and self.size > 1:
            luggage = self.shared(Luggage.of(objects, agents) if self.leads else None)
            if luggage.files and not self.leads:
                self.unpack(luggage)

    def gathered(self, value: Any) -> list[Any]:
        """Every worker's value, by rank."""
        if self.size == 1:
            return [value]
        data = _as_tensor(value)
        longest = max(map(int, self._from_each(torch.tensor([len(data)]))))
        padded = torch.nn.functional.pad(data, (0, longest - len(data)))
        return [pickle.loads(one.numpy().tobytes()) for one in self._from_each(padded)]

    @torch.no_grad()
    def copy_leaders(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite these with the leader's."""
        if self.size == 1:
            return
        tensors = list(tensors)
        parts = [one.cpu().contiguous().view(-1).view(torch.uint8) for one in tensors]
        whole = torch.cat(parts)  # One message costs no more than the smallest part would.
        with self._noticing_losses():
            self._group.broadcast(whole, 0).wait()
        if not self.leads:
            for one, part in zip(tensors, whole.split(list(map(len, parts))), strict=True):
                one.copy_(part.clone().view(one.dtype).view(one.shape))

    @torch.no_grad()
    def average(self, weights: list[Tensor], figures: Tensor) -> Tensor:
        """Average the gradients of the weights in place, and give the average of some figures."""
        if self.size == 1:
            return figures
        # A weight that one worker's minibatch never used may have been used by another's.
        used = figures.new_tensor([one.grad is not None for one in weights])
        gradients = (torch.zeros_like(one) if one.grad is None else one.grad for one in weights)
        parts = [figures, used, *(one.to_dense().flatten() for one in gradients)]
        total = torch.cat(parts).cpu()
        with self._noticing_losses():
            self._group.allreduce([total]).wait()
        total = total.div_(self.size).to(figures.device)
        figures, used, *means = total.split(list(map(len, parts)))
        for one, is_used, mean in zip(weights, used.tolist(), means, strict=True):
            one.grad = mean.view(one.shape).to(one.dtype) if is_used else None
        return figures.clone()

    def disband(self) -> None:
        """Go on alone. Any worker that is still waiting for this one is told that it was lost."""
        self.size, self._group = 1, None

    def _from_each(self, tensor: Tensor) -> list[Tensor]:
        found = [torch.empty_like(tensor) for _ in range(self.size)]
        with self._noticing_losses():
            self._group.allgather([found], [tensor]).wait()
        return found

    @contextlib.contextmanager
    def _noticing_losses(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise LostWorkerError(f"{self.why_lost()}; the last checkpoint is whole") from error


def is_under_torchrun(workers: int | None) -> bool:
    """Whether to join torchrun's processes. Each that asks for one worker has a run of its own."""
    return workers != 1 and "TORCHELASTIC_RUN_ID" in os.environ


@contextlib.contextmanager
def joined_under_torchrun(workers: int | None) -> Iterator[Team]:
    """Any of the others may be on a host that has none of this one's folders."""
    run = next(_runs_under_torchrun)
    # Between two runs, the leader may have much to do.
    patience = _PATIENCE if run else _time_to_join()
    try:
        store, rank, size = _rendezvous()
        store.set_timeout(_PATIENCE)
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT")
        store = distributed.PrefixStore(f"fantan/{attempt}/{run}", store)
        _call_the_roll(store, rank, size, patience.total_seconds())
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise LostWorkerError(
            f"torchrun's first host has gone, or did not answer ({cause})"
        ) from error
    if workers not in (None, size):
        raise FanTanError(f"workers is {workers}, but torchrun started {size}; leave workers out")
    team = _connected(store, rank, size)
    team.local_rank, usual = int(os.environ["LOCAL_RANK"]), team.why_lost
    team.why_lost = lambda: _fault_in(store) or usual()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="fantan-", ignore_cleanup_errors=True) as copies,
            contextlib.ExitStack() as stay,
        ):
            team.unpack = lambda luggage: stay.enter_context(luggage.unpacked(Path(copies)))
            yield team
    except Exception as error:
        if not isinstance(error, LostWorkerError):
            with contextlib.suppress(RuntimeError):
                store.set("fault", f"worker {rank} stopped: {fault_of(error)}")
        raise
    finally:
        team.disband()


@functools.cache
def _rendezvous() -> tuple[Any, int, int]:
    """Once for all runs: the leader may hold the store, and a worker could reach one that ends."""
    return next(distributed.rendezvous("env://", timeout=_time_to_join()))


def _time_to_join() -> datetime.timedelta:
    text = os.environ.get(_JOIN_SECONDS) or "120"
    seconds = int(text) if text.isdecimal() else text
    return datetime.timedelta(seconds=whole_number(_JOIN_SECONDS, seconds, 1, 86_400))


def _call_the_roll(store: Any, rank: int, size: int, seconds: float) -> None:
    """Wait until every worker has come, and has the leader's code."""
    store.set(f"code/{rank}", code_version())
    ends, absent = time.monotonic() + seconds, list(range(size))
    while absent := [one for one in absent if not store.check([f"code/{one}"])]:
        if time.monotonic() > ends:
            raise LostWorkerError(
                f"worker {absent[0]} did not join within {seconds:.0f} seconds; see what its host "
                f"printed, or set {_JOIN_SECONDS} if it needs longer"
            )
        time.sleep(0.05)
    ours, *others = (store.get(f"code/{one}").decode() for one in range(size))
    for number, theirs in enumerate(others, 1):
        if theirs != ours:
            raise FanTanError(other_version(f"worker {number} has fantan-env {theirs}", ours))


def _connected(store: Any, rank: int, size: int) -> Team:
    """On a thread, since gloo would wait as long for a connection as for a slow update."""
    found: queue.SimpleQueue[Team | None] = queue.SimpleQueue()

    def connect() -> None:
        try:
            found.put(Team(store, rank, size, int(os.environ["LOCAL_WORLD_SIZE"])))
        except LostWorkerError:
            found.put(None)

    threading.Thread(target=connect, daemon=True).start()
    with contextlib.suppress(queue.Empty):
        if team := found.get(timeout=_time_to_join().total_seconds()):
            return team
    raise LostWorkerError(
        f"the workers cannot connect to each other; on each host, set {_INTERFACE} to the network "
        "interface that reaches the others"
    )


def _fault_in(store: Any) -> str | None:
    with contextlib.suppress(RuntimeError):  # It ends with the first host.
        return store.get("fault").decode() if store.check(["fault"]) else None
    return None


def fault_of(error: Exception) -> str:
    return str(error) if isinstance(error, FanTanError) else described(error)


class Meeting:
    """A private folder, through which workers on one machine find each other."""

    def __init__(self, path: str, size: int) -> None:
        self.path, self.size = Path(path), size
        self.job = self.path / "job"

    def note(self, about: str, rank: int) -> Path:
        return self.path / f"{about}-{rank}"

    def join(self, rank: int) -> Team:
        """They listen only on the loopback interface."""
        store = distributed.FileStore(str(self.path / "store"), self.size)
        with _choosing_interface, environment_kept(**{_INTERFACE: loopback_interface()}):
            return Team(store, rank, self.size, self.size)


def loopback_interface() -> str:
    """By the name that Gloo knows, which on Windows is not the one that `socket` gives."""
    for name, addresses in psutil.net_if_addrs().items():
        if any(one.address == "127.0.0.1" for one in addresses):
            return name
    raise FanTanError("several workers need the address 127.0.0.1, which this machine lacks")


@contextlib.contextmanager
def started_here(size: int, job: Any) -> Iterator[Team]:
    """Start the other workers, each with a copy of `job`. None outlives the block."""
    with (
        tempfile.TemporaryDirectory(prefix="fantan-", ignore_cleanup_errors=True) as path,
        contextlib.ExitStack() as stack,
    ):
        meeting, workers = Meeting(path, size), {}
        meeting.job.write_bytes(pickled(job))
        for rank in range(1, size):
            workers[rank] = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", _WORKER, path, str(rank), str(size)],
                    stdin=subprocess.PIPE,  # It ends itself if this closes, as when we are killed.
                    env=os.environ
                    | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                    start_new_session=True,  # Ctrl-C is for the leader to answer.
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # on Windows
                )
            )
            stack.callback(workers[rank].kill)
        while not all(meeting.note("ready", rank).exists() for rank in workers):
            if any(one.poll() is not None for one in workers.values()):
                raise LostWorkerError(_first_fault(meeting, workers))
            time.sleep(0.02)
        team = meeting.join(0)
        team.why_lost = lambda: _first_fault(meeting, workers)
        stack.callback(team.disband)
        yield team


def _first_fault(meeting: Meeting, workers: dict[int, "subprocess.Popen[bytes]"]) -> str:
    """A worker's connections close a little before it ends. One that only lost another gives 0."""
    for _ in range(250):
        for rank, worker in workers.items():
            if not (status := worker.poll()):
                continue
            if (fault := meeting.note("fault", rank)).exists():
                return f"worker {rank} stopped: {fault.read_text('utf-8')}"
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            return f"worker {rank} died, with {cause}"
        time.sleep(0.02)
    return "a worker did not answer"


def _as_tensor(value: Any) -> Tensor:
    return torch.frombuffer(bytearray(pickled(value)), dtype=torch.uint8)
