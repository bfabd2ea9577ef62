"""Several workers that train one network together, as in DD-PPO (Wijmans et al., 2020).

Each plays tables of its own, and every gradient is averaged. The first is the leader: it alone has
the run folder, the callbacks and the clock. `start_workers` starts the others on this machine, and
`torchrun.py` joins those that torchrun started.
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
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import psutil
import torch
import torch.distributed as distributed
from torch import Tensor

from fantan_env.compile.threads import thread_count
from fantan_env.errors import FanTanError

from ..support.hosts import environment_kept, take_standard_input
from ..support.pickling import pickled
from ..support.user_code import described
from .devices import using_device

TIMEOUT = datetime.timedelta(minutes=30)
INTERFACE = "GLOO_SOCKET_IFNAME"
_WORKER = f"import sys, {__name__} as module; module._worker_main(*sys.argv[1:])"
_choosing_interface = threading.Lock()


class LostWorkerError(FanTanError):
    """Another worker has gone."""


class WorkerGroup:
    """Every worker must call the same methods in the same order. By default there is only one.

    It is not torch's default process group, so a user's own is never disturbed. That rules out
    torch's collectives for objects, which need that group before torch 2.6.

    At the end of a `with` block this worker goes on alone, and the others are told of its fault.
    """

    def __init__(self, store: Any = None, rank: int = 0, size: int = 1, on_host: int = 1) -> None:
        self.rank, self.size, self.is_leader = rank, size, not rank
        self.gpu_index = rank if size > 1 else None
        self.threads = max(1, thread_count() // on_host)
        self.is_under_torchrun = False  # so the others may be on other hosts
        self.processes: list[subprocess.Popen[bytes]] = []  # the others, if this one started them
        self._store = store
        self._group: Any = None

    def connect(self) -> None:
        if self.size == 1:
            return
        try:
            self._group = distributed.ProcessGroupGloo(self._store, self.rank, self.size, TIMEOUT)
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0]
            raise FanTanError(f"torch cannot connect the workers: {cause}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.size > 1 and isinstance(error, Exception) and type(error) is not LostWorkerError:
            fault = error if isinstance(error, FanTanError) else described(error)
            text = f"worker {self.rank} stopped: {fault}".encode(errors="backslashreplace")
            with contextlib.suppress(RuntimeError):  # Torchrun's store ends with its first host.
                self._store.set("fault", text)
        self.size, self._group = 1, None

    def broadcast(self, value: Any = None) -> Any:
        """The leader's value."""
        if self.size == 1:
            return value
        data = _as_tensor(value if self.is_leader else None)
        length = torch.tensor([len(data)])
        self.broadcast_tensors([length])
        data = data if self.is_leader else data.new_empty(int(length))
        self.broadcast_tensors([data])
        return value if self.is_leader else pickle.loads(data.numpy().tobytes())

    def all_gather(self, value: Any) -> list[Any]:
        """Every worker's value, by rank."""
        if self.size == 1:
            return [value]
        data = _as_tensor(value)
        longest = max(map(int, self._from_each(torch.tensor([len(data)]))))
        padded = torch.nn.functional.pad(data, (0, longest - len(data)))
        return [pickle.loads(one.numpy().tobytes()) for one in self._from_each(padded)]

    @torch.no_grad()
    def broadcast_tensors(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite these with the leader's."""
        if self.size == 1:
            return
        tensors = list(tensors)
        parts = [one.cpu().contiguous().view(-1).view(torch.uint8) for one in tensors]
        whole = torch.cat(parts)  # One message costs no more than the smallest part would.
        self._wait(self._group.broadcast(whole, 0))
        if not self.is_leader:
            for one, part in zip(tensors, whole.split(list(map(len, parts))), strict=True):
                one.copy_(part.clone().view(one.dtype).view(one.shape))

    @torch.no_grad()
    def average_gradients(self, weights: list[Tensor], figures: Tensor) -> Tensor:
        """Average the gradients of the weights in place, and give the average of some figures."""
        if self.size == 1:
            return figures
        # A weight that one worker's minibatch never used may have been used by another's.
        used = figures.new_tensor([one.grad is not None for one in weights])
        gradients = (torch.zeros_like(one) if one.grad is None else one.grad for one in weights)
        parts = [figures, used, *(one.to_dense().flatten() for one in gradients)]
        total = torch.cat(parts).cpu()
        self._wait(self._group.allreduce([total]))
        total = total.div_(self.size).to(figures.device)
        figures, used, *means = total.split(list(map(len, parts)))
        for one, is_used, mean in zip(weights, used.tolist(), means, strict=True):
            one.grad = mean.view(one.shape).to(one.dtype) if is_used else None
        return figures.clone()

    def why_lost(self) -> str:
        with contextlib.suppress(RuntimeError):
            if self._store.check(["fault"]):
                return self._store.get("fault").decode()
        # A process's connections close a little before it ends. One that lost another gives 0.
        for _ in range(250 if self.processes else 0):
            for rank, process in enumerate(self.processes, 1):
                if status := process.poll():
                    cause = f"signal {-status}" if status < 0 else f"exit status {status}"
                    return f"worker {rank} died, with {cause}"
            time.sleep(0.02)
        return "another worker stopped, or did not answer"

    def _from_each(self, tensor: Tensor) -> list[Tensor]:
        found = [torch.empty_like(tensor) for _ in range(self.size)]
        self._wait(self._group.allgather([found], [tensor]))
        return found

    def _wait(self, work: Any) -> None:
        try:
            work.wait()
        except RuntimeError as error:
            raise LostWorkerError(f"{self.why_lost()}; the last checkpoint is whole") from error


def _as_tensor(value: Any) -> Tensor:
    return torch.frombuffer(bytearray(pickled(value)), dtype=torch.uint8)


@contextlib.contextmanager
def start_workers(
    size: int, device: str, work: Callable[[WorkerGroup], object]
) -> Iterator[WorkerGroup]:
    """Lead `size` workers, of which each other calls a copy of `work`. None outlives the block.

    `torch.multiprocessing` would run the user's script again in each, and it may have no guard.
    """
    with (
        tempfile.TemporaryDirectory(prefix="fantan-", ignore_cleanup_errors=True) as folder,
        contextlib.ExitStack() as stack,
    ):
        Path(folder, "work").write_bytes(pickled(work))
        workers = stack.enter_context(_meeting_in(folder, 0, size))
        for rank in range(1, size):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER, folder, device, str(rank), str(size)],
                stdin=subprocess.PIPE,  # It ends itself if this closes, as when we are killed.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the leader to answer.
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # on Windows
            )
            workers.processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        # Gloo would wait out its whole timeout for one that failed to start.
        while not all(Path(folder, f"ready-{rank}").exists() for rank in range(1, size)):
            if any(process.poll() is not None for process in workers.processes):
                raise LostWorkerError(workers.why_lost())
            time.sleep(0.02)
        _connect_on_loopback(workers)
        yield workers


def _worker_main(folder: str, device: str, rank: str, size: str) -> None:
    """It prints nothing of its own. The leader reports its fault, and has the same warnings."""
    # On Windows, a library that looks at the standard input as it loads would wait for our read.
    threading.Thread(target=_end_with_leader, args=[take_standard_input()], daemon=True).start()
    warnings.simplefilter("ignore")
    workers = _meeting_in(folder, int(rank), int(size))
    with contextlib.suppress(Exception), workers, using_device(device, workers.gpu_index):
        work = pickle.loads(Path(folder, "work").read_bytes())  # This imports the user's files.
        Path(folder, f"ready-{rank}").touch()
        _connect_on_loopback(workers)
        work(workers)


def _end_with_leader(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(0)


def _meeting_in(folder: str, rank: int, size: int) -> WorkerGroup:
    return WorkerGroup(distributed.FileStore(str(Path(folder, "store")), size), rank, size, size)


def _connect_on_loopback(workers: WorkerGroup) -> None:
    with _choosing_interface, environment_kept(**{INTERFACE: loopback_interface()}):
        workers.connect()


def loopback_interface() -> str:
    """By the name that Gloo knows, which on Windows is not the one that `socket` gives."""
    for name, addresses in psutil.net_if_addrs().items():
        if any(one.address == "127.0.0.1" for one in addresses):
            return name
    raise FanTanError("several workers need the address 127.0.0.1, which this machine lacks")
