"""Pickling a user's objects for a worker, as they are in this process."""

import contextlib
import io
import marshal
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from fantan_env.errors import FanTanError

from .importing import is_users_file
from .seeding import GLOBAL_GENERATORS
from .user_code import is_library


class Globals:
    """A module's globals, as attributes. Unlike a real module, it can be given its dict."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.__dict__ = names


class _Pickler(cloudpickle.Pickler):
    """The user's own code goes by value, since its files may have changed since it was imported."""

    notice: Callable[[Any], None]
    undoing: contextlib.ExitStack

    def reducer_override(self, thing: Any) -> Any:
        self.notice(thing)
        for number, generator in enumerate(GLOBAL_GENERATORS):
            if thing is generator:
                return _global_generator, (number,)
        if isinstance(thing, types.CodeType):  # Cloudpickle drops the file that a fault must name.
            return marshal.loads, (marshal.dumps(thing),)
        if isinstance(thing, types.ModuleType) and _is_users(thing):
            names = {name: value for name, value in vars(thing).items() if name[:2] != "__"}
            return Globals, (self.globals_ref.setdefault(id(vars(thing)), {}),), names
        if isinstance(thing, type | types.FunctionType):
            module = sys.modules.get(str(thing.__module__))
            by_value = cloudpickle.list_registry_pickle_by_value()
            if module and module.__name__ not in by_value and _is_users(module):
                cloudpickle.register_pickle_by_value(module)
                self.undoing.callback(cloudpickle.unregister_pickle_by_value, module)
        return super().reducer_override(thing)


def _global_generator(number: int) -> Any:
    return GLOBAL_GENERATORS[number]


def _is_users(module: types.ModuleType) -> bool:
    name, file = module.__name__, str(vars(module).get("__file__") or "")
    is_text = file.endswith(".py") and sys.modules.get(name) is not None
    if sys.modules.get(name) is not module:  # It lives in a namespace.
        return file.endswith(".py") and not is_library(file)
    own_name = "" if name.startswith("fantan_agents.") else name
    return is_text and not is_library(file, own_name) and not is_users_file(name)


def pickled(value: Any, notice: Callable[[Any], None] = lambda thing: None) -> bytes:
    """`notice` is shown each part that is not plain data."""
    pickler = _Pickler(data := io.BytesIO())
    pickler.notice = notice
    try:
        with contextlib.ExitStack() as pickler.undoing:
            pickler.dump(value)
    except (AttributeError, pickle.PicklingError, RuntimeError, TypeError, ValueError) as error:
        raise FanTanError(
            f"something of yours cannot be sent to a worker ({error}); use one worker, or name it "
            "as file.py:name"
        ) from error
    return data.getvalue()
