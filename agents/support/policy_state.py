"""What a user's policy holds, and so what each seat's copy of it must hold for itself."""

import collections
import dis
import enum
import functools
import gc
import inspect
import itertools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .importing import is_from_a_file, is_ours
from .pickling import Globals
from .seeding import GLOBAL_GENERATORS, Seeded, generator_kinds, imported_kinds
from .user_code import is_installed

Variable = tuple[Any, str]  # an attribute of a module's globals, a cell, a class or a function

_LOGS, _WAYS_TO_ADD = (list, set, collections.deque), ("append", "add", "extend")
_SCALARS = int, float, str, bytes, bool, type(None)
_UNCHANGING = type, types.ModuleType, Globals, types.FunctionType, types.BuiltinFunctionType


class PolicyState:
    """All that can be reached from some objects, through their attributes and the user's code.

    The classes and methods in `common` are not looked into: all instances share what those hold.

    Attributes:
        variables: Where the user's functions can keep something from one call to the next. A list
            or a set that they only add to is not among them: it is a log, and stays shared.
        shared: By id, what a copy shares with the original. That includes each generator, since a
            copy of one would draw the same numbers in every game.
        generators: Those of random numbers, and agents that have been seeded.
        size: About how many bytes the rest takes.
    """

    def __init__(self, roots: Iterable[Any], common: Iterable[Any] = ()) -> None:
        self.shared: dict[int, Any] = {}
        self.generators: list[Any] = []
        self.size = 0
        self._variables: dict[tuple[int, str], Variable] = {}
        self._logs: dict[tuple[int, str], Variable] = {}
        self._homes: list[Any] = []  # the user's modules and classes
        self._attributes = {"act", "probabilities", "deal_begins", "deal_over"}  # that code names
        self._met: dict[object, Any] = {id(one): one for one in (*common, *GLOBAL_GENERATORS)}
        waiting = list(roots)
        # A policy that was installed as a package has globals too.
        self._own = [getattr(inspect.unwrap(one), "__globals__", None) for one in waiting[:1]]
        while waiting:
            thing = waiting.pop()
            if type(thing) in _SCALARS:
                self.size += sys.getsizeof(thing)
            elif id(thing) not in self._met:
                self._met[id(thing)] = thing
                waiting += self._parts(thing)
            if not waiting:
                waiting += self._named_parts()
        read_elsewhere = {
            at: log for at, log in self._logs.items() if id(getattr(*log)) in self._met
        }
        self.variables = list((self._variables | read_elsewhere).values())
        del self._met

    def _parts(self, thing: Any) -> Iterable[Any]:
        if isinstance(thing, types.FunctionType):
            return self._of_function(thing)
        if isinstance(thing, type | types.ModuleType | Globals):
            self.shared[id(thing)] = thing
            return self._of_home(thing)
        is_our_player = isinstance(thing, Seeded) and is_ours(type(thing))
        draws = isinstance(thing, generator_kinds())
        if draws or (isinstance(thing, Seeded) and thing.salt):
            self.generators.append(thing)
        if draws or (is_our_player and not (thing.learns or thing.keeps_notes)):
            self.shared[id(thing)] = thing
            return ()
        if is_our_player and hasattr(thing, "policy"):
            return [thing.policy]
        is_array = isinstance(thing, (np.ndarray, *imported_kinds("torch", "Tensor")))
        self.size += thing.itemsize * np.prod(thing.shape, dtype=int).item() if is_array else 0
        self.size += object.__sizeof__(thing) if is_array else sys.getsizeof(thing, 0)
        return () if isinstance(thing, types.FrameType) else gc.get_referents(thing)

    def _of_function(self, function: types.FunctionType) -> Iterator[Any]:
        closure = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        cells = {name: cell for name, cell in closure if cell != types.CellType()}
        is_own = any(function.__globals__ is own for own in self._own)
        if is_installed(function.__code__.co_filename) and not is_own:
            inner = (cell.cell_contents for cell in cells.values())  # It may be a decorator's.
            yield from (one for one in inner if isinstance(one, types.FunctionType))
            return
        code, home = function.__code__, Globals(function.__globals__)
        names = names_in(code)
        self._attributes |= names.all
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            if getattr(function, name) or (name == "__dict__" and names.sets_attributes):
                yield self._note(id(function), function, name)
        used: list[tuple[str, int, Any, str]] = []
        used += [(name, id(cell), cell, "cell_contents") for name, cell in cells.items()]
        used += [(name, id(vars(home)), home, name) for name in names.globals]
        for name, place, holder, attribute in used:
            is_written = name in names.written
            is_log = type(getattr(holder, attribute, None)) in _LOGS and name not in names.read
            if is_log and not is_written:
                self._logs[place, attribute] = holder, attribute
            elif is_written or hasattr(holder, attribute):
                yield self._note(place, holder, attribute, is_written)

    def _of_home(self, home: type | types.ModuleType | Globals) -> Iterable[Any]:
        if not isinstance(home, type):
            file = vars(home).get("__file__")
            is_users = not is_installed(file) if file else _is_users_without_a_file(home)
            self._homes += [home] * is_users
            return ()
        if not is_users_class(home) or issubclass(home, enum.Enum):
            return ()
        self._homes.append(home)
        return [*home.__bases__, *(one for one in vars(home).values() if hasattr(one, "__get__"))]

    def _named_parts(self) -> Iterator[Any]:
        for home in self._homes:
            for name in self._attributes & vars(home).keys():
                if (id(home), name) in self._met:
                    continue
                self._met[id(home), name] = None
                if not isinstance(home, type) and name[:2] != "__":
                    yield self._note(id(vars(home)), Globals(vars(home)), name)
                elif name[:2] != "__" and not hasattr(vars(home)[name], "__get__"):
                    yield self._note(id(home), home, name)

    def _note(self, place: int, home: Any, name: str, is_written: bool = False) -> Any:
        value = getattr(home, name, None)
        if is_written or not isinstance(value, _UNCHANGING):
            self._variables[place, name] = home, name
        return value


def is_users_class(kind: type) -> bool:
    """`__main__` is theirs even in a worker, where that module's file is ours."""
    name = str(kind.__module__)
    if name == "__main__" or is_from_a_file(kind):
        return True
    package = name.partition(".")[0]
    files = (getattr(sys.modules.get(one), "__file__", None) for one in (package, name))
    is_library = any(map(is_installed, filter(None, files)))
    return not is_library and package not in sys.stdlib_module_names


def _is_users_without_a_file(module: Any) -> bool:
    """As a notebook is, or a folder with no `__init__.py`, or a module that was sent by value."""
    return getattr(module, "__name__", "").partition(".")[0] not in sys.stdlib_module_names


class _Names(NamedTuple):
    """Those in a function, and in the functions within it."""

    all: set[str]  # any of which may be a module's or a class's attribute
    globals: set[str]
    read: set[str]  # of its globals and cells; adding to one does not read it
    written: set[str]
    sets_attributes: set[str]


@functools.lru_cache(1024)
def names_in(code: types.CodeType) -> _Names:
    steps = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    names = _Names(set(code.co_names), set(), set(), set(), set())
    for step, following in itertools.pairwise(steps):
        verb, _, place = step.opname.partition("_")
        if place in ("GLOBAL", "NAME") and step.argval[:2] != "__":
            names.globals.add(step.argval)
        if place.endswith(("GLOBAL", "NAME", "DEREF")) and verb != "LOAD":
            names.written.add(step.argval)
        elif place.endswith(("GLOBAL", "NAME", "DEREF")) and not _adds(following):
            names.read.add(step.argval)
        elif step.opname == "STORE_ATTR":
            names.sets_attributes.add(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            for own, more in zip(names, names_in(inner), strict=True):
                own |= more
    return names


def _adds(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval in _WAYS_TO_ADD
