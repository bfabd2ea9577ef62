"""The variables that a user's hook can reach, as JSON and raw bytes, and putting them back.

Those are attributes, closures, default arguments and the globals that its code names. The search
stops at a library's objects, and at anything that says for itself what it keeps.

Nothing is unpickled and no class is looked up by name. So only data and copies of the run's
networks can be made anew. Any other object must be there already, and is filled in.
"""

import collections
import contextlib
import copy
import enum
import functools
import hashlib
import inspect
import json
import pickle
import random
import sys
import types
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor, nn

from fantan_env.arrays import Array

from ..support.policy_state import is_users_class, names_in
from ..support.user_code import is_installed

UNREADABLE = "unreadable"
_SCALARS = (type(None), bool, int, float, str)
_PLAIN = (list, tuple, set, frozenset, dict, collections.OrderedDict, collections.Counter)
_CONTAINERS = (list, tuple, set, frozenset, dict, collections.deque)
_GENERATORS: dict[type, tuple[Callable[..., Any], Callable[..., Any]]] = {
    np.random.Generator: (
        lambda one: one.bit_generator.state,
        lambda one, state: setattr(one.bit_generator, "state", state),
    ),
    np.random.RandomState: (np.random.RandomState.get_state, np.random.RandomState.set_state),
    random.Random: (random.Random.getstate, random.Random.setstate),
    torch.Generator: (torch.Generator.get_state, torch.Generator.set_state),
}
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


class Snapshot:
    """Every variable that a hook can reach, by its path from the hook, which is at `""`.

    Attributes:
        texts: Each value as JSON: itself, or a list that begins with its kind.
        arrays: The bytes of each array and tensor, by the digest that stands for it there.
        owners: What has variables of its own, by its path.
    """

    def __init__(self, hook: Any, networks: Sequence[nn.Module], looks_inside: bool) -> None:
        """With `looks_inside`, a change in a library's object shows, though it cannot be saved."""
        self._networks, self._looks_inside = networks, looks_inside
        self.texts: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.arrays: dict[str, Array] = {}
        self.owners: dict[str, Any] = {}
        self._paths: dict[int, str] = {}  # of the owners, by id
        self._note("", hook)

    def _note(self, path: str, value: Any) -> None:
        self.texts[path], self.values[path] = "", value  # So it comes before its own variables.
        try:
            self.texts[path] = json.dumps(self.described(value, path))
        except Exception as error:  # As from a layer that is still lazy. The run need not stop.
            self.texts[path] = json.dumps([UNREADABLE, f"value that raised {error!r:.200}"])

    def described(self, value: Any, path: str | None = None, within: tuple[int, ...] = ()) -> Any:
        """With a `path`, the variables of any objects in the value are noted too."""
        if type(value) in _SCALARS:
            return value
        kind = _kind_of(value)
        if isinstance(value, Tensor) and value.layout == torch.strided and not value.is_meta:
            data = value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
            form = str(value.dtype).removeprefix("torch."), [*value.shape]
            return ["tensor", *form, self._digest(data), value.is_cpu]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OVT":
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            form = value.dtype.str, [*value.shape]
            return ["array", *form, self._digest(data), isinstance(value, np.generic)]
        if isinstance(value, enum.Enum):
            return ["enum", kind, value.name]
        if id(value) in within or is_stateless(value):
            return ["object", kind]
        within = (*within, id(value))
        if isinstance(value, _CONTAINERS):
            parts = _parts_of(value)
            paths = (None if path is None else f"{path}[{place}]" for place in range(len(parts)))
            pairs = zip(parts, paths, strict=True)
            return ["container", kind, [self.described(*pair, within) for pair in pairs]]
        if type(value) in _GENERATORS:
            return ["generator", kind, self.described(_GENERATORS[type(value)][0](value))]
        for number, network in enumerate(self._networks):
            if value is network:
                return ["network", number]
        if isinstance(value, nn.Module):
            if type(value) not in map(type, self._networks):  # whose state_dict is all of it
                self._note_variables(value, path)
            state = self.described(value.state_dict(), None, within)
            learning = [[one.requires_grad, self.described(one.grad)] for one in value.parameters()]
            return ["module", kind, state, value.training, learning]
        if _has_state_dict(value):
            return ["state", kind, self.described(value.state_dict(), None, within)]
        if not self._note_variables(value, path):
            return ["foreign", kind, self._contents(value)]
        # Which one it is, so that a variable that comes to hold another is seen to change.
        is_code = inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
        return [
            "object",
            kind,
            getattr(value, "__name__", "") if is_code else self._paths.get(id(value)),
        ]

    def _note_variables(self, owner: Any, path: str | None) -> bool:
        if path is not None and id(owner) in self._paths:
            return True
        variables = _variables_of(owner)
        if path is not None and variables is not None:
            self.owners[path], self._paths[id(owner)] = owner, path
            for name, value in variables.items():
                self._note(f"{path}.{name}", value)
        return variables is not None

    def _digest(self, data: Array) -> str:
        self.arrays[digest := hashlib.sha256(data.data).hexdigest()] = data
        return digest

    def _contents(self, value: Any) -> str | None:
        """A digest. What cannot be pickled, such as a file, is not memory, and nor is a player."""
        if self._looks_inside and not _is_ours(value):
            with contextlib.suppress(Exception):
                value = inspect.getgeneratorlocals(value) if inspect.isgenerator(value) else value
                return hashlib.sha256(pickle.dumps(value)).hexdigest()
        return None


class CannotRestoreError(Exception):
    """The value is of a kind that is neither data nor there already."""


class Restorer:
    """Makes values again, in place where it can, so that whoever else holds one sees it too."""

    def __init__(
        self,
        present: Snapshot,
        arrays: Mapping[str, Tensor],
        networks: Sequence[nn.Module],
        untouchable: Sequence[Any],
    ) -> None:
        self.present, self._arrays, self._networks = present, arrays, networks
        self._taken = {id(one): one for one in untouchable}

    def restored(self, saved: Any, present: Any) -> Any:
        if not isinstance(saved, list):
            return saved
        if json.dumps(self.present.described(present)) == json.dumps(saved):
            self._taken[id(present)] = present
            return present
        if saved[:2] == ["enum", _kind_of(present)]:
            return type(present)[saved[2]]
        if id(present) in self._taken:  # Two variables that are one now were two then.
            present = None
        self._taken[id(present)] = present
        is_there = saved[1] == _kind_of(present)
        match saved:
            case ["tensor" | "array", dtype, shape, digest, flag]:
                make = self._tensor if saved[0] == "tensor" else self._array
                return make(self._arrays[digest].clone(), dtype, shape, flag, present)
            case ["container", kind, parts]:
                return self._container(kind, parts, present if is_there else None)
            case ["generator", _, state] if is_there:
                _GENERATORS[type(present)][1](present, self.restored(state, None))
                return present
            case ["network", number]:
                return self._networks[number]
            case ["module", kind, state, training, learning]:
                module = present if is_there else self._copy_of_network(kind)
                module.load_state_dict(self.restored(state, None))
                for one, (learns, gradient) in zip(module.parameters(), learning, strict=True):
                    one.requires_grad_(learns).grad = self.restored(gradient, None)
                return module.train(training)
            case ["state", _, state] if _has_state_dict(present):
                present.load_state_dict(self.restored(state, None))
                return present
        raise CannotRestoreError(f"a {saved[1]}")

    def _tensor(self, data: Tensor, dtype: str, shape: Any, is_cpu: bool, present: Any) -> Any:
        kind = getattr(torch, dtype)
        value = data.view(kind).reshape(shape) if len(data) else torch.empty(shape, dtype=kind)
        if _is_like(present, value) and present.is_leaf and present.is_contiguous():
            present.detach().copy_(value)
            return present
        return value if is_cpu else value.to(next(self._networks[0].parameters()).device)

    def _array(self, data: Tensor, dtype: str, shape: Any, is_scalar: bool, present: Any) -> Any:
        value = np.frombuffer(bytearray(data.numpy()), dtype).reshape(shape)
        if _is_like(present, value) and present.flags.writeable and not is_scalar:
            present[...] = value
            return present
        return value[()] if is_scalar else value

    def _container(self, kind: str, saved: list[Any], present: Any) -> Any:
        make: Any = next((one for one in _PLAIN if one.__name__ == kind), None)
        if present is None and not make:
            raise CannotRestoreError(f"a {kind}")
        before = _parts_of(present or ()) + [None] * len(saved)
        parts = [self.restored(*pair) for pair in zip(saved, before, strict=False)]
        present = make() if present is None else present
        if isinstance(present, tuple | frozenset):
            return getattr(present, "_make", type(present))(parts)
        present.clear()
        if isinstance(present, dict):
            present.update(dict(zip(parts[::2], parts[1::2], strict=True)))
        else:
            (present.update if isinstance(present, set) else present.extend)(parts)
        return present

    def _copy_of_network(self, kind: str) -> nn.Module:
        for network in self._networks:
            if _kind_of(network) == kind:
                return copy.deepcopy(network)
        raise CannotRestoreError(f"a {kind}")


def is_stateless(value: Any) -> bool:
    return inspect.getattr_static(value, "stateless", None) is True


def _kind_of(value: Any) -> str:
    """Run folders store this, so it is never the name of a class of ours, which may change."""
    return "built-in object" if _is_ours(value) else type(value).__name__


def _is_ours(value: Any) -> bool:
    kind = type(value)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__.startswith("fantan_") and bool(file and is_installed(file))


def _is_like(present: Any, value: Tensor | Array) -> bool:
    is_of_its_kind = isinstance(present, type(value))
    return is_of_its_kind and (present.shape, present.dtype) == (value.shape, value.dtype)


def _has_state_dict(value: Any) -> bool:
    return all(hasattr(type(value), name) for name in ("state_dict", "load_state_dict"))


def _parts_of(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [part for pair in container.items() for part in pair]
    return sorted(container, key=repr) if isinstance(container, set | frozenset) else [*container]


def _variables_of(owner: Any) -> dict[str, Any] | None:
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
