"""The processes that train one network together, as in DD-PPO (Wijmans et al., 2020).

Each worker plays tables of its own, and every gradient is averaged. The first is the leader: it
alone has the run folder, the callbacks and the clock. The group is not torch's default one, so a
user's own is never disturbed.
"""

import contextlib
import datetime
import os
import pickle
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
from fantan_env.errors import FanTanError

from ..support.hosts import environment_kept
from ..support.pickling import pickled
from ..support.user_code import described

PATIENCE = datetime.timedelta(minutes=30)
INTERFACE = "GLOO_SOCKET_IFNAME"
_WORKER = f"{__package__}.worker"
_choosing_interface = threading.Lock()


class LostWorkerError(FanTanError):
    """Another worker has gone."""


class Team:
    """Every worker must call the same methods in the same order. By default it is a team of one."""

    def __init__(self, store: Any = None, rank: int = 0, size: int = 1, on_host: int = 1) -> None:
        self.rank, self.size = rank, size
        self.local_rank = rank  # among the workers on its host
        self.is_launched = False  # by torchrun, so the others may be on other hosts
        self.threads = max(1, thread_count() // on_host)
        self.why_lost: Callable[[], str] = lambda: "another worker stopped, or did not answer"
        self._group: Any = None
        if size > 1:
            try:
                self._group = distributed.ProcessGroupGloo(store, rank, size, PATIENCE)
            except RuntimeError as error:
                cause = str(error).strip().partition("\n")[0]
                raise FanTanError(f"torch cannot connect the workers: {cause}") from error

    @property
    def leads(self) -> bool:
        return not self.rank

    @property
    def turn(self) -> int | None:
        """Its place in the queue for its host's GPUs, unless it works alone."""
        return self.local_rank if self.size > 1 else None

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
        with _choosing_interface, environment_kept(**{INTERFACE: loopback_interface()}):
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
