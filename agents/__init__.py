"""Players for Fan Tan, and the tools that train and compare them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agent import Agent, PolicyError
    from .evaluation import evaluate
    from .loading import load
    from .training.own_critic import input_shape
    from .training.session import Run, train

__all__ = ["Agent", "PolicyError", "Run", "evaluate", "input_shape", "load", "train"]

_HOMES = {
    "Agent": "agent",
    "PolicyError": "agent",
    "evaluate": "evaluation",
    "input_shape": "training.own_critic",
    "load": "loading",
    "Run": "training.session",
    "train": "training.session",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `fantan --help` need not wait for Numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
