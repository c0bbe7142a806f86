"""How Numba's compiler is set up: its settings, and one optimisation of a whole program. This uses private classes.

Numba optimises and emits machine code for every function, and again for each caller that it is inlined into. Only
the entry point of a program is ever called from Python, so the rest can stay as plain LLVM code until then.
"""

import contextlib
import gc
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from numba.core import config
from numba.core.codegen import JITCodeLibrary

_CHANGE_CODE = (
    "BOUNDSCHECK",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "DEBUGINFO_DEFAULT",
    "DISABLE_INTEL_SVML",
    "ENABLE_AVX",
    "ENABLE_PROFILING",
    "EXTEND_VARIABLE_LIFETIMES",
    "FULL_TRACEBACKS",
    "LLVM_REFPRUNE_FLAGS",
    "LLVM_REFPRUNE_PASS",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
)


class UnemittedLibrary(JITCodeLibrary):
    """Code that is only linked into its callers."""

    @property
    def codegen(self) -> Any:
        # There is no symbol yet to hold the function's environment; `attach_environments` sets it later.
        return SimpleNamespace(set_env=lambda name, environment: None) if self._finalized else self._codegen

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def attach_environments(dispatcher: Any) -> None:
    """Give the functions inside a program the Python objects that some operations, such as print, look up."""
    for program in dispatcher.overloads.values():
        for environment in program._find_referenced_environments():
            program.library.codegen.set_env(environment.env_name, environment)


@contextlib.contextmanager
def compiler_settings() -> Iterator[list[object]]:
    """Give the settings that change generated code, for its key. Within the block, none turns bounds checks off.

    NUMBA_BOUNDSCHECK=0 would override what each function asks for. Hold the compiler lock, so that no other thread
    compiles meanwhile.
    """
    config.reload_config()  # The compiler does so too, and would otherwise undo the next lines.
    given = config.BOUNDSCHECK
    config.BOUNDSCHECK = given or None
    try:
        yield [getattr(config, name, None) for name in _CHANGE_CODE]
    finally:
        config.BOUNDSCHECK = given


@contextlib.contextmanager
def paused_collector() -> Iterator[None]:
    """The compiler makes millions of objects, and each full collection would walk all of the caller's too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
