"""How a worker spends its budget on compiled code."""

import time
from collections.abc import Callable
from typing import Any

from temperwalk.engine import Engine, programs

SECONDS_TO_COMPILE = 20.0
"""With less than this left, a worker doesn't compile: it could be killed before it had searched or cached anything."""

SECONDS_TO_LOAD = 1.0
"""With less than this left, it doesn't load cached code either."""

_HEAD_START = 0.05  # Python goes first, so that there is a searched incumbent however long the rest takes.


def ration_compiling(seconds: float, on_miss: Callable[[], object]) -> None:
    """Make every "auto" engine of this process suit a budget of `seconds` from now, and charge it for compiling.

    This changes `Engine` itself, so as to reach the solvers that a method builds; only a worker may call it.
    `on_miss` is called when a search stays in Python because its code isn't cached.
    """
    started, build, obtain = time.perf_counter(), Engine.build, Engine._build

    def charged(engine: Engine, root: Any, method: str) -> Any:
        built = build(engine, root, method)
        engine.compile_seconds = 0.0  # A solver adds this to its time limit.
        return built

    def rationed(engine: Engine, root: Any, method: str, may_compile: bool) -> Any:
        if engine.choice == "compiled":
            return obtain(engine, root, method, may_compile)
        if seconds < SECONDS_TO_LOAD or time.perf_counter() - started < _HEAD_START:
            return None
        if seconds >= SECONDS_TO_COMPILE:
            return obtain(engine, root, method, may_compile)
        if (built := programs.build(root, method, may_compile=False)) is None:
            engine.choice = "python"
            on_miss()
        return built

    Engine.build, Engine._build = charged, rationed  # type: ignore[assignment, method-assign]
