"""Running other people's code: seeding what it may draw from, and saying where it failed."""

import contextlib
import functools
import importlib.metadata
import random
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import fantan_env
from fantan_env.errors import MalformedError, PolicyError

_NOT_THEIRS = (
    str(Path(__file__).parents[1]),
    str(Path(fantan_env.__file__).parent),
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
# `from random import choice` holds on to one of these. A copy of it would never be seeded.
GLOBAL_GENERATORS: list[Any] = [vars(one)["choice"].__self__ for one in (random, np.random)]


class _Loan:
    """The global generators' states, from when the first thread borrows until the last ends."""

    lock = threading.Lock()
    borrowers: ClassVar[set[object]] = set()
    states: tuple[Any, Any, Any]


@contextlib.contextmanager
def borrowed_generators(key: int) -> Iterator[None]:
    """Seed `random`, NumPy and torch for a block, and then put them back as they were."""
    borrower = object()
    try:  # Ctrl-C may come at any step, and must not leave the loan open for good.
        with _Loan.lock:
            if not _Loan.borrowers:
                torch = _torch_generator()
                _Loan.states = (
                    random.getstate(),
                    np.random.get_state(False),
                    torch and torch.get_state(),
                )
            _Loan.borrowers.add(borrower)
        seed_generators(key)
        yield
    finally:
        with _Loan.lock:
            is_last = _Loan.borrowers == {borrower}
            _Loan.borrowers.discard(borrower)
            if is_last:
                random.setstate(_Loan.states[0])
                np.random.set_state(_Loan.states[1])
                if _Loan.states[2] is not None:
                    _torch_generator().set_state(_Loan.states[2])


def seed_generators(key: int) -> None:
    """Within `borrowed_generators`, make the next draws depend on this key alone."""
    if _Loan.borrowers:
        random.seed(key := int(key))
        np.random.seed(key % 2**32)
        if "torch" in sys.modules and (torch := _torch_generator()):
            torch.manual_seed(key)


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


class blamed:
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


@functools.lru_cache(4096)
def is_installed(file: str | Path) -> bool:
    """Whether a file is Python's, a library's or ours, and so not the user's own."""
    path = Path(file)  # An environment may lie over another, whose libraries `site` does not list.
    is_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return (
        is_library or str(file).startswith("<frozen") or any(map(path.is_relative_to, _NOT_THEIRS))
    )


def is_library(place: str, module: str = "") -> bool:
    """`is_installed`, or else put there by pip. An editable install is known by its `module`."""
    if is_installed(place) or _is_pips_folder(str(Path(place).absolute())):
        return True
    return bool(module) and module.partition(".")[0] in _installed_names()


@functools.lru_cache(4096)
def _is_pips_folder(place: str) -> bool:
    folders = (Path(one).absolute() for one in (place, *sys.path))
    return any(Path(place).is_relative_to(one) and any(one.glob("*.dist-info")) for one in folders)


@functools.cache
def _installed_names() -> set[str]:
    return set(importlib.metadata.packages_distributions())
