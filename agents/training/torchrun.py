"""Workers that torchrun started: finding each other, on any hosts and after any restart."""

import contextlib
import datetime
import functools
import itertools
import os
import queue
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
from .team import INTERFACE, PATIENCE, LostWorkerError, Team, fault_of

_JOIN_SECONDS = "FANTAN_JOIN_SECONDS"
_THIS_PROCESS = uuid.uuid4().hex
_calls_of_train = itertools.count()


def is_under_torchrun(workers: int | None) -> bool:
    """Whether to join torchrun's processes. Each that asks for one worker has a run of its own."""
    return workers != 1 and "TORCHELASTIC_RUN_ID" in os.environ


@contextlib.contextmanager
def joined_under_torchrun(workers: int | None) -> Iterator[Team]:
    """The team. A worker's fault is told to the others, whose hosts would not show it."""
    with _reaching_the_store():
        store, rank, size = _rendezvous()
        store = _call_the_roll(store, rank, size, next(_calls_of_train))
    if workers not in (None, size):
        raise FanTanError(f"workers is {workers}, but torchrun started {size}; leave workers out")
    team = Team()
    try:
        team = _connected(store, rank, size)
        team.is_launched, team.local_rank, usual = (
            True,
            int(os.environ["LOCAL_RANK"]),
            team.why_lost,
        )
        team.why_lost = lambda: _fault_in(store) or usual()
        yield team
    except Exception as error:
        if not isinstance(error, LostWorkerError):
            with contextlib.suppress(RuntimeError):
                store.set("fault", f"worker {rank} stopped: {fault_of(error)}")
        raise
    finally:
        team.disband()


def check_same_files(team: Team, agents: Iterable[Player], *others: Path) -> None:
    """Compare these agents' files, some others, and the user's modules that have been imported.

    A host that lacks a file has already failed to load it.
    """
    if not team.is_launched:
        return
    modules = (getattr(one, "__dict__", {}).get("__file__") for one in list(sys.modules.values()))
    own = [Path(file) for file in modules if isinstance(file, str) and not is_installed(file)]
    paths = [*own, *files_imported(), *others]
    digests = {_spelled(path): sha256(path) for path in paths if path.is_file()}
    leaders, *rest = team.gathered(digests | dict(_digests_of(agents)))
    for rank, theirs in enumerate(rest, 1):
        for name, digest in theirs.items():
            if leaders.get(name, digest) != digest:
                raise FanTanError(
                    f"{name} is not the same for worker {rank} as for worker 0; under torchrun, "
                    "each host needs a copy of the same files"
                )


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


def note_beginning(folder: Path) -> None:
    """Have torchrun remember that this process works in a folder, in case it is restarted."""
    if _can_be_restarted():
        with _reaching_the_store():
            _rendezvous()[0].set(_own_key(folder.resolve()), _THIS_PROCESS)


def was_begun_before_a_restart(folder: Path) -> bool:
    """Torchrun's count of restarts cannot say: it also restarts a job that was refused a folder."""
    if not _can_be_restarted():
        return False
    with _reaching_the_store():
        store, key = _rendezvous()[0], _own_key(folder.resolve())
        return store.check([key]) and store.get(key).decode() != _THIS_PROCESS


def as_before_a_restart(name: str, value: str) -> str:
    """The value that this worker gave under a name when torchrun first started it."""
    if not _can_be_restarted():
        return value
    with _reaching_the_store():
        return _rendezvous()[0].compare_set(_own_key(name), "", value).decode()


def _can_be_restarted() -> bool:
    """And with a store that lasts for the whole launch, since torchrun itself holds it."""
    return os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"


def _own_key(name: object) -> str:
    return f"worker/{os.environ['RANK']}/{name}"


@functools.cache
def _rendezvous() -> tuple[Any, int, int]:
    """Once for all runs: the leader may hold the store, and a worker could reach one that ends."""
    store, rank, size = next(distributed.rendezvous("env://", timeout=_time_to_join()))
    store.set_timeout(PATIENCE)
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
    seconds = (PATIENCE if call else _time_to_join()).total_seconds()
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


def _connected(store: Any, rank: int, size: int) -> Team:
    """On a thread, since gloo would wait as long for a connection as for a slow update.

    The store cannot be asked for another's fault meanwhile: gloo's wait holds up all its calls.
    """
    found: queue.SimpleQueue[Team | FanTanError] = queue.SimpleQueue()
    hint = f"; on each host, set {INTERFACE} to the network interface that reaches the others"
    hint = "" if os.environ.get(INTERFACE) else hint

    def connect() -> None:
        try:
            found.put(Team(store, rank, size, int(os.environ["LOCAL_WORLD_SIZE"])))
        except FanTanError as error:
            found.put(error)

    threading.Thread(target=connect, daemon=True).start()
    seconds = _time_to_join().total_seconds()
    with contextlib.suppress(queue.Empty):
        if isinstance(team := found.get(timeout=seconds), Team):
            return team
        raise FanTanError(f"{team}{hint}") from team
    raise LostWorkerError(
        f"the workers did not connect within {seconds:.0f} seconds; see what the other hosts "
        f"printed{hint}"
    )


def _fault_in(store: Any) -> str | None:
    with contextlib.suppress(RuntimeError):  # It ends with the first host.
        return store.get("fault").decode() if store.check(["fault"]) else None
    return None
