"""Telling compiled kernels on disk from those of older text, and deleting those.

Numba checks a cached function against its own file alone, so it would go on running the old
rules after an edit to a function or constant that it takes from another file. Here a kernel's
cache file is named for the text of its module and of all the project's modules beneath it.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path


def digest(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:16]


@functools.cache
def fingerprint(name: str) -> str:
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
                beneath.append(fingerprint(submodule if submodule in sys.modules else origin))
    return digest(source + "".join(beneath).encode())


def owner(name: str) -> str:
    """A digest of where a module is. Several copies of the project may share one cache."""
    return digest(str(sys.modules[name].__file__))


def files(folder: Path, pattern: str) -> list[Path]:
    """A folder that cannot be read has none."""
    with contextlib.suppress(OSError):
        return list(folder.glob(pattern))
    return []


def prune(folder: Path, name: str, text: str) -> None:
    """Delete the files that this copy of a module made from any text but this one."""
    delete(path for path in files(folder, f"*{owner(name)}*") if text not in path.name)


def delete(paths: Iterable[Path]) -> None:
    """Delete what can be. Another process may be reading these files, or deleting them too."""
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()


@functools.cache
def explain_the_wait() -> None:
    print("Compiling Fan Tan for this machine; later runs reuse it.", file=sys.stderr)
