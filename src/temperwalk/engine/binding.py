"""Chooses between Python and compiled code, and calls a method either way."""

from __future__ import annotations

import collections
import functools
import logging
import math
import sys
import time
import traceback
import warnings
from collections.abc import Hashable
from typing import Any

import attrs
import numpy as np

from temperwalk.engine.availability import CompileBudget, jit_is_disabled, numba_fault, numba_is_installed
from temperwalk.engine.errors import CompileError, FallbackWarning, MismatchError, NoCompilerError
from temperwalk.engine.layouts import PackedStruct
from temperwalk.engine.plan import Plan, build, find_compiled
from temperwalk.engine.raising import restore_line
from temperwalk.extras import install_command

logger = logging.getLogger("temperwalk")

# Rough prices, in seconds. They only decide when to switch, and the trajectory is the same either way.
_LOADING, _COMPILING, _PYTHON_STEP = 0.5, 2.0, 3e-6
_SHORT_LIMIT, _LONG_RUN = 1.0, 2.0
_SLOW_OPENING = 1.0  # A job that begins with this much Python goes on for some seconds.

# Many small jobs add up to one that is worth compiling, so the time in Python is summed over the process.
_python_seconds: dict[Hashable, float] = collections.defaultdict(float)


def check_engine(name: object) -> str:
    if name not in ("auto", "python", "compiled"):
        raise ValueError(f"engine must be 'auto', 'python' or 'compiled', not {name!r}")
    return str(name)


def callers_level() -> int:
    """Return the stack level of the first frame outside this package."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((level for level, name in enumerate(names, 1) if not name.startswith("temperwalk.")), 1)


def _warn_of_fallback(reason: str) -> None:
    warnings.warn(f"{reason}. Running in Python instead.", FallbackWarning, stacklevel=callers_level())


_warn_once_of_fallback = functools.cache(_warn_of_fallback)


@functools.cache
def _suggest_numba() -> None:
    logger.warning("This search would run some tens of times faster compiled: %s", install_command("fast"))


@attrs.define(eq=False)
class Engine:
    """The engine of one job.

    Parameters
    ----------
    choice
        "auto", "python" or "compiled".
    family
        Equal for jobs that run the same code.
    expected_steps
        About how many steps the job takes at least.
    time_limit
        The seconds after which it stops anyway.
    opening_seconds
        About how long its first round takes in Python, where steps are no guide to that.
    """

    choice: str
    family: Hashable
    expected_steps: float
    time_limit: float = math.inf
    opening_seconds: float = 0.0
    name: str = attrs.field(default="python", init=False)  # what ran last
    compile_seconds: float = attrs.field(default=0.0, init=False)
    compiling: bool = attrs.field(default=False, init=False)
    _on_disk: bool = attrs.field(default=True, init=False)
    _announced: bool = attrs.field(default=False, init=False)
    _steps: int = attrs.field(default=0, init=False)
    _seconds: float = attrs.field(default=0.0, init=False)

    def bind(self, root: Any, method: str) -> Binding:
        """Prepare calls of ``root.method(steps)``, which returns the steps that it made."""
        return Binding(self, root, method)

    def charge_python(self, steps: int, seconds: float) -> None:
        self._steps += steps
        self._seconds += seconds
        _python_seconds[self.family] += seconds
        if self._seconds > _LONG_RUN and self.choice == "auto" and not numba_is_installed():
            _suggest_numba()

    def build(self, root: Any, method: str) -> tuple[Plan, PackedStruct] | None:
        """Return compiled code, unless Python is the better way to go on for now."""
        step = self._seconds / self._steps if self._seconds > 0.02 and self._steps else _PYTHON_STEP
        spent, ahead = _python_seconds[self.family], max(self.expected_steps - self._steps, 0) * step
        ahead = math.inf if self.opening_seconds > _SLOW_OPENING else ahead
        committed = self.choice == "compiled" or self.name == "compiled"
        may_compile = committed or spent + (ahead if self.time_limit >= _SHORT_LIMIT else 0) > _COMPILING
        if not committed and (jit_is_disabled() or not numba_is_installed()):
            return None
        if not (may_compile or (self._on_disk and spent + ahead > _LOADING)):
            return None
        if budget := CompileBudget.in_force if self.choice == "auto" else None:
            if not budget.may_load:
                return None
            may_compile = may_compile and budget.may_compile
        started, self.compiling = time.perf_counter(), True
        try:
            built = self._build(root, method, may_compile)
            if built is None and budget and not budget.may_compile:
                self.choice = "python"
                budget.on_miss()
            return built
        except CompileError as error:
            if self.choice == "compiled":
                raise
            self.choice = "python"
            (_warn_once_of_fallback if isinstance(error, NoCompilerError) else _warn_of_fallback)(str(error))
            return None
        finally:
            self.compile_seconds += 0 if CompileBudget.in_force else time.perf_counter() - started
            self.compiling = False

    def _build(self, root: Any, method: str, may_compile: bool) -> tuple[Plan, PackedStruct] | None:
        if fault := numba_fault():
            raise NoCompilerError(fault)
        built = build(root, method, may_compile=False)
        if built is None:
            self._on_disk = False
            if may_compile:
                if not self._announced:
                    logger.warning(
                        "Compiling, which takes some seconds. Later runs skip this if the code can be cached."
                    )
                self._announced = True
                built = build(root, method, may_compile=True)
        return built


@attrs.define(eq=False)
class Binding:
    """One method of one object. After each call the Python objects are up to date."""

    engine: Engine
    root: Any
    method: str
    _plan: Plan | None = None
    _packed: PackedStruct | None = None
    _searched: bool = False

    @property
    def compiled(self) -> bool:
        return self._packed is not None

    def invalidate(self) -> None:
        """Say that Python code has changed the objects."""
        self._packed = None

    def prepare(self) -> None:
        """Do whatever the next call needs, compiling included."""
        if self._packed is not None:
            return
        if self._plan is not None:
            try:
                self._packed = PackedStruct(self.root, self._plan.root)
                return
            except MismatchError:
                self._plan, self._searched = None, False
        if self.engine.choice != "python":
            found = None if self._searched else find_compiled(self.root, self.method)
            self._searched = True
            self._plan, self._packed = found or self.engine.build(self.root, self.method) or (None, None)
        self.engine.name = "compiled" if self.compiled else "python"

    def __call__(self, steps: int) -> int:
        if self._packed is None or self._plan is None or self._plan.entry is None:
            started = time.perf_counter()
            with np.errstate(over="ignore", invalid="ignore"):  # The walker reports a NaN itself, on both engines.
                made = getattr(self.root, self.method)(steps)
            self.engine.charge_python(made, time.perf_counter() - started)
            return made
        try:
            return self._plan.entry(self._packed.address, steps)
        except Exception as error:
            restore_line(error, self._plan.sources())
            if isinstance(error, IndexError):
                error.add_note('This came from compiled code. Run with engine="python" to see the line.')
            raise
        finally:
            self._packed.write_back()
