"""Whether Numba can be used in this process, and if not, why."""

import functools
import importlib
import importlib.util
import os

from temperwalk.extras import MissingExtraError, one_line, require


@functools.cache
def numba_is_installed() -> bool:
    """Look without importing, which would cost a small job more than its search does."""
    return importlib.util.find_spec("numba") is not None


def jit_is_disabled() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"


@functools.cache  # A second import of a half-imported package would fail for some other reason.
def numba_fault() -> str | None:
    """Import the compiler, and return what keeps it from working, if anything does."""
    try:
        numba = require("numba", "fast")
        if numba.config.DISABLE_JIT:
            return "NUMBA_DISABLE_JIT is set, which turns compiling off"
        importlib.import_module("temperwalk.engine.native.entry")
    except MissingExtraError as error:
        return str(error)
    except Exception as error:
        return f"numba is installed but can't be used ({one_line(error)})"
    return None


def has_numba() -> bool:
    """Whether code can be compiled. This imports Numba."""
    return numba_fault() is None
