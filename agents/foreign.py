"""Running other people's code: seeding what it may draw from, and saying where it failed."""

import contextlib
import random
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fantan_env
from fantan_env.arrays import Array
from fantan_env.errors import MalformedError, PolicyError
from fantan_env.game.checks import checked_action

_NOT_THEIRS = (
    str(Path(__file__).parent),
    str(Path(fantan_env.__file__).parent),
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    "<frozen",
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


def ask_each(
    name: str, act: Callable[..., Any], observations: Array, masks: Array, keys: Array
) -> Array:
    """Put each row to a function of one observation, with the generators seeded for that row."""
    actions = np.empty_like(keys)
    for row, key in enumerate(keys):
        seed_generators(key)
        with blamed(name, row):
            answer = act({"observation": observations[row], "action_mask": masks[row]})
        with blamed(name, row, bad_action=True):
            actions[row] = checked_action(answer)
    return actions


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


@contextlib.contextmanager
def blamed(name: str, row: int, bad_action: bool = False) -> Iterator[None]:
    """Turn a policy's exception, or a complaint about its answer, into a `PolicyError`."""
    kind = MalformedError if bad_action else Exception
    try:
        yield
    except PolicyError:
        raise
    except (kind, SystemExit) as error:
        what = f"gave a bad action: {error}" if bad_action else f"raised {described(error)}"
        raise PolicyError(f"{name} {what}", row) from error


def described(error: BaseException) -> str:
    """An exception, with the last line of the user's own code that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THEIRS)] or frames
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{'' if isinstance(error, SyntaxError) else where}"
