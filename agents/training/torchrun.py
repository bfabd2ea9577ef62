"""Workers that torchrun started: finding each other, on any hosts and after any restart."""

import contextlib
import dataclasses
import datetime
import functools
import itertools
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch.distributed as distributed

from fantan_env.errors import FanTanError, whole_number

from ..agent import Player
from ..players.populations.population import Population
from ..support.files import sha256
from ..support.hosts import code_version, other_version
from ..support.importing import files_imported
from ..support.user_code import is_installed
from .config import Config
from .distributed import INTERFACE, TIMEOUT, LostWorkerError, WorkerGroup

_JOIN_SECONDS = "FANTAN_JOIN_SECONDS"
_THIS_PROCESS = uuid.uuid4().hex
_calls_of_train = itertools.count()


def is_running() -> bool:
    """Whether torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


@contextlib.contextmanager
def joined(wanted: int | None) -> Iterator[WorkerGroup]:
    """Torchrun's processes. `wanted` is how many the user asked for, if they did."""
    with _reaching_the_store():
        store, rank, size = _rendezvous()
        store = _call_the_roll(store, rank, size, next(_calls_of_train))
    if wanted not in (None, size):
        raise FanTanError(f"workers is {wanted}, but torchrun started {size}; leave workers out")
    with WorkerGroup(store, rank, size, int(os.environ["LOCAL_WORLD_SIZE"])) as workers:
        workers.is_under_torchrun = True
        workers.gpu_index = int(os.environ["LOCAL_RANK"]) if size > 1 else None
        _connect(workers)
        yield workers


def check_same_files(workers: WorkerGroup, agents: Iterable[Player], *others: Path) -> None:
    """Compare these agents' files, some others, and the user's modules that have been imported.

    A host that lacks a file has already failed to load it.
    """
    if not workers.is_under_torchrun:
        return
    modules = (getattr(one, "__dict__", {}).get("__file__") for one in list(sys.modules.values()))
    own = [Path(file) for file in modules if isinstance(file, str) and not is_installed(file)]
    paths = [*own, *files_imported(), *others]
    digests = {_spelled(path): sha256(path) for path in paths if path.is_file()}
    leaders, *rest = workers.all_gather(digests | dict(_digests_of(agents)))
    for rank, theirs in enumerate(rest, 1):
        for name, digest in theirs.items():
            if leaders.get(name, digest) != digest:
                raise FanTanError(
                    f"{name} is not the same for worker {rank} as for worker 0; under torchrun, "
                    "each host needs a copy of the same files"
                )


def check_same_settings(workers: WorkerGroup, config: Config) -> None:
    if len(set(workers.all_gather(dataclasses.replace(config, device="cpu")))) > 1:
        raise FanTanError("under torchrun, every process must be given the same settings")


def _spelled(path: Path) -> str:
    """From the working folder if it lies there, since that may differ between hosts."""
    path, here = path.resolve(), Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def _digests_of(agents: Iterable[Player]) -> Iterator[tuple[str, str]]:
    for one in agents:
        if isinstance(one, Population):
            yield from _digests_of(one.members)
        elif one.sha256:
            yield one.name, one.sha256


def claim(folder: Path) -> None:
    """Have torchrun remember that this process works in a folder, in case it is restarted."""
    with _reaching_the_store():
        if store := _lasting_store():
            store.set(str(folder.resolve()), _THIS_PROCESS)


def reclaim(folder: Path) -> bool:
    """Take over a folder that this worker claimed before a restart. Says whether it had.

    Torchrun's count of restarts cannot say: it also restarts a job that was refused a folder.
    """
    with _reaching_the_store():
        store, key = _lasting_store(), str(folder.resolve())
        if not store or not store.check([key]) or store.get(key).decode() == _THIS_PROCESS:
            return False
    claim(folder)
    return True


def first_folder_name(name: str) -> str:
    """The name that this worker gave when torchrun first started it."""
    with _reaching_the_store():
        store = _lasting_store()
        return store.compare_set("folder", "", name).decode() if store else name


def _lasting_store() -> Any:
    """This worker's part of the store, if torchrun itself holds it, so that it outlasts us."""
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return None
    return distributed.PrefixStore(f"worker/{os.environ['RANK']}", _rendezvous()[0])


@functools.cache
def _rendezvous() -> tuple[Any, int, int]:
    """Once for all runs: the leader may hold the store, and a worker could reach one that ends."""
    store, rank, size = next(distributed.rendezvous("env://", timeout=_time_to_join()))
    store.set_timeout(TIMEOUT)
    return distributed.PrefixStore("fantan", store), rank, size


@contextlib.contextmanager
def _reaching_the_store() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise LostWorkerError(
            f"torchrun's first host has gone, or did not answer ({cause})"
        ) from error


def _time_to_join() -> datetime.timedelta:
    text = os.environ.get(_JOIN_SECONDS) or "120"
    seconds = int(text) if text.isdecimal() else text
    return datetime.timedelta(seconds=whole_number(_JOIN_SECONDS, seconds, 1, 86_400))


def _call_the_roll(store: Any, rank: int, size: int, call: int) -> Any:
    """Wait until every worker has come with the leader's code. Gives a part of the store for them.

    The store keeps what was written before a restart, and each host counts its own restarts. So
    the leader opens a new roll for each meeting, and the others sign the newest until it is closed.
    """
    # Between two calls of `train`, the leader may have much to do.
    seconds = (TIMEOUT if call else _time_to_join()).total_seconds()
    ends, number = time.monotonic() + seconds, None if rank else store.add("rolls", 1)
    while True:
        newest = store.add("rolls", 0)
        roll = distributed.PrefixStore(str(newest), store)
        if not roll.check(["closed"]):
            number = newest
            roll.set(f"signed/{rank}", f"{call} {code_version()}")
        signed = {
            one: roll.get(f"signed/{one}").decode().split(" ", 1)
            for one in range(size)
            if number == newest and roll.check([f"signed/{one}"])
        }
        if behind := [one for one, (its_call, _) in signed.items() if int(its_call) < call]:
            raise LostWorkerError(f"worker {behind[0]} was restarted, so this one must be too")
        absent = [one for one in range(size) if one not in signed or int(signed[one][0]) > call]
        if not absent and not rank:
            roll.set("closed", "")
        if not absent and roll.check(["closed"]):
            break
        if time.monotonic() > ends:
            raise LostWorkerError(
                f"worker {min(absent, default=0)} did not join within {seconds:.0f} seconds; see "
                f"what its host printed, or set {_JOIN_SECONDS} if it needs longer"
            )
        time.sleep(0.05)
    for one, (_, theirs) in signed.items():
        if theirs != (ours := signed[0][1]):
            raise FanTanError(other_version(f"worker {one} has fantan-env {theirs}", ours))
    return roll


def _connect(workers: WorkerGroup) -> None:
    """On a thread, since gloo would wait as long for a connection as for a slow update.

    The store cannot be asked for another's fault meanwhile: gloo's wait holds up all its calls.
    """
    faults: list[FanTanError] = []
    hint = f"; on each host, set {INTERFACE} to the network interface that reaches the others"
    hint = "" if os.environ.get(INTERFACE) else hint

    def connect() -> None:
        try:
            workers.connect()
        except FanTanError as error:
            faults.append(error)

    thread = threading.Thread(target=connect, daemon=True)
    thread.start()
    thread.join(seconds := _time_to_join().total_seconds())
    if thread.is_alive():
        raise LostWorkerError(
            f"the workers did not connect within {seconds:.0f} seconds; see what the other hosts "
            f"printed{hint}"
        )
    if faults:
        raise FanTanError(f"{faults[0]}{hint}") from faults[0]
