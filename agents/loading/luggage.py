"""What travels to a worker: a job's objects as a pickle, and the user's files that they need."""

import ast
import contextlib
import dataclasses
import dis
import functools
import importlib.util
import itertools
import os
import socket
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import psutil

from fantan_env.errors import FanTanError

from ..files import sha256
from ..importing import MOVED, is_users_file
from ..network.checkpoint import BEST, SUFFIX
from ..pickling import pickled
from ..population import Population
from ..user_code import is_installed
from .entries import is_entry_folder
from .names import built_in, parts_of, split_agents
from .program import Program

MOST_BYTES = 1_000_000_000
_LONGEST_NAME, _MOST_NAMES = 1000, 1000  # A longer text or list is data.


class _File(NamedTuple):
    data: bytes | None  # None if it is too large to send
    sha256: str
    mode: int


def _process(pid: int) -> tuple[int, float, str] | None:
    """What tells a process of this host from any of another's."""
    with contextlib.suppress(psutil.Error):
        return pid, psutil.Process(pid).create_time(), socket.gethostname()
    return None


@dataclasses.dataclass(frozen=True)
class Luggage:
    """Files by their absolute paths where they were packed. Paths are text, to suit any system."""

    files: dict[str, _File]
    folder: str  # the working one
    imported_first: list[str]  # the folders that come before Python's library on `sys.path`
    imported_last: list[str]
    moved: dict[str, str]  # the file or folder for each name that would not lead to its copy
    packed_by: tuple[int, float, str] | None

    @classmethod
    def of(cls, objects: Any, agents: Iterable[Any], with_files: bool = True) -> "Luggage":
        """For some `objects` that will be pickled, and `agents` that a worker loads for itself."""
        packer = _Packer()
        pickled(objects, packer.notice)
        for name in _names_in(agents):
            packer.add_named(name, Path())
        files, room = {}, MOST_BYTES
        for path in sorted(packer.files if with_files else (), key=os.path.getsize):
            status = path.stat()
            room -= status.st_size
            data = path.read_bytes() if room >= 0 else None
            files[path.as_posix()] = _File(data, sha256(path), status.st_mode & 0o700)
        known = [_absolute(Path(one)) for one in sys.path]
        library = Path(sysconfig.get_path("stdlib"))
        early = {*itertools.takewhile(lambda one: one != library, known)}
        needed = [*packer.roots, Path.cwd()]
        roots = [one for one in dict.fromkeys([*known, *needed]) if one in needed]
        first = [one.as_posix() for one in roots if one in early]
        last = [one.as_posix() for one in roots if one not in early]
        return cls(files, Path.cwd().as_posix(), first, last, packer.moved, _process(os.getpid()))

    @contextlib.contextmanager
    def unpacked(self, root: Path) -> Iterator[None]:
        """Work among the files: where they are if this host has the same, or else under `root`."""
        place: Callable[[str], Path] = Path
        if not self._is_here():
            place = functools.partial(_copy_of, root)
            self._write(root)
        moved = dict(MOVED)
        for name, path in self.moved.items():
            MOVED.pop(name, None)  # Earlier luggage may have had an older copy.
            if place is not Path:
                MOVED[name] = str(place(path))
        try:
            with self._importing_from(place, root), contextlib.chdir(place(self.folder)):
                yield
        finally:
            MOVED.clear()
            MOVED.update(moved)

    @contextlib.contextmanager
    def _importing_from(self, place: Callable[[str], Path], root: Path) -> Iterator[None]:
        """In the packer's order, so that a bot's `torch.py` hides no library here either."""
        before = list(sys.path)
        first = [str(place(one)) for one in self.imported_first]
        last = [str(place(one)) for one in self.imported_last]
        # This host may have older files at the packer's paths, so those come after the copies.
        originals = {*map(Path, self.imported_first + self.imported_last)}
        others = [one for one in before if Path(one) not in originals]
        sys.path[:] = during = list(dict.fromkeys([*first, *others, *last, *before]))
        try:
            yield
        finally:
            added = [one for one in sys.path if one not in during]
            sys.path[:] = before + [one for one in added if not Path(one).is_relative_to(root)]

    def _is_here(self) -> bool:
        """The packer's own host keeps to the originals, even if a bot has since written to one."""
        if self.packed_by and self.packed_by == _process(self.packed_by[0]):
            return True
        try:
            return os.path.isdir(self.folder) and all(
                sha256(Path(path)) == file.sha256 for path, file in self.files.items()
            )
        except OSError:
            return False

    def _write(self, root: Path) -> None:
        """The workers of one host share the copies."""
        root.mkdir(0o700, exist_ok=True)
        with filelock.FileLock(root / ".lock"):
            _copy_of(root, self.folder).mkdir(parents=True, exist_ok=True)
            for path, file in self.files.items():
                if file.data is None:
                    raise FanTanError(
                        f"{path} takes your files over the {MOST_BYTES:,} bytes that can be sent "
                        "to a worker; put them at the same paths on every host"
                    )
                copy = _copy_of(root, path)
                if not copy.is_file() or copy.read_bytes() != file.data:
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(file.data)
                    copy.chmod(file.mode | 0o600)


def _copy_of(root: Path, path: str) -> Path:
    """Copies lie as the originals do, so relative paths among them still hold."""
    first, *rest = path.split("/")
    return root.joinpath(first.removesuffix(":"), *rest)


def _names_in(agents: Iterable[Any]) -> Iterator[str]:
    for one in agents:
        if isinstance(one, str | os.PathLike):
            yield from dict.fromkeys([os.fspath(one), *split_agents(os.fspath(one))])
        elif isinstance(one, Population | list | tuple):
            yield from _names_in(one.members if isinstance(one, Population) else one)


class _Packer:
    """Finds the user's files that some code imports or spells out, however indirectly.

    It takes no whole working folder, which may hold anything.
    """

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self.roots: list[Path] = []  # from which modules are imported
        self.moved: dict[str, str] = {}
        self._seen: set[object] = set()

    def notice(self, thing: Any) -> None:
        """Take what a part of a pickle needs."""
        if type(thing) is Program:
            self.add_named(str(thing.folder), Path())
        elif isinstance(thing, types.ModuleType):
            self._add_loaded(thing.__name__)
        elif isinstance(thing, type | types.FunctionType):
            self._add_loaded(str(thing.__module__))
            if isinstance(thing, types.FunctionType) and thing.__module__ == "__main__":
                self._add_code(thing.__code__, thing.__defaults__, thing.__kwdefaults__)
        elif isinstance(thing, types.CodeType) and not is_installed(thing.co_filename):
            self._add_code(thing)

    def add_named(self, text: str, folder: Path) -> None:
        """Take what an agent's name stands for, if it is one, as seen from a folder."""
        try:
            base, network, _ = parts_of(text)
        except FanTanError:
            return
        if built_in(base) or not base:
            return
        if network:
            self.add_named(network, folder)
        source, path = base.rpartition(":")[0], folder / base
        if is_entry_folder(path):
            self._add_tree(path)
        elif os.path.isfile(path / BEST):
            self._add_file(path / BEST)
        elif os.path.isfile(path) and (path.suffix in (SUFFIX, ".zip") or _is_plain_data(base)):
            self._add_file(path)
        elif source.lower().endswith(".py") and os.path.isfile(folder / source):
            base, path = source, folder / source
            self._add_file(path)
            self._add_script(path.resolve())
            if not folder.parts:  # Through a link, its neighbours are elsewhere.
                self.moved[source] = path.resolve().as_posix()
            return
        else:
            if all(map(str.isidentifier, base.replace(":", ".").split("."))) and source:
                self._add_module(source.partition(".")[0], Path.cwd())
            return
        if os.path.isabs(base):
            self.moved[base] = _absolute(path).as_posix()

    def _add_loaded(self, name: str) -> None:
        if is_users_file(name):
            self._add_script(Path(str(sys.modules[name].__file__)))
        elif name != "__main__":  # whose functions are pickled whole
            self._add_module(name.partition(".")[0], None)

    def _add_script(self, file: Path) -> None:
        self.moved[str(file)] = file.as_posix()
        self.roots.append(file.parent)
        self._add_file(file)

    def _add_module(self, name: str, beside: Path | None) -> None:
        if self._is_new((name, beside)):
            for place in modules_named(name, beside):
                self.roots.append(place.parent)
                if place.is_dir():  # Any folder can be imported, even one of logs or of data.
                    self._add_tree(place, only_code=True)
                else:
                    self._add_file(place)

    def _add_tree(
        self, folder: Path, only_code: bool = False, above: tuple[Path, ...] = ()
    ) -> None:
        only_code = only_code and not os.path.isfile(folder / "__init__.py")
        endings = tuple(all_suffixes()) if only_code else ""
        is_wanted = os.access(folder, os.R_OK) and not os.path.isfile(folder / "pyvenv.cfg")
        if is_wanted and self._is_new((_absolute(folder), only_code)):
            real = folder.resolve()
            above = (*above, real, *real.parents)  # A link back to one of these would never end.
            for path in folder.iterdir():
                if _is_hidden(path.name) or path.name == "__pycache__":
                    continue
                if os.path.isfile(path) and path.name.endswith(endings):
                    self._add_file(path)
                elif os.path.isdir(path) and path.resolve() not in above:
                    self._add_tree(path, only_code, above)

    def _add_file(self, path: Path) -> None:
        path = _absolute(path)
        if path in self.files or not os.access(path, os.R_OK):
            return
        self.files.add(path)
        if path.suffix.lower() == ".py":
            with contextlib.suppress(SyntaxError, ValueError):  # If it is ever run, that says so.
                tree = ast.parse(path.read_bytes())
                constants = [one.value for one in ast.walk(tree) if isinstance(one, ast.Constant)]
                self._add_needs(path.parent, [name for name, _ in imports_in(tree)], constants)

    def _add_code(self, code: types.CodeType, *defaults: Any) -> None:
        """A function of a script or a notebook, which travels without its file."""
        steps = list(dis.get_instructions(code))
        imports = [one.argval.partition(".")[0] for one in steps if one.opname == "IMPORT_NAME"]
        named = map(vars(sys.modules["__main__"]).get, code.co_names)
        folder = _absolute(Path(code.co_filename)).parent
        self._add_needs(folder, imports, [*code.co_consts, *defaults, *named])
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                self._add_code(inner)

    def _add_needs(self, beside: Path, imports: list[str], constants: list[Any]) -> None:
        for name in filter(None, imports):
            self._add_module(name, beside)
        texts = sorted(filter(_may_be_a_name, {*_texts_in(constants)}))
        # A path may be spelled in parts, as in `Path(__file__).parent / "models" / "best.npy"`.
        parts = [one for one in texts if _is_plain_data(one) and ".." not in one]
        folders, searched = [beside, Path()], set()
        while folders:
            folder = folders.pop()
            for text in texts:
                if not Path.cwd().is_relative_to(_absolute(folder / text)):
                    self.add_named(text, folder)
            searched.add(folder.resolve())
            inner = (folder / one for one in parts if os.path.isdir(folder / one))
            folders += [one for one in inner if one.resolve() not in searched]

    def _is_new(self, thing: object) -> bool:
        is_new = thing not in self._seen
        self._seen.add(thing)
        return is_new


def _texts_in(values: Iterable[Any], depth: int = 2) -> Iterator[str]:
    for one in values:
        if isinstance(one, str | Path):
            yield os.fspath(one)
        elif depth and type(one) in (tuple, list, dict) and len(one) <= _MOST_NAMES:
            yield from _texts_in(one.values() if type(one) is dict else one, depth - 1)


def _may_be_a_name(text: str) -> bool:
    """The dot in `split(".")` does not ask for the whole folder of a `bot.py`."""
    return bool(text.strip("./\\ ")) and len(text) < _LONGEST_NAME and text.isprintable()


def _is_plain_data(name: str) -> bool:
    """Code would not find the copy of an absolute path, and a hidden folder may hold secrets."""
    return not os.path.isabs(name) and not any(map(_is_hidden, Path(name).parts))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".."


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def modules_named(name: str, beside: Path | None) -> set[Path]:
    """The user's own files and packages that a top-level name may mean, to code in a folder."""
    usual = _spec_of(name)
    own = PathFinder.find_spec(name, [str(beside)]) if beside else None
    # A folder with no `__init__.py` gives way to any other module of its name.
    specs = [usual, own] if own and (own.origin or not usual) else [usual]
    places = (place for spec in specs if (place := _place(spec, resolve=False)))
    return {
        place
        for place in places
        if place.exists() and not is_installed(place) and not any(place.parent.glob("*.dist-info"))
    }


def imports_in(node: ast.AST, when_called: bool = False) -> Iterator[tuple[str, bool]]:
    """The top-level name of each absolute import, and whether it is inside a function."""
    match node:
        case ast.Import(names=aliases):
            yield from ((alias.name.partition(".")[0], when_called) for alias in aliases)
        case (
            ast.ImportFrom(module=str(name), level=0)
            | ast.Call(
                func=ast.Attribute(attr="import_module") | ast.Name("import_module" | "__import__"),
                args=[ast.Constant(str(name))],
            )
        ):
            yield name.partition(".")[0], when_called
    when_called |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    for child in ast.iter_child_nodes(node):
        yield from imports_in(child, when_called)


def _spec_of(name: str) -> ModuleSpec | None:
    with contextlib.suppress(ValueError):  # as for `__main__`, which may have no spec
        return importlib.util.find_spec(name)
    return None


def _place(spec: ModuleSpec | None, resolve: bool = True) -> Path | None:
    """A module's file, or a package's folder. One that is built into Python has neither."""
    if spec and spec.submodule_search_locations:
        place = next(iter(spec.submodule_search_locations))
    elif spec and spec.origin and spec.has_location:
        place = spec.origin
    else:
        return None
    return Path(os.path.realpath(place) if resolve else os.path.abspath(place))
