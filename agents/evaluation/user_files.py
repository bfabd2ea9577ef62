"""The user's files that a worker on another host needs: each named file, with its whole folder."""

import contextlib
import functools
import os
import socket
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import psutil

from fantan_env.errors import FanTanError

from ..loading.spec import Kind, Spec
from ..network.checkpoint import BEST
from ..players.programs.program import Program
from ..support.importing import MOVED, Source, is_users_file
from ..support.locks import locked
from ..support.pickling import pickled
from ..support.user_code import is_library

MOST_BYTES, MOST_FILES = 1_000_000_000, 50_000

# A file's bytes and permissions, or None for a folder.
Contents = dict[str, tuple[bytes, int] | None]


class UserFiles:
    """The files needed by `objects` that will be pickled, and by `specs` that a worker will load.

    It holds only paths, which are text to suit any system. The files are its `contents`. Ray's
    `working_dir` would not do: it is one folder, and cannot be added to a job that has begun.
    """

    def __init__(self, objects: Any, specs: Iterable[Spec]) -> None:
        self.packed_by = _process(os.getpid())
        self._working_folder = Path.cwd().as_posix()
        self._import_path = [_real(one) for one in sys.path if not is_library(_real(one))]
        self._sent: set[str] = set()  # files, and folders that go whole
        self._moved: dict[str, str] = {}  # the real path for each that would not lead to its copy
        pickled(objects, self._notice)
        for spec in specs:
            self._add_named(spec)

    def _notice(self, thing: Any) -> None:
        """A pickle holds the user's code, and needs no file, unless that was loaded by name."""
        if isinstance(thing, Program):
            self._sent.add(self._found(str(thing.folder)))
        elif isinstance(thing, Source):
            self._add_source(thing)
        elif isinstance(thing, type | types.FunctionType) and is_users_file(str(thing.__module__)):
            self._add_code(str(sys.modules[thing.__module__].__file__))

    def _add_source(self, source: Source) -> None:
        """Its text is in the pickle, but it may import or open more as it plays."""
        self._add_code(str(source.modules[source.main].file) if source.is_file else source.name)
        places = [one for it in source.modules.values() for one in (it.file, *(it.folders or ()))]
        self._moved |= {one: Path(one).as_posix() for one in (str(source.folder), *places) if one}

    def _add_named(self, spec: Spec) -> None:
        if spec.network:
            self._add_code(spec.network.rpartition(":")[0])
        if spec.kind is Kind.CODE:
            self._add_code(spec.agent.rpartition(":")[0])
        elif spec.kind in (Kind.CHECKPOINT, Kind.ENTRY, Kind.SB3_ARCHIVE):
            is_run = spec.kind is Kind.CHECKPOINT and spec.path.is_dir()
            self._sent.add(self._found(spec.agent) + f"/{BEST}" * is_run)

    def _add_code(self, name: str) -> None:
        """A file or a module, with its folder. That of a package is the package."""
        if name.lower().endswith(".py") and os.path.isfile(name):
            file = self._found(name)
            self._moved[str(Path(file))] = file
            self._sent |= {file, Path(file).parent.as_posix()}  # The file may be a hidden one.
        elif spec := PathFinder.find_spec(name.partition(".")[0], [*map(_real, ["", *sys.path])]):
            for folder in spec.submodule_search_locations or [os.path.dirname(str(spec.origin))]:
                if not is_library(folder):
                    self._sent.add(Path(folder).as_posix())

    def _found(self, spelled: str) -> str:
        real = _real(spelled)
        if os.path.isabs(spelled) or Path(real) != Path.cwd() / spelled:
            self._moved[spelled] = real
        return real

    def contents(self) -> Contents:
        """No file is read until all are known to be within the limits."""
        sizes: dict[str, int] = {}
        total = 0
        for sent in sorted(self._sent):
            for path in _tree(Path(sent)):
                if path.as_posix() not in sizes:
                    size = sizes[path.as_posix()] = path.stat().st_size if path.is_file() else 0
                    total += size
                if total > MOST_BYTES or len(sizes) > MOST_FILES:
                    raise FanTanError(
                        f"{sent} takes your files over the {MOST_BYTES:,} bytes or {MOST_FILES:,} "
                        "files that can be sent to a cluster. A file travels with its whole "
                        "folder, so put the player in a folder of its own, and any large data at "
                        "one absolute path on every host"
                    )
        return {path: _read(Path(path)) for path in sizes}

    def unpack(self, root: Path, fetch: Callable[[], Contents]) -> None:
        """Put a worker among the files for good: the originals on their host, and else copies."""
        if self.packed_by and self.packed_by == _process(self.packed_by[0]):
            sys.path += [str(Path(one)) for one in self._import_path]
            os.chdir(self._working_folder)
        else:
            self._move_to_copies(root, fetch)

    def _move_to_copies(self, root: Path, fetch: Callable[[], Contents]) -> None:
        copy_of = functools.partial(_copy_of, root)
        root.mkdir(0o700, exist_ok=True)
        with locked(root / ".lock"):  # The workers of one host share the copies.
            if not (written := root / ".written").exists():
                for path, file in ({self._working_folder: None} | fetch()).items():
                    _write(copy_of(path), file)
                written.touch()
        MOVED.update({spelled: str(copy_of(real)) for spelled, real in self._moved.items()})
        # Ray adds the asker's folders, where this host may have older files. Those come last.
        stale = {*map(Path, [self._working_folder, *self._import_path])}
        first = [one for one in sys.path if Path(one) not in stale]
        copies = [str(copy_of(one)) for one in self._import_path]
        sys.path[:] = dict.fromkeys([*first, *copies, *sys.path])
        os.chdir(copy_of(self._working_folder))


def _tree(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """A file, or a folder and all in it but hidden files and virtual environments."""
    yield path
    if path.is_dir():
        real = path.resolve()
        above = (*above, real, *real.parents)  # A link to one would never end.
        for inner in path.iterdir():
            is_hidden = inner.name.startswith(".") or inner.name == "__pycache__"
            if is_hidden or not os.access(inner, os.R_OK) or _is_environment(inner):
                continue
            if inner.is_file() or (inner.is_dir() and inner.resolve() not in above):
                yield from _tree(inner, above)


def _is_environment(path: Path) -> bool:
    return any(os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _read(path: Path) -> tuple[bytes, int] | None:
    return (path.read_bytes(), path.stat().st_mode & 0o700) if path.is_file() else None


def _write(path: Path, file: tuple[bytes, int] | None) -> None:
    (path.parent if file else path).mkdir(parents=True, exist_ok=True)
    if file:
        path.write_bytes(file[0])
        path.chmod(file[1] | 0o600)


def _real(path: str | Path) -> str:
    return Path(path).resolve().as_posix()


def _copy_of(root: Path, path: str) -> Path:
    """Copies lie as the originals do, so relative paths among them still hold."""
    first, *rest = path.split("/")
    return root.joinpath(first.removesuffix(":"), *rest)


def _process(pid: int) -> tuple[int, float, str] | None:
    """What tells a process of this host from any of another's."""
    with contextlib.suppress(psutil.Error):
        return pid, psutil.Process(pid).create_time(), socket.gethostname()
    return None
