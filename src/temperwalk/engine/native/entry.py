"""Compiles a plan into one function of an address and a step count, and keeps it on disk."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import compiler, errors
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from temperwalk.engine.errors import CompileError, NeedsFloatError
from temperwalk.engine.native import objects, sequences  # noqa: F401  (They register their types.)
from temperwalk.engine.native.cache import ProgramCache
from temperwalk.engine.native.compiler import attach_environments, compiler_settings, paused_collector
from temperwalk.engine.native.explanations import Failure
from temperwalk.engine.native.functions import attempt, dispatcher_for, start_attempt
from temperwalk.engine.native.numba_types import WORD, ObjectType
from temperwalk.engine.plan import Plan
from temperwalk.engine.sources import digest_of

_SIGNATURE = types.int64(types.int64, types.int64)
_FAILED: dict[str, Exception | Failure] = {}
_ENTRIES: dict[str, Any] = {}


class _NotCachedError(Exception):
    pass


class _LoadOnly(compiler.Compiler):
    def compile_extra(self, func: FunctionType) -> Any:
        raise _NotCachedError


def _template(address: int, steps: int) -> int:
    return method(root_at(address), steps)  # type: ignore[name-defined]  # noqa: F821


@functools.cache
def _engine_digest() -> str:
    """A plan's digest covers the functions in it. This covers the code that compiles them."""
    return digest_of(np.__version__, [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))])


def _entry_function(plan: Plan, digest: str) -> FunctionType:
    @intrinsic
    def root_at(_: Any, address: Any) -> Any:
        signature = ObjectType(plan.root, plan.checked)(address)
        return signature, lambda context, builder, signature, args: builder.inttoptr(args[0], WORD.as_pointer())

    method = dispatcher_for(plan.root.methods[plan.method].source, plan.checked)
    function = FunctionType(_template.__code__, {"__name__": __name__, "root_at": root_at, "method": method})
    # The name is the key in the cache, so each program has its own file and none can go stale.
    function.__qualname__ = f"{plan.root.cls.__name__}_{digest}"
    return function


def _jit(function: FunctionType, may_compile: bool) -> Any:
    pipeline = compiler.Compiler if may_compile else _LoadOnly
    dispatcher = numba.njit(function, nogil=True, no_cfunc_wrapper=True, pipeline_class=pipeline)
    dispatcher._cache = ProgramCache(function)
    with warnings.catch_warnings(action="ignore", category=errors.NumbaWarning):
        dispatcher.compile(_SIGNATURE)
    dispatcher.disable_compile()
    attach_environments(dispatcher)
    return dispatcher


@global_compiler_lock
def compile_entry(plan: Plan, may_compile: bool) -> Callable[[int, int], int] | None:
    """Return the compiled method, or None if it isn't on disk and compiling isn't allowed."""
    with compiler_settings() as settings, paused_collector():
        digest = digest_of(plan.root.digest, plan.method, plan.checked, settings, _engine_digest())
        if digest not in _ENTRIES and digest not in _FAILED:
            start_attempt()
            function = _entry_function(plan, digest)
            try:
                _ENTRIES[digest] = _jit(function, may_compile)
            except _NotCachedError:
                return None
            except NeedsFloatError as error:
                _FAILED[digest] = error
            except Exception as error:
                _FAILED[digest] = attempt.failures[0] if attempt.failures else CompileError(str(error))
    if failure := _FAILED.get(digest):
        raise failure.error(plan.sources()) if isinstance(failure, Failure) else failure.with_traceback(None)
    return _ENTRIES[digest]
