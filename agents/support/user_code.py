"""Other people's code: telling it from ours and a library's, and saying where it failed."""

import functools
import importlib.metadata
import site
import sys
import sysconfig
import traceback
from pathlib import Path

import fantan_env
from fantan_env.errors import MalformedError, PolicyError

_NOT_THEIRS = (
    str(Path(__file__).parents[1]),
    str(Path(fantan_env.__file__).parent),
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)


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
