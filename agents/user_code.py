"""Running other people's code: seeding what it may draw from, and saying where it failed."""

import contextlib
import functools
import hashlib
import inspect
import random
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fantan_env
from fantan_env.errors import MalformedError, PolicyError

_NOT_THEIRS = (
    str(Path(__file__).parent),
    str(Path(fantan_env.__file__).parent),
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)


class _Loan:
    """The global generators' states, from when the first thread borrows until the last ends."""

    lock = threading.Lock()
    borrowers = 0
    states: tuple[Any, Any, Any]


@contextlib.contextmanager
def borrowed_generators(key: int) -> Iterator[None]:
    """Seed `random`, NumPy and torch for a block, and then put them back as they were."""
    with _Loan.lock:
        if not _Loan.borrowers:
            torch = _torch_generator()
            _Loan.states = (
                random.getstate(),
                np.random.get_state(False),
                torch and torch.get_state(),
            )
        _Loan.borrowers += 1
    try:
        seed_generators(key)
        yield
    finally:
        with _Loan.lock:
            _Loan.borrowers -= 1
            if not _Loan.borrowers:
                random.setstate(_Loan.states[0])
                np.random.set_state(_Loan.states[1])
                if _Loan.states[2] is not None:
                    _torch_generator().set_state(_Loan.states[2])


def seed_generators(key: int) -> None:
    """Within `borrowed_generators`, make the next draws depend on this key alone."""
    if _Loan.borrowers:
        random.seed(int(key))
        np.random.seed(key % 2**32)
        if torch := _torch_generator():
            torch.manual_seed(int(key))


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


class blamed:  # A class, since a generator would cost as much as a quick policy's move.
    """Turn a policy's exception, or a complaint about its answer, into a `PolicyError`."""

    def __init__(self, name: str, row: int, bad_action: bool = False) -> None:
        self._name, self._row, self._bad_action = name, row, bad_action

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or isinstance(error, PolicyError):
            return
        if self._bad_action and isinstance(error, MalformedError):
            raise PolicyError(f"{self._name} gave a bad action: {error}", self._row) from error
        if isinstance(error, Exception | SystemExit):
            raise PolicyError(f"{self._name} raised {described(error)}", self._row) from error


def described(error: BaseException) -> str:
    """An exception, with the last line of the user's own code that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not is_installed(frame.filename)] or frames
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{'' if isinstance(error, SyntaxError) else where}"


def fingerprint(policy: Any) -> str:
    """A hash of a policy's code, and of the numbers, text and arrays that it holds or names.

    Any other object that it holds counts only by its class.
    """
    owner = policy.__self__ if inspect.ismethod(policy) else policy
    state = {} if inspect.isclass(owner) else getattr(owner, "__dict__", {})
    return hashlib.sha256(repr(_contents([policy, owner, state], set())).encode()).hexdigest()


def _contents(thing: Any, met: set[int], within: tuple[int, ...] = ()) -> object:
    """`met` has the functions that were read, and `within` what this is a part of."""
    if isinstance(thing, str | bytes | int | float | np.generic | None):
        return thing
    if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        return hashlib.sha256(thing.tobytes()).hexdigest()
    if id(thing) in met or id(thing) in within:
        return None
    parts: list[Any]
    if isinstance(thing, set | frozenset):
        return sorted(repr(_contents(one, set(met), within)) for one in thing)
    if isinstance(thing, list | tuple | dict):
        parts = list(thing.items() if isinstance(thing, dict) else thing)
    elif isinstance(thing, functools.partial):
        parts = [thing.func, thing.args, thing.keywords]
    elif inspect.iscode(thing):
        parts = [thing.co_code, thing.co_names, thing.co_consts]
    elif inspect.isfunction(thing) and not is_installed(thing.__code__.co_filename):
        met.add(id(thing))
        parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__]
        parts += map(thing.__globals__.get, thing.__code__.co_names)
        for cell in thing.__closure__ or ():
            with contextlib.suppress(ValueError):  # Its variable is not set yet.
                parts.append(cell.cell_contents)
    elif inspect.isclass(thing):
        parts = [thing.__qualname__, *filter(inspect.isfunction, vars(thing).values())]
    else:
        parts = [thing.__qualname__ if inspect.isroutine(thing) else type(thing)]
    return [_contents(part, met, (*within, id(thing))) for part in parts]


def is_installed(file: str | Path) -> bool:
    """Whether a file is Python's, a library's or ours, and so not the user's own."""
    path = Path(file)  # An environment may lie over another, whose libraries `site` does not list.
    is_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return (
        is_library or str(file).startswith("<frozen") or any(map(path.is_relative_to, _NOT_THEIRS))
    )
