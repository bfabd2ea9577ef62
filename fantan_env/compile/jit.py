"""The one way that this project calls Numba. Compiled code allocates nothing, and frees the GIL."""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import lower_builtin, type_callable

from . import portable

Function = TypeVar("Function", bound=Callable[..., Any])

# `pipeline` is faster, but leans on private parts of Numba. Any other series might break it.
_TESTED_SERIES = ("0.68.",)
_is_tested = numba.__version__.startswith(_TESTED_SERIES)
_compiler: Any = importlib.import_module(".pipeline", __package__) if _is_tested else portable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}

if numba.config.DISABLE_JIT:
    # The random numbers wrap round on purpose.
    warnings.filterwarnings("ignore", "overflow", RuntimeWarning, r"fantan_env\.core\.chance")


def compiled(function: Function) -> Function:
    """A kernel, for Python to call. It takes in an array some 20 times faster than a record."""
    if numba.config.DISABLE_JIT:
        return function
    return _compiler.kernel(function, _OPTIONS | {"nogil": True})


def for_arguments_like(kernel: Function, *examples: Any) -> Function:
    """A kernel that may skip Numba's look at its arguments' types, most of a short call's time."""
    return kernel if numba.config.DISABLE_JIT else _compiler.entry_point(kernel, examples)


def inlined(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it. To Python it stays plain Python."""
    _compiler.helper(function, _OPTIONS | {"forceinline": True})
    return function


def apart(function: Function) -> Function:
    """Like `inlined`, for a helper too large to be copied to each place that calls it."""
    _compiler.helper(function, _OPTIONS | {"forceinline": False})
    return function


def compiled_as(function: Callable[..., Any], intrinsic: Callable[..., Any]) -> None:
    """Have kernels use a few LLVM instructions in place of a plain function.

    `intrinsic` is written as for `numba.extending.intrinsic`: from types, a signature and a
    generator of code. Wrapping that in an overload would cost a compilation for each.
    """

    def signature(*kinds: Any) -> Any:
        return intrinsic(None, *kinds)[0]

    def generate(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        return intrinsic(None, *typed.args)[1](context, builder, typed, values)

    type_callable(function)(lambda context: functools.wraps(function)(signature))
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(generate)
