"""Numba's compiler, without the work that would be thrown away.

Left alone, it optimises each helper, links in all beneath it and makes machine code of it, and then
does the same for its caller. Here a helper stops at LLVM's IR, and only a kernel is finished.
"""

import gc
from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler
from numba.core.registry import cpu_target

# Passes for what no kernel has: closures, array expressions and overloads that ask to be inlined.
_UNUSED = {"inline_closure_likes", "nopython_rewrites", "inline_overloads"}
_SIGNATURES: dict[Any, Any] = {}


def helper_code(function: Callable[..., Any], kinds: tuple[Any, ...], options: Any) -> Any:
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


class KernelCompiler(_Lean):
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
