"""What a user's policy holds, and so what each seat's copy of it must hold for itself."""

import dis
import enum
import functools
import gc
import inspect
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..agent import Agent, is_trusted
from ..importing import is_from_a_file
from ..pickling import Globals
from ..user_code import is_installed

Variable = tuple[Any, str]  # an attribute of a module's globals, a cell, a class or a function

_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
_SCALARS = int, float, str, bytes, bool, type(None)
_UNCHANGING = type, types.ModuleType, Globals, types.FunctionType, types.BuiltinFunctionType


class Holdings:
    """All that can be reached from some objects, through their attributes and the user's code.

    The classes and methods in `common` are not looked into: all instances share what those hold.

    Attributes:
        variables: Where the user's functions can keep something from one call to the next.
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
        self._homes: list[Any] = []  # the user's modules and classes
        self._attributes = {"act", "probabilities", "deal_begins", "deal_over"}  # that code names
        self._met: dict[object, Any] = {id(one): one for one in common}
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
        self.variables = list(self._variables.values())
        del self._met

    def _parts(self, thing: Any) -> Iterable[Any]:
        if isinstance(thing, types.FunctionType):
            return self._of_function(thing)
        if isinstance(thing, type | types.ModuleType | Globals):
            self.shared[id(thing)] = thing
            return self._of_home(thing)
        is_ours = is_trusted(type(thing))
        draws = isinstance(thing, _generator_kinds())
        if draws or (isinstance(thing, Agent) and thing.salt):
            self.generators.append(thing)
        if draws or (is_ours and not (thing.learns or thing.keeps_notes)):
            self.shared[id(thing)] = thing
            return ()
        if is_ours and hasattr(thing, "policy"):
            return [thing.policy]
        is_array = isinstance(thing, (np.ndarray, *_torch("Tensor")))
        self.size += thing.itemsize * np.prod(thing.shape, dtype=int).item() if is_array else 0
        self.size += object.__sizeof__(thing) if is_array else sys.getsizeof(thing, 0)
        return () if isinstance(thing, types.FrameType) else gc.get_referents(thing)

    def _of_function(self, function: types.FunctionType) -> Iterator[Any]:
        cells = [cell for cell in function.__closure__ or () if cell != types.CellType()]
        is_own = any(function.__globals__ is own for own in self._own)
        if is_installed(function.__code__.co_filename) and not is_own:
            inner = (cell.cell_contents for cell in cells)  # It may be a decorator's.
            yield from (one for one in inner if isinstance(one, types.FunctionType))
            return
        names, written, attributes = _names_in(function.__code__)
        self._attributes |= attributes
        for cell in cells:
            yield self._note(id(cell), cell, "cell_contents")
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            if getattr(function, name) or (name == "__dict__" and "STORE_ATTR" in written):
                yield self._note(id(function), function, name)
        home = Globals(function.__globals__)
        for name in names:
            if name in written or name in function.__globals__:
                yield self._note(id(function.__globals__), home, name, name in written)

    def _of_home(self, home: type | types.ModuleType | Globals) -> Iterable[Any]:
        if not isinstance(home, type):
            file = vars(home).get("__file__")
            is_users = not is_installed(file) if file else _is_users_without_a_file(home)
            self._homes += [home] * is_users
            return ()
        package = str(home.__module__).partition(".")[0]
        file = getattr(sys.modules.get(package), "__file__", None)
        is_library = package in sys.stdlib_module_names or (file and is_installed(file))
        if (is_library and not is_from_a_file(home)) or issubclass(home, enum.Enum):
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


def _is_users_without_a_file(module: Any) -> bool:
    """As a notebook is, or a folder with no `__init__.py`, or a module that was sent by value."""
    return getattr(module, "__name__", "").partition(".")[0] not in sys.stdlib_module_names


def reseed(generator: Any, key: int) -> None:
    """Give it a stream of its own for this key, which still depends on how it was seeded."""
    generator = getattr(generator, "bit_generator", generator)
    if isinstance(generator, Agent):
        generator.seed(generator.salt ^ key)
    elif isinstance(generator, random.Random):
        generator.seed(generator.getrandbits(63) ^ key)
    elif isinstance(generator, np.random.RandomState):
        generator.seed((int(generator.randint(2**31)) ^ key) % 2**32)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(int(generator.random_raw()) ^ key).state
    else:
        generator.manual_seed(generator.initial_seed() ^ key)


def _generator_kinds() -> tuple[type, ...]:
    of_numpy = np.random.Generator, np.random.RandomState, np.random.BitGenerator
    return random.Random, *of_numpy, *_torch("Generator")


def _torch(name: str) -> tuple[type, ...]:
    kind = getattr(sys.modules.get("torch"), name, None)
    return (kind,) if kind else ()


@functools.lru_cache(1024)
def _names_in(code: types.CodeType) -> tuple[set[str], set[str], set[str]]:
    """The globals that it names; those that it writes, with `STORE_ATTR` if it writes an
    attribute; and every name in it, which may be a module's or a class's attribute."""
    steps = list(dis.get_instructions(code))
    names = {one.argval for one in steps if one.opname in _GLOBAL and one.argval[:2] != "__"}
    written = {one.argval for one in steps if one.opname in _GLOBAL[2:]}
    written |= {one.opname for one in steps if one.opname == "STORE_ATTR"}
    inner = [_names_in(one) for one in code.co_consts if isinstance(one, types.CodeType)]
    own = names, written, set(code.co_names)
    first, second, third = (set().union(*sets) for sets in zip(own, *inner, strict=True))
    return first, second, third
