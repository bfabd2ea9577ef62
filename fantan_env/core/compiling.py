"""Numba's compiler, without the work that would be thrown away.

Left alone, it optimises each helper, links in all beneath it and makes machine code of it, and then
does the same for its caller. Here a helper stops at LLVM's IR, and only a kernel is finished.
"""

import gc
from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler
from numba.core.registry import cpu_target


def helper_code(function: Callable[..., Any], kinds: tuple[Any, ...], options: Any) -> Any:
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options | {"nopython": True})
    flags.no_compile = flags.no_cpython_wrapper = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Helper(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)


class KernelCompiler(compiler.Compiler):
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
