"""Finding the object that `module:attribute` or `file.py:attribute` names."""

import functools
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from fantan_env.errors import FanTanError


def imported(reference: str) -> tuple[Any, Path | None]:
    """The object, and the file that defines its module."""
    source, _, attribute = reference.rpartition(":")
    is_file = source.lower().endswith(".py")
    if is_file and not Path(source).is_file():
        raise FanTanError(f"there is no file {source}")
    # As under `python file.py` or `python -m module`, its neighbours can be imported.
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if is_file:
            path = Path(source).resolve()
            module = _run_file(path, path.read_bytes())
        else:
            module = importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise FanTanError(f"cannot import {source}: {type(error).__name__}: {error}") from error
    try:
        found = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise FanTanError(f"{source} has no attribute {attribute!r}") from None
    file = getattr(module, "__file__", None)
    return found, Path(file) if file else None


@functools.cache
def _run_file(path: Path, text: bytes) -> ModuleType:
    """Run each version of a file once."""
    module = ModuleType(f"_policy_{abs(hash((path, text)))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    exec(compile(text, path, "exec"), vars(module))
    return module
