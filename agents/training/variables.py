"""The variables that a user's function or object can reach, however indirectly.

Those are attributes, closures, default arguments and the globals that the code names. The search
stops at a library's objects, and at anything that says for itself what it keeps.
"""

import contextlib
import dis
import functools
import inspect
import sys
import types
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from torch import nn

from ..user_code import is_installed

# `learn` sets these anew.
_OF_ANY_CALLBACK = ("model", "locals", "globals", "parent", "num_timesteps")
_OF_ANY_MODULE = tuple(vars(nn.Module()))
_PARTS = {
    types.MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
}


def variables_of(owner: Any) -> dict[str, Any] | None:
    """By name. None if it is a library's, whose insides are not ours to read."""
    if type(owner) in _PARTS:
        return {name: getattr(owner, name) for name in _PARTS[type(owner)]}
    if inspect.isfunction(owner) and not is_installed(owner.__code__.co_filename):
        return _of_function(owner)
    if inspect.ismodule(owner):
        file = vars(owner).get("__file__")
        return _plain(vars(owner)) if file and not is_installed(file) else {}
    if inspect.isclass(owner):
        if not _is_users(owner):
            return {}
        return _plain(vars(owner), "__call__") | {"__bases__": owner.__bases__}
    if _is_users(type(owner)) or isinstance(
        owner, BaseCallback | Namespace | types.SimpleNamespace
    ):
        return _of_object(owner)
    if inspect.isfunction(owner) or "__wrapped__" in getattr(owner, "__dict__", ()):
        return {"__wrapped__": vars(owner).get("__wrapped__")}  # by a library's decorator
    return None


def set_variable(owner: Any, name: str, value: Any) -> None:
    if inspect.isfunction(owner) and name in owner.__code__.co_freevars:
        _cells(owner)[name].cell_contents = value
    elif inspect.isfunction(owner) and name in _globals_named(owner.__code__):
        owner.__globals__[name] = value
    elif inspect.isclass(owner):
        setattr(owner, name, value)
    else:
        object.__setattr__(owner, name, value)  # A dataclass may be frozen.


def can_have(owner: Any, name: str) -> bool:
    """An object can be given any attribute, but a function has only the variables that it names."""
    if not inspect.isfunction(owner):
        return True
    code = owner.__code__
    return name in (*code.co_freevars, *_globals_named(code), *_of_function(owner))


def _of_function(function: types.FunctionType) -> dict[str, Any]:
    found = {name: getattr(function, name) for name in ("__defaults__", "__kwdefaults__")}
    found |= vars(function)
    for name in _globals_named(function.__code__):
        if name in function.__globals__:
            found[name] = function.__globals__[name]
    for name, cell in _cells(function).items():
        with contextlib.suppress(ValueError):  # It is not set yet.
            found[name] = cell.cell_contents
    return found


def _of_object(owner: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(owner)
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    found = {**(attributes or {}), **(slots or {}), "__class__": type(owner)}
    for kind, its_own in ((BaseCallback, _OF_ANY_CALLBACK), (nn.Module, _OF_ANY_MODULE)):
        if isinstance(owner, kind):
            found = {name: value for name, value in found.items() if name not in its_own}
    return found


def _cells(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _globals_named(code: types.CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
            yield step.argval
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals_named(inner)


def _plain(variables: Any, *also: str) -> dict[str, Any]:
    return {name: v for name, v in variables.items() if name in also or not name.startswith("__")}


def _is_users(kind: type) -> bool:
    if kind.__module__ == "__main__":  # In a worker, that module's file is ours.
        return True
    if file := getattr(sys.modules.get(kind.__module__), "__file__", None):
        return not is_installed(file)
    return any(map(inspect.isfunction, vars(kind).values()))  # Python's own have none.
