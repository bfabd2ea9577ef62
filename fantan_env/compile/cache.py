"""Compiled kernels on disk.

Numba checks a cached function against its own file alone, so it would go on running the old
rules after an edit to a function or constant that it takes from another file. Here a kernel's
cache file is named for the text of its module and of all the project's modules beneath it.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize


class Cache(caching.NullCache):
    """A file for each kernel, with a checksum. One that is damaged or cannot be kept is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__
        self._text = _fingerprint(self._module)  # now, in case the files are edited later

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(OSError):
            digest, _, data = self._path(signature, context.codegen()).read_bytes().partition(b" ")
            if digest == _digest(data).encode():
                return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        _explain_the_wait()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path, data = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        partial = path.with_name(secrets.token_hex())
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(f"{_digest(data)} ".encode() + data)
                os.replace(partial, path)
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, signature: Any, target: Any) -> Path:
        machine = target.magic_tuple(), numba.__version__, sys.version, numba.config.BOUNDSCHECK
        made_from = repr((self._text, self._name, signature, machine))
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("fantan"))
        return root / f"{self._module}-{_digest(made_from.encode())}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


@functools.cache
def _explain_the_wait() -> None:
    print("Compiling Fan Tan for this machine; later runs reuse it.", file=sys.stderr)


@functools.cache
def _fingerprint(name: str) -> str:
    """A digest of a module's text and, in turn, of each project module that it imports from."""
    module = sys.modules[name]
    source = Path(str(module.__file__)).read_bytes()
    beneath = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            origin = importlib.util.resolve_name(relative, module.__package__)
            for alias in node.names if origin.startswith("fantan_") else ():
                submodule = f"{origin}.{alias.name}"
                beneath.append(_fingerprint(submodule if submodule in sys.modules else origin))
    return _digest(source + "".join(beneath).encode())
