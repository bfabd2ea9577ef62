"""Running the file or module that `file.py:attribute` or `module:attribute` names.

A user's code is never left in `sys.modules`, where it would go stale and be shared. Each run of it
has a namespace of its own, which holds every module of the user's that it imports.
"""

import builtins
import functools
import hashlib
import importlib
import os
import re
import secrets
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from fantan_env.errors import FanTanError

from .files import sha256
from .user_code import described, is_library

# In a worker on another host: where its copy is, for each path as the asking host spells it.
MOVED: dict[str, str] = {}

_IMPORTING = threading.RLock()
_PUBLISHED: dict[str, "Namespace"] = {}  # by the name of its first module
_LATEST: dict[tuple[Path, str], "Namespace"] = {}  # for `imported`, by folder and name


class _Module(NamedTuple):
    file: str | None  # None for a folder with no `__init__.py`
    text: bytes
    folders: list[str] | None  # of a package


class Source:
    """A user's file or module, and those of theirs that it imports. Each is read only once."""

    def __init__(self, name: str) -> None:
        self.name, self.folder, self.main = name, Path.cwd(), name
        self.modules: dict[str, _Module] = {}
        self.sha256: str | None = None  # of all that its first run read; "" if that is one file
        self.libraries: set[str] = set()  # top-level names that are known not to be the user's
        self.is_file = name.lower().endswith(".py")
        if self.is_file:
            if not os.path.isfile(name):
                raise FanTanError(f"there is no file {name}")
            path = Path(name).resolve()
            text, self.folder = path.read_bytes(), path.parent
            self.main = f"{__name__}.{os.fsencode(path).hex()}_{_digest(text)}"
            self.main += f"_{secrets.token_hex(4)}"
            self.modules[self.main] = _Module(str(path), text, None)
        PathFinder.invalidate_caches()
        self.shadowed = self._already_imported()

    def _already_imported(self) -> list[str]:
        """The user's modules in this process, whose names may lead elsewhere or to newer text."""
        loaded = dict(sys.modules)
        tops = {
            name
            for name, module in loaded.items()
            if "." not in name and name != "__main__" and name not in sys.stdlib_module_names
            if (spec := getattr(module, "__dict__", {}).get("__spec__")) and _is_users(spec)
            if self.spec_of(name, None, [])
        }
        return [name for name in loaded if name.partition(".")[0] in tops]

    def spec_of(self, name: str, package: Any, added: list[str]) -> ModuleSpec | None:
        """Where a module of the user's is. An installed one comes first, and then a neighbour."""
        if package is not None:
            is_own = name.rpartition(".")[0] in self.modules
            return PathFinder.find_spec(name, package) if is_own else None
        usual = PathFinder.find_spec(name)
        if name in sys.builtin_module_names or (usual and not _is_users(usual, self.folder)):
            return None
        return PathFinder.find_spec(name, [str(self.folder), *added, *sys.path])

    def sha256_of_main(self) -> str | None:
        if own := self.modules.get(self.main):
            return hashlib.sha256(own.text).hexdigest()
        file = getattr(sys.modules.get(self.main), "__file__", None)
        return sha256(Path(file)) if file else None

    def has_changed(self) -> bool:
        try:
            files = (one for one in self.modules.values() if one.file)
            return any(Path(str(one.file)).read_bytes() != one.text for one in files)
        except OSError:
            return True

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, folder=Path(located(state["folder"])))
        self.shadowed = self._already_imported()


class Namespace:
    """One run of a source, whose first module is `main`.

    Its modules are in `sys.modules` only within a `with` block. Their own import statements
    enter one, so they find their neighbours at any time.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.modules: dict[str, ModuleType] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._added: list[str] = []  # to `sys.path`, by the user's code
        self._depth = 0
        try:
            with self:
                self.main = self._run()
        except (Exception, SystemExit) as error:
            raise FanTanError(f"cannot import {source.name}: {described(error)}") from error
        if source.sha256 is None:
            texts = [one.text for one in source.modules.values()]
            source.sha256 = hashlib.sha256(b"".join(texts)).hexdigest() if texts[1:] else ""

    def _run(self) -> ModuleType:
        if not self.source.is_file:
            return importlib.import_module(self.source.main)
        module = sys.modules[self.source.main] = ModuleType(self.source.main)
        module.__package__ = ""
        self.exec_module(module)
        return module

    def get(self, attribute: str) -> Any:
        try:
            return functools.reduce(getattr, attribute.split("."), self.main)
        except AttributeError:
            raise FanTanError(f"{self.source.name} has no attribute {attribute!r}") from None

    def entry(self) -> Any:
        """The player in a contest's entry."""
        names = vars(self.main)
        if isinstance(names.get("Bot"), type):
            return names["Bot"]
        if callable(names.get("act")):
            return names["act"]
        raise FanTanError(
            f"{self.source.name} needs a function act(observation), or a class Bot that has one"
        )

    def publish(self) -> None:
        """Keep a file's module for good, so that what it defines can be pickled by name."""
        if self.source.is_file:
            sys.modules[self.source.main], _PUBLISHED[self.source.main] = self.main, self

    def close(self) -> None:
        """Free what its modules hold. Their functions refer back to them, so nothing else would."""
        for module in self.modules.values():
            vars(module).clear()
        self._builtins.clear()

    def __enter__(self) -> None:
        _IMPORTING.acquire()
        self._depth += 1
        if self._depth == 1:
            self._displaced = _taken_out([*self.source.shadowed, *self.source.modules])
            self._path = list(sys.path)
            sys.modules.update(self.modules)
            sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            sys.meta_path.remove(self)
            self.modules = _taken_out(list(self.source.modules))
            sys.modules.update(self._displaced)
            if sys.path != self._path:  # A library that was imported meanwhile keeps its folders.
                added = [one for one in sys.path if one not in self._path]
                self._added += [one for one in added if not is_library(one)]
                sys.path[:] = self._path + [one for one in added if is_library(one)]
        _IMPORTING.release()

    def _import(self, name: str, *where: Any, **keywords: Any) -> ModuleType:
        source, top = self.source, name.partition(".")[0]
        is_absolute = not (where[3] if len(where) > 3 else keywords.get("level"))
        if is_absolute and top in source.libraries:
            return builtins.__import__(name, *where, **keywords)
        with self:
            module = builtins.__import__(name, *where, **keywords)
        if is_absolute and top not in source.modules:
            source.libraries.add(top)
        return module

    # It is a finder and a loader too.

    def find_spec(self, name: str, package: Any, target: object = None) -> ModuleSpec | None:
        if name not in self.source.modules:
            spec = self.source.spec_of(name, package, self._added)
            file = spec.origin if spec else None
            # An extension can be run only once.
            if not spec or (file and not file.endswith(".py")):
                return spec
            folders = spec.submodule_search_locations
            text = Path(file).read_bytes() if file else b""
            self.source.modules[name] = _Module(file, text, None if folders is None else [*folders])
        file, _, folders = self.source.modules[name]
        spec = ModuleSpec(name, self, origin=file)  # type: ignore[arg-type]
        spec.submodule_search_locations = folders and [*map(located, folders)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file, text, _ = self.source.modules[module.__name__]
        if file:
            vars(module).update(__file__=located(file), __builtins__=self._builtins)
            exec(_compiled(text, file), vars(module))


def imported(reference: str) -> Any:
    """A network, a hook or the like. Those of one file share a run of it."""
    name, _, attribute = reference.rpartition(":")
    known = _LATEST.get(key := (Path.cwd(), name := located(name)))
    if not known or known.source.has_changed():
        known = _LATEST[key] = Namespace(Source(name))
        known.publish()
    return known.get(attribute)


def files_imported() -> list[Path]:
    """The user's files that `imported` has run, with their neighbours."""
    modules = (one for known in _LATEST.values() for one in known.source.modules.values())
    return [Path(one.file) for one in modules if one.file]


def is_reference(text: str) -> bool:
    """Whether it ends with `:attribute`. The colon of a Windows drive comes before a slash."""
    return bool(re.search(r":[^/\\]*$", text))


def imported_class(given: Any) -> Any:
    """A user's network or critic, given as itself or as `file.py:Name`."""
    if isinstance(given, str) and not is_reference(given):
        raise FanTanError(f"name the class too, as in file.py:Name, not {given!r}")
    return imported(given.strip()) if isinstance(given, str) else given


def located(path: str | Path) -> str:
    """Where this host has a file or a folder."""
    return MOVED.get(os.fspath(path), os.fspath(path))


def is_from_a_file(code: type | Callable[..., Any]) -> bool:
    """Whether a class or a function is from a file that was named as `file.py:name`."""
    return str(code.__module__).startswith(f"{__name__}.")


def is_ours(code: type | Callable[..., Any]) -> bool:
    """Whether a class or a function is this package's own."""
    return str(code.__module__).startswith("fantan_agents.") and not is_from_a_file(code)


def is_users_file(module: str) -> bool:
    """Whether a module is a file's, and can be imported by its name in another process."""
    return module in _PUBLISHED and not _PUBLISHED[module].source.has_changed()


class _Files:
    """Imports a published module in another process. Its name holds its path and its digest."""

    def find_spec(self, name: str, target: object = None) -> ModuleSpec:
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spelled, digest, _ = module.__name__.rpartition(".")[2].split("_")
        source = Source(located(os.fsdecode(bytes.fromhex(spelled))))
        first = source.modules.pop(source.main)
        if _digest(first.text) != digest:
            raise FanTanError(f"{first.file} has changed since it was loaded")
        source.main, source.modules[module.__name__] = module.__name__, first
        Namespace(source).publish()


__path__ = [__file__]
sys.path_importer_cache[__file__] = _Files()


def _is_users(spec: ModuleSpec, beside: Path | None = None) -> bool:
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    return any(
        (beside and Path(str(place)).is_relative_to(beside) and not is_library(str(place)))
        or not is_library(str(place), spec.name)
        for place in places
    )


def _taken_out(names: list[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}


@functools.lru_cache(256)
def _compiled(text: bytes, file: str) -> CodeType:
    return compile(text, file, "exec", dont_inherit=True)


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]
