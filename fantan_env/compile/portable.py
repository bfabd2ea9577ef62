"""Compiling with any version of Numba, through its documented interface alone."""

import functools
import os
import pickle
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import overload

from .cache import delete, digest, explain_the_wait, files, fingerprint, owner, prune


def kernel(function: Any, options: dict[str, Any]) -> Callable[..., Any]:
    """`njit(cache=True)`, which does without the cache if that is cut short or cannot be kept."""
    module = function.__module__
    renamed = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    # Numba names a function's files for it. After a new date or version it would reuse those names,
    # and if interrupted then, it would later load the code for other types of argument.
    text = digest(f"{fingerprint(module)} {os.path.getmtime(function.__code__.co_filename)}")
    settings = digest(repr((function.__qualname__, numba.__version__, numba.config.BOUNDSCHECK)))
    name = renamed.__qualname__ = f"{owner(module)}_{text}_{settings}"
    uncached = numba.njit(**options)(renamed)
    try:
        chosen = numba.njit(cache=True, **options)(renamed)
    except RuntimeError:  # There is no folder that it may write to.
        return uncached
    folder = Path(chosen.stats.cache_path)
    prune(folder, module, text)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except TimeoutError:  # A user's alarm, after which the kernel may already have run.
            raise
        except (OSError, EOFError, pickle.UnpicklingError):
            delete(files(folder, f"*{name}*"))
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
