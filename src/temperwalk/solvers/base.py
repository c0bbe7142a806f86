"""The `solve` method that all solvers share."""

import abc
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from temperwalk.engine import Engine
from temperwalk.inputs.scalars import real_number, whole_number
from temperwalk.markov.archive import Replica
from temperwalk.runtime.checkpoints import Checkpoint
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.loop import Search
from temperwalk.runtime.remote import crew_for
from temperwalk.runtime.results import Improvement, Result
from temperwalk.runtime.run import UNLIMITED, Run
from temperwalk.solvers.setup import Setup
from temperwalk.solvers.starts import checked_starts

MAX_TOP = 10_000
_USUAL_SWEEPS = 64


def optional_count(solver: Any, field: Any, value: Any) -> None:
    """Validate an option that is None or a count."""
    if value is not None:
        whole_number(field.name, value, 1, 1 << 40)


@attrs.define(eq=False, slots=False)
class Solver(Setup):
    """A way to drive walkers over a model.

    Parameters
    ----------
    model : Model
    seed : int, Generator or None, default 0
        Fixes the result, unless the clock ends the search. None takes a fresh seed.
    temperatures : sequence of float, optional
        Each solver says what they mean to it. By default it chooses them.
    walker : Walker subclass, instance or factory, default Metropolis
        An instance serves as a template and is left untouched.
    engine : {"auto", "python", "compiled"}
    runs : int, optional
        Independent runs. The default is 4 with no limit, so that they can agree, and otherwise 1; with only a time
        limit it is one for each worker.
    workers : int, optional
        Threads to spread the runs over. The default is 1. With an executor, the most runs on it at a time.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Where `solve` advances its runs. The model goes to each worker once. Under a work limit or none, the result
        is the same as without.
    """

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._runs: list[Run] = []

    @abc.abstractmethod
    def steps_per_sweep(self, sweep_size: int) -> int:
        """Return about how many steps one sweep of the whole run takes."""

    def opening_seconds(self, run: Run) -> float:
        """Return about how long a run's first round takes in Python, if that is far more than its steps suggest."""
        return 0.0

    def is_finite(self) -> bool:
        """Whether a run comes to an end of its own."""
        return False

    def solve(
        self,
        time_limit: float | None = None,
        target_cost: float | None = None,
        max_sweeps: int | None = None,
        *,
        starts: Sequence[Any] | None = None,
        top: int = 1,
        callback: Callable[[Improvement], object] | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_interval: float = 60.0,
    ) -> Result:
        """Search for the state of least cost. Ctrl-C ends the search and returns the best so far.

        Parameters
        ----------
        time_limit : float, optional
            Seconds to search for, tuning included and compiling not.
        target_cost : float, optional
            Stop at a state this good.
        max_sweeps : int, optional
            Sweeps that each walker of each run makes. Without this or a time limit, the solver stops by itself.
        starts : list, optional
            States to start from, in any form that ``model.make_state`` takes. The result is no worse than the best.
        top : int
            How many of the best distinct states to keep in ``result.top``.
        callback : callable, optional
            Gets an `Improvement` within some milliseconds of each new best cost.
        progress : bool
            Draw a progress bar on standard error.
        checkpoint : path, optional
            A file to resume from if it exists, and to save the search to as it goes and when it ends. `max_sweeps`
            then counts the whole search, and `time_limit` this call.
        checkpoint_interval : float
            Seconds from one save to the next.

        Returns
        -------
        Result
        """
        started, limits = time.perf_counter(), Limits(time_limit, target_cost, max_sweeps, self.is_finite())
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}")
        top = whole_number("top", top, 1, MAX_TOP)
        interval = real_number("checkpoint_interval", checkpoint_interval, 0)
        replicas = checked_starts(self.model, starts)
        options = {"callback": callback, "progress": progress, "hire": None if self.executor is None else crew_for}
        if checkpoint is None:
            runs = self._make_runs(replicas, top, limits, started + limits.seconds)
            search = self.search(runs, limits, started, **options)
        else:
            search = self._saved_search(Checkpoint.at(checkpoint, interval, self, top), replicas, top, limits, options)
        reason = search.complete()
        best = search.top(top)
        return Result(
            cost=best[0].cost,
            state=best[0].state,
            stop_reason=reason,
            proposals=search.proposals,
            top=best,
            trace=search.trace(best[0].cost),
            diagnostics=self._diagnostics(),
            **self.circumstances(search),
        )

    def circumstances(self, search: Search) -> dict[str, Any]:
        """Return the fields that every kind of result has."""
        times = {"seconds": search.total_seconds, "compile_seconds": search.engine.compile_seconds}
        return {"engine": search.engine.name, "seed": int(self.seed), **times}

    def _saved_search(
        self, checkpoint: Checkpoint, starts: list[Replica], top: int, limits: Limits, options: dict[str, Any]
    ) -> Search:
        runs, history = checkpoint.resume(self._next_model)
        if not runs:
            runs = self._make_runs(starts, top, limits, math.inf)
        elif starts and starts[0].cost < min(history["best"].cost, runs[0].archive.best_cost):
            runs[0].archive.offer(starts[0])
        search = self.search(runs, limits, time.perf_counter(), checkpoint=checkpoint, **options, **history)
        checkpoint.save(runs, search.history())  # Whatever would keep it from being saved shows before any work.
        search.started = time.perf_counter()
        return search

    def search(self, runs: list[Run], limits: Limits, started: float, **options: Any) -> Search:
        """Return the run loop for `runs`."""
        self._runs = runs
        sweep_size = runs[0].stage.active_walkers()[0].steps_per_sweep()
        sweeps = min(limits.max_sweeps or (UNLIMITED if limits.time_limit else _USUAL_SWEEPS), UNLIMITED)
        family = type(self), type(self.model), self.walker if isinstance(self.walker, type) else type(self.walker)
        steps, opening = sweeps * self.steps_per_sweep(sweep_size), self.opening_seconds(runs[0])
        engine = Engine(self.engine, family, len(runs) * steps, limits.seconds, len(runs) * opening)
        options |= {"workers": self.workers or 1, "reason": None if sweep_size else "trivial"}
        return Search(solver=self, runs=runs, engine=engine, limits=limits, started=started, **options)

    def _diagnostics(self) -> dict[str, Any]:
        best = min(self._runs, key=lambda run: run.archive.best_cost)
        costs = [float(run.archive.best_cost) for run in self._runs]
        return {"runs": len(costs), "run_costs": costs, "sweeps": best.stage.sweeps, **best.diagnostics()}
