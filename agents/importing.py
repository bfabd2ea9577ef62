"""Finding the object that `module:attribute` or `file.py:attribute` names."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from fantan_env.errors import FanTanError

from .user_code import described, is_installed

# The folders of users' files that are on `sys.path` only for those files' sake.
_FOLDERS: set[Path] = set()
# For a folder, its modules whose names another folder's modules had taken first.
_SET_ASIDE: dict[Path, dict[str, ModuleType]] = {}
# In a worker on another host: where its copy is, for each path as the asking host spells it.
MOVED: dict[str, str] = {}


class _ClashError(FanTanError):
    """A file would be given another folder's module in place of its own."""


def imported(reference: str) -> tuple[Any, Path | None]:
    """The object, and the file that defines its module."""
    source, _, attribute = located(reference).rpartition(":")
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
        cause = error if isinstance(error, _ClashError) else described(error)
        raise FanTanError(f"cannot import {source}: {cause}") from error
    try:
        found = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise FanTanError(f"{source} has no attribute {attribute!r}") from None
    file = getattr(module, "__file__", None)
    return found, Path(file) if file else None


def is_reference(text: str) -> bool:
    """Whether it ends with `:attribute`. The colon of a Windows drive comes before a slash."""
    return bool(re.search(r":[^/\\]*$", text))


def imported_class(given: Any) -> Any:
    """A user's network or critic, given as itself or as `file.py:Name`."""
    if isinstance(given, str) and not is_reference(given):
        raise FanTanError(f"name the class too, as in file.py:Name, not {given!r}")
    return imported(given.strip())[0] if isinstance(given, str) else given


def located(name: Any) -> Any:
    """An agent's or a file's name, with each path in it changed to where this host has it."""
    if not MOVED or not isinstance(name, str | os.PathLike):
        return name
    paths = "|".join(map(re.escape, sorted(MOVED, key=len, reverse=True)))
    pattern = rf"(?:^|(?<=\+))(?:{paths})(?=$|[:+@])"
    return re.sub(pattern, lambda path: MOVED[path[0]], os.fspath(name).strip())


def is_users_file(module: str) -> bool:
    """Whether a module is one that `imported` made from a file."""
    return module.startswith(f"{__name__}.") and module in sys.modules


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
        path = Path(located(os.fsdecode(bytes.fromhex(spelled))))
        text = path.read_bytes()
        if _digest(text) != digest:
            raise FanTanError(f"{path} has changed since it was loaded")
        module.__file__, module.__package__ = str(path), ""
        code = compile(text, path, "exec")
        with _own_neighbours(path):
            exec(code, vars(module))


__path__ = [__file__]
sys.path_importer_cache[__file__] = _Files()


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]


def _allow_imports_from(folder: Path) -> None:
    """As under `python file.py`. It stays, since a bot may import a neighbour at any move."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@contextlib.contextmanager
def _own_neighbours(file: Path) -> Iterator[None]:
    """Have a file's imports find the modules beside it, even if others have the same names.

    Python keeps one module for each name. So those of the other folder are taken out while this
    file is imported, and are then put back.
    """
    folder = file.parent
    if str(folder) not in sys.path:
        _FOLDERS.add(folder)
    _allow_imports_from(folder)
    if not (taken := _names_taken(file)):
        yield
        return

    def take_out() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in taken]
        return {name: sys.modules.pop(name) for name in names}

    theirs, own = take_out(), _SET_ASIDE.setdefault(folder, {})
    sys.modules.update((name, own[name]) for name in own if name.partition(".")[0] in taken)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        own.update(take_out())
        sys.modules.update(theirs)


def _names_taken(file: Path) -> set[str]:
    """The neighbours that a file imports, however indirectly, whose names lead somewhere else."""
    taken, to_read, seen = set(), [file], {file}
    while to_read:
        reader, tree = to_read.pop(), ast.AST()
        with contextlib.suppress(SyntaxError, ValueError):  # If it is ever run, that says so.
            tree = ast.parse(reader.read_bytes())
        for name, when_called in imports_in(tree):
            own = _place(PathFinder.find_spec(name, [str(file.parent)]))
            found = _place(_spec_of(name))
            if found and found != own and not is_installed(found):
                if own and when_called:
                    raise _ClashError(
                        f"{reader} imports {name} inside a function, where that name means "
                        f"{found}; import it at the top of the file, or rename one of the two"
                    )
                if own:
                    taken.add(name)
                elif file.parent not in found.parents and _is_anothers(found, file):
                    raise _ClashError(
                        f"{name} is not beside it, and {found} is another player's; put it "
                        "beside the file, or rename one of the two"
                    )
            if own and (own == found or name in taken):
                files = {*own.rglob("*.py")} if own.is_dir() else {own}
                to_read += [one for one in files - seen if one.suffix == ".py"]
                seen |= files
    return taken


def _is_anothers(module: Path, file: Path) -> bool:
    """Whether a module lies in another file's folder, which does not hold this file too."""
    return any(one in module.parents and one not in file.parents for one in _FOLDERS)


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
