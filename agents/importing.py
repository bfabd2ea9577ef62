"""Finding the object that `module:attribute` or `file.py:attribute` names."""

import functools
import hashlib
import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from fantan_env.errors import FanTanError

from .foreign import described


def imported(reference: str) -> tuple[Any, Path | None]:
    """The object, and the file that defines its module."""
    source, _, attribute = reference.rpartition(":")
    name = source
    if source.lower().endswith(".py"):
        if not Path(source).is_file():
            raise FanTanError(f"there is no file {source}")
        path = Path(source).resolve()
        name = f"{__name__}.{os.fsencode(path).hex()}_{_digest(path.read_bytes())}"
    else:
        _allow_imports_from(Path.cwd())
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise FanTanError(f"cannot import {source}: {described(error)}") from error
    try:
        found = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise FanTanError(f"{source} has no attribute {attribute!r}") from None
    file = getattr(module, "__file__", None)
    return found, Path(file) if file else None


def imported_class(given: Any) -> Any:
    """A user's network or critic, given as itself or as `file.py:Name`."""
    if isinstance(given, str) and ":" not in given:
        raise FanTanError(f"name the class too, as in file.py:Name, not {given!r}")
    return imported(given.strip())[0] if isinstance(given, str) else given


class _Files:
    """Imports a user's file as a submodule of this one, named for its path and its text.

    So each version of a file runs once, and what it defines unpickles in any process.
    """

    def find_spec(self, name: str, target: object = None) -> ModuleSpec:
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spelled, digest = module.__name__.rpartition(".")[2].split("_")
        path = Path(os.fsdecode(bytes.fromhex(spelled)))
        text = path.read_bytes()
        if _digest(text) != digest:
            raise FanTanError(f"{path} has changed since it was loaded")
        module.__file__, module.__package__ = str(path), ""
        _allow_imports_from(path.parent)
        exec(compile(text, path, "exec"), vars(module))


__path__ = [__file__]
sys.path_importer_cache[__file__] = _Files()


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]


def _allow_imports_from(folder: Path) -> None:
    """As under `python file.py`. It stays, since a bot may import a neighbour at any move."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
