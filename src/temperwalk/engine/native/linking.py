"""Optimises a program once, as a whole. This relies on Numba's private classes.

Numba optimises and emits machine code for every function, and again for each caller that it is inlined into. Only
the entry point of a program is ever called from Python, so the rest can stay as plain LLVM code until then.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary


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
