"""A faster way to do what `portable` does, and the only file that uses private parts of Numba.

Left alone, Numba optimises each helper, links in all beneath it and makes machine code of it, and
then does the same for its caller. Here a helper stops at LLVM's IR, and only a kernel is finished.
"""

import contextlib
import functools
import gc
import inspect
import os
import pickle
import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, codegen, compiler, serialize
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from .cache import delete, digest, explain_the_wait, files, fingerprint, owner, prune

# Without `_nrt`, an array view has no atomic reference count.
_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
# Passes for what no kernel has: closures, array expressions and overloads that ask to be inlined.
_UNUSED = {"inline_closure_likes", "nopython_rewrites", "inline_overloads"}
_SIGNATURES: dict[Any, Any] = {}
_KEPT_UNUSED_FOR = 30 * 24 * 3600  # seconds


def kernel(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def helper(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """As `register_jitable`, which would also compile it again for callers with other options."""
    code_for = functools.cache(lambda kinds: _helper_code(function, kinds, options | _OPTIONS))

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


def entry_point(kernel: Any, examples: tuple[Any, ...]) -> Callable[..., Any]:
    return kernel.compile(tuple(map(numba.typeof, examples)))


def _helper_code(function: Callable[..., Any], kinds: tuple[Any, ...], options: Any) -> Any:
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options | {"nopython": True})
    flags.no_compile = flags.no_cpython_wrapper = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Helper(target.codegen(), function.__qualname__)
    return _Lean(typing, target, library, kinds, None, flags, {}).compile_extra(function)


class _Lean(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _UNUSED]
        pipeline.finalize()
        self.state.typingctx = _Remembering(self.state.typingctx)
        return [pipeline]


class _Remembering:
    """A typing context that works out each call's types once."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, kinds: Any, keywords: Any) -> Any:
        call = function, tuple(kinds), tuple(dict(keywords).items())
        if call not in _SIGNATURES:
            _SIGNATURES[call] = self._context.resolve_function_type(function, kinds, keywords)
        return _SIGNATURES[call]


class _KernelCompiler(_Lean):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Kernel(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # Compiling makes so many objects that collections would slow it badly.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def beneath(self) -> dict[Any, None]:
        """Each library that this calls on, after all its callers: LLVM links only what is used."""
        found: dict[Any, None] = {}
        for library in self._linking_libraries:
            for each in (library, *(library.callees if isinstance(library, _Helper) else ())):
                found[each] = found.pop(each, None)
        return found


class _Helper(_Library):
    def finalize(self) -> None:
        self.callees, self._finalized = self.beneath(), True


class _Kernel(_Library):
    def finalize(self) -> None:
        self._linking_libraries: list[Any] = list(self.beneath())
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Numba runs the passes twice, to prune reference counts. A kernel has none."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Cache(caching.NullCache):
    """A file for each kernel, with a checksum. One that is damaged or cannot be kept is a miss.

    Any copy of the project with the same text reads it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__
        # Read now, in case the files are edited later.
        self._text, self._pipeline = fingerprint(self._module), fingerprint(__name__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in files(_folder(), f"{self._stem(signature, context.codegen())}-*.nbc"):
            with contextlib.suppress(OSError):
                os.utime(path)
            with contextlib.suppress(OSError):
                checksum, _, data = path.read_bytes().partition(b" ")
                if checksum == digest(data).encode():
                    return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        explain_the_wait()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        folder, data = _folder(), serialize.dumps(result._reduce())
        path = folder / f"{self._stem(signature, result.codegen)}-{owner(self._module)}.nbc"
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        prune(folder, self._module, self._text)
        with contextlib.suppress(OSError):
            since, ours = time.time() - _KEPT_UNUSED_FOR, files(folder, "fantan_*.*-*")
            delete(other for other in ours if other.stat().st_mtime < since)
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(f"{digest(data)} ".encode() + data)
            os.replace(partial, path)
        delete([partial])

    def _stem(self, signature: Any, target: Any) -> str:
        machine = target.magic_tuple(), numba.__version__, sys.version, numba.config.BOUNDSCHECK
        made_from = repr((self._name, signature, machine, self._pipeline))
        return f"{self._module}-{self._text}-{digest(made_from)}"


def _folder() -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("fantan"))
