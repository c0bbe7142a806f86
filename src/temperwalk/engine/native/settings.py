"""Numba's settings, which the environment or a file can change for a whole process."""

import contextlib
from collections.abc import Iterator

from numba.core import config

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
