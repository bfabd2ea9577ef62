"""The one way that this project calls Numba. Compiled code allocates nothing, and frees the GIL."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, type_callable

from .cache import Cache
from .pipeline import KernelCompiler, helper_code

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "_nrt": False,  # saves an atomic reference count on every array view
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}

if numba.config.DISABLE_JIT:
    # The random numbers wrap round on purpose.
    warnings.filterwarnings("ignore", "overflow", RuntimeWarning, r"fantan_env\.core\.chance")


def compiled(function: Function) -> Function:
    """A kernel, for Python to call. It takes in an array some 20 times faster than a record."""
    kernel = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        kernel._cache = Cache(function)
    return kernel


def for_arguments_like(kernel: Function, *examples: Any) -> Function:
    """A kernel that skips Numba's look at its arguments' types, which is most of a short call."""
    if numba.config.DISABLE_JIT:
        return kernel
    return kernel.compile(tuple(map(numba.typeof, examples)))  # type: ignore[attr-defined]


def inlined(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it. To Python it stays plain Python."""
    return _helper(function, forceinline=True)


def apart(function: Function) -> Function:
    """Like `inlined`, for a helper too large to be copied to each place that calls it."""
    return _helper(function, forceinline=False)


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


def _helper(function: Function, forceinline: bool) -> Function:
    """As `register_jitable`, which would also compile it again for callers with other options."""
    options = _OPTIONS | {"forceinline": forceinline}
    code_for = functools.cache(lambda kinds: helper_code(function, kinds, options))

    class Calls(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            parameters = inspect.signature(function)
            given = parameters.bind(*kinds, **keywords).arguments
            kinds = (
                numba.types.unliteral(given[name]) if name in given else numba.typeof(its.default)
                for name, its in parameters.parameters.items()
            )
            return code_for(tuple(kinds)).signature.replace(pysig=parameters)

    def call(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        code = code_for(typed.args)
        context.add_linking_libs([code.library])
        return context.call_internal(builder, code.fndesc, typed, values)

    infer_global(function, numba.types.Function(Calls))
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    return function
