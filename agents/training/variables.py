"""The variables that a user's function or object can reach, however indirectly.

Those are attributes, closures, default arguments and the globals that the code names. The search
stops at a library's objects, and at anything that says for itself what it keeps.
"""

import contextlib
import functools
import inspect
import types
from argparse import Namespace
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from torch import nn

from ..support.holdings import is_users_class, names_in
from ..support.user_code import is_installed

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
        if not is_users_class(owner):
            return {}
        return _plain(vars(owner), "__call__") | {"__bases__": owner.__bases__}
    if is_users_class(type(owner)) or isinstance(
        owner, BaseCallback | Namespace | types.SimpleNamespace
    ):
        return _of_object(owner)
    if inspect.isfunction(owner) or "__wrapped__" in getattr(owner, "__dict__", ()):
        return {"__wrapped__": vars(owner).get("__wrapped__")}  # by a library's decorator
    return None


def set_variable(owner: Any, name: str, value: Any) -> None:
    if inspect.isfunction(owner) and name in owner.__code__.co_freevars:
        _cells(owner)[name].cell_contents = value
    elif inspect.isfunction(owner) and name in names_in(owner.__code__).globals:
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
    return name in (*code.co_freevars, *names_in(code).globals, *_of_function(owner))


def _of_function(function: types.FunctionType) -> dict[str, Any]:
    found = {name: getattr(function, name) for name in ("__defaults__", "__kwdefaults__")}
    found |= vars(function)
    for name in sorted(names_in(function.__code__).globals):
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


def _plain(variables: Any, *also: str) -> dict[str, Any]:
    return {name: v for name, v in variables.items() if name in also or not name.startswith("__")}
