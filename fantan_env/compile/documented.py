"""Compiling through Numba's documented interface, which serves for any of its versions."""

import functools
import pickle
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import overload

from .cache import delete, digest, explain_the_wait, fingerprint, owner, prune


def kernel(function: Any, options: dict[str, Any]) -> Callable[..., Any]:
    """`njit(cache=True)`, which does without the cache if that is damaged or cannot be kept."""
    module = function.__module__
    renamed = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    # Numba names a function's files for it.
    name = f"{owner(module)}_{fingerprint(module)}_{digest(function.__qualname__)}"
    renamed.__qualname__ = name
    uncached = numba.njit(**options)(renamed)
    try:
        chosen = numba.njit(cache=True, **options)(renamed)
    except RuntimeError:  # There is no folder that it may write to.
        return uncached
    folder = Path(chosen.stats.cache_path)
    prune(folder, module)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except TimeoutError:  # A user's alarm, after which the kernel may already have run.
            raise
        except (OSError, EOFError, pickle.UnpicklingError):
            delete(folder.glob(f"*{name}*"))
            chosen = uncached
            return chosen(*arguments)

    return call


def helper(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """`register_jitable`, which also says why a first run is slow."""

    @overload(function, jit_options=options, strict=False)
    def implementation(*kinds: Any, **keywords: Any) -> Callable[..., Any]:
        explain_the_wait()
        return function


def entry_point(kernel: Callable[..., Any], examples: tuple[Any, ...]) -> Callable[..., Any]:
    return kernel
