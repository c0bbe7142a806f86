"""The run loop as a worker process uses it: on one run, for a short time."""

import time
from typing import Any

import attrs

from temperwalk.engine import Engine
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.loop import Search
from temperwalk.runtime.run import Run
from temperwalk.runtime.runner import ChunkedRunner


@attrs.define(eq=False, kw_only=True)
class Stretch(Search):
    """Ends after `length` seconds, or where the search that it is part of would have to look at the run."""

    length: float

    def _judge(self, rounds: int) -> None:
        """The rule needs all runs, so this one stays at the end of its round."""

    def _next(self, runners: list[ChunkedRunner], *busy: ChunkedRunner) -> ChunkedRunner | None:
        return super()._next(runners) if self.seconds < self.length else None

    def advance(self) -> None:
        self._drive([ChunkedRunner(self.runs[0], self.engine)])


def advance_run(solver: Any, order: tuple[Run, Engine, Limits, dict[str, Any]]) -> tuple[Run, Engine, float]:
    """Return the run and its engine after one stretch, with the seconds that went on searching."""
    run, engine, limits, fields = order
    engine.compile_seconds = 0.0
    stretch = Stretch(solver=solver, runs=[run], engine=engine, limits=limits, started=time.perf_counter(), **fields)
    stretch.advance()
    run.archive.pause = stretch.reason == "target_cost"  # The search then looks at it without delay.
    return run, engine, stretch.seconds
