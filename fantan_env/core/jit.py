"""The one way that this project calls Numba.

Numba checks a cached function against its own file alone, so it would go on running the old
rules after an edit to a function or constant that it takes from another file. Here each module's
cache folder is named for the text of that module and of all the project's modules beneath it.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}

if numba.config.DISABLE_JIT:
    # The random numbers wrap round on purpose.
    warnings.filterwarnings("ignore", "overflow", RuntimeWarning, r"fantan_env\.core\.chance")


def compiled(function: Function) -> Function:
    """Compile a function that allocates nothing: its caller gives it any arrays to fill.

    That saves an atomic reference count on every array view. The GIL is released.
    """
    return _jit(function, forceinline=True)


def compiled_apart(function: Function) -> Function:
    """Like `compiled`, for a function too large to be copied into each of its callers."""
    return _jit(function, forceinline=False)


def _jit(function: Function, forceinline: bool) -> Function:
    folder = _cache_folder(function.__module__)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        cache = os.access(folder, os.W_OK)
        dispatcher = numba.njit(cache=cache, forceinline=forceinline, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual
    if not numba.config.DISABLE_JIT:
        _compile_once_for_all_integers(dispatcher)
    return dispatcher


def _compile_once_for_all_integers(dispatcher: Any) -> None:
    """Numba would compile a function anew for each constant, and each size of integer, passed."""
    resolve = dispatcher.get_call_template

    def widened(kind: Any) -> Any:
        return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)

    dispatcher.get_call_template = lambda kinds, named: resolve(tuple(map(widened, kinds)), named)


@functools.cache
def _cache_folder(module: str) -> Path:
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("fantan"))
    folder = root / f"{module}-{_fingerprint(module)}"
    with contextlib.suppress(OSError):  # With nowhere to write, each process compiles afresh.
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def _fingerprint(name: str) -> str:
    """A digest of a module's text and, in turn, of each project module that it imports from."""
    module = sys.modules[name]
    source = Path(str(module.__file__)).read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            origin = importlib.util.resolve_name(relative, module.__package__)
            for alias in node.names if origin.startswith("fantan_") else ():
                submodule = f"{origin}.{alias.name}"
                digest.update(
                    _fingerprint(submodule if submodule in sys.modules else origin).encode()
                )
    return digest.hexdigest()[:16]


class _CompileNotice(event.Listener):
    """Explains the wait, once, when the cache is cold."""

    shown = False

    def on_start(self, started: Any) -> None:
        if not self.shown and started.data["dispatcher"].__module__.startswith("fantan_"):
            self.shown = True
            print("Compiling Fan Tan for this machine; later runs reuse it.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
