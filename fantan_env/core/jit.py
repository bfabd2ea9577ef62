"""The one way that this project calls Numba. Compiled code allocates nothing, and frees the GIL.

Numba checks a cached function against its own file alone, so it would go on running the old
rules after an edit to a function or constant that it takes from another file. Here a kernel's
cache file is named for the text of its module and of all the project's modules beneath it.
"""

import ast
import contextlib
import functools
import gc
import hashlib
import importlib.util
import os
import pickle
import secrets
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import caching, codegen, compiler, serialize
from numba.extending import lower_builtin, register_jitable, type_callable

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
    kernel = numba.njit(nogil=True, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        kernel._cache = _Cache(function)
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
    options = {"forceinline": forceinline, "no_cpython_wrapper": True, "pipeline_class": _ToIR}
    return register_jitable(**_OPTIONS, **options)(function)


class _ToIR(compiler.Compiler):
    """Stops a helper at LLVM's IR. It only ever runs within a kernel, which is optimised whole.

    Making machine code for each helper as well would take half of the first run's time.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _IRLibrary(self.state.targetctx.codegen(), function.__qualname__)
        collecting = gc.isenabled()
        gc.disable()  # Compiling makes so many objects that collections would slow it badly.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _IRLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what kernels link to
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),  # for which LLVM emits nothing
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _Cache(caching.NullCache):
    """A file for each kernel, with a checksum. One that is damaged or cannot be kept is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__
        self._text = _fingerprint(self._module)  # now, in case the files are edited later

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(OSError):
            digest, _, data = self._path(signature, context.codegen()).read_bytes().partition(b" ")
            if digest == _digest(data).encode():
                return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        _explain_the_wait()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path, data = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        partial = path.with_name(secrets.token_hex())
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(f"{_digest(data)} ".encode() + data)
                os.replace(partial, path)
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, signature: Any, target: Any) -> Path:
        machine = target.magic_tuple(), numba.__version__, sys.version, numba.config.BOUNDSCHECK
        made_from = repr((self._text, self._name, signature, machine))
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("fantan"))
        return root / f"{self._module}-{_digest(made_from.encode())}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


@functools.cache
def _explain_the_wait() -> None:
    print("Compiling Fan Tan for this machine; later runs reuse it.", file=sys.stderr)


@functools.cache
def _fingerprint(name: str) -> str:
    """A digest of a module's text and, in turn, of each project module that it imports from."""
    module = sys.modules[name]
    source = Path(str(module.__file__)).read_bytes()
    beneath = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            origin = importlib.util.resolve_name(relative, module.__package__)
            for alias in node.names if origin.startswith("fantan_") else ():
                submodule = f"{origin}.{alias.name}"
                beneath.append(_fingerprint(submodule if submodule in sys.modules else origin))
    return _digest(source + "".join(beneath).encode())
