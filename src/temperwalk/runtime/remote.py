"""Lends runs to an executor's processes, a stretch at a time.

The search keeps each run as it last came back. So a stretch that is lost, or not waited for, only costs its time.
"""

import collections
import copy
import math
import time
from collections.abc import Iterator

import attrs

from temperwalk.dispatch import TRIES, Courier, Outcome, Parcel, WorkerLost, seats_of, uses_threads
from temperwalk.engine import Engine
from temperwalk.runtime.loop import Search
from temperwalk.runtime.results import Solution
from temperwalk.runtime.runner import ChunkedRunner
from temperwalk.runtime.stretches import advance_run
from temperwalk.runtime.workers import POLL_SECONDS, ThreadWorkers, WorkerPool

_SHORTEST, _LONGEST, _TRAVEL_SHARE = 0.02, 0.3, 0.1
_LAST_WAIT, _SILENCE = 0.5, 60.0


def crew_for(search: Search) -> WorkerPool:
    """Return the workers of the solver's executor."""
    executor = search.solver.executor
    if uses_threads(executor):
        return ThreadWorkers(search, search.solver.workers or len(seats_of(executor).names()), executor)
    return RemoteCrew(search)


class RemoteCrew:
    """The solver and its model go to each worker once. A run travels with references to them."""

    def __init__(self, search: Search) -> None:
        solver = copy.copy(search.solver)
        solver.executor, solver._runs = None, []
        self.search, self.courier = search, Courier(search.solver.executor)
        self.parcel = Parcel(advance_run, solver, lends=True)
        self.busy: dict[ChunkedRunner, float] = {}  # when each left
        self._engines: dict[ChunkedRunner, Engine] = collections.defaultdict(lambda: search.engine)
        self._deaths: collections.Counter[ChunkedRunner] = collections.Counter()
        self._heard, self._give_up = time.perf_counter(), math.inf
        self._travel = self._last_travel = 0.0

    @property
    def room(self) -> int:
        return min(self.search.solver.workers or self.courier.width, self.courier.width)

    def send(self, runner: ChunkedRunner) -> None:
        search, limits = self.search, self.search.limits
        if limits.time_limit is not None:
            limits = attrs.evolve(limits, time_limit=max(limits.time_limit - search.seconds, 1e-3))
        # Early stretches are short, since that is when the best cost falls fastest.
        length = max(min(search.seconds / 2, _LONGEST), _SHORTEST, self._travel / _TRAVEL_SHARE)
        fields = {"length": length, "judged_rounds": search.judged_rounds, "best": Solution(search.best.cost, None)}
        self.busy[runner] = time.perf_counter()
        self.courier.send(runner, [(self.parcel, [(runner.run, self._engines[runner], limits, fields)])])

    def collect(self) -> Iterator[ChunkedRunner]:
        for outcome in self.courier.collect(POLL_SECONDS):
            self._take_back(outcome, self.busy.pop(outcome.tag))
            yield outcome.tag
        now, search = time.perf_counter(), self.search
        if now - self._heard > _SILENCE:  # Until then, the workers may be starting or compiling.
            search.out_of_time()
        if search.reason:
            wait = 0 if search.reason == "target_cost" else max(_LAST_WAIT, 2 * self._travel / _TRAVEL_SHARE)
            self._give_up = min(self._give_up, now + wait)
        if now >= self._give_up:
            self.close()

    def close(self) -> None:
        self.courier.cancel()
        self.busy.clear()

    def _take_back(self, outcome: Outcome, left: float) -> None:
        runner = outcome.tag
        self._deaths[runner] = self._deaths[runner] + outcome.deaths if outcome.deaths else 0
        if self._deaths[runner] >= TRIES:
            raise WorkerLost("a run of the search killed its worker in every try") from outcome.error
        if outcome.deaths:
            return
        if outcome.error is not None:
            raise outcome.error
        run, engine, searched = outcome.results[0]
        vars(runner.run).update(vars(run))
        self._engines[runner], self.search.engine.name = engine, engine.name
        self._keep_time(outcome, left, searched, engine.compile_seconds)

    def _keep_time(self, outcome: Outcome, left: float, searched: float, compiled: float) -> None:
        """Stop the clock for starting a worker and compiling, as far as no other run came back meanwhile."""
        now = time.perf_counter()
        idle = now - left - searched
        self.search.engine.compile_seconds += min(idle if outcome.delivered else compiled, now - self._heard)
        self._heard = now
        if not outcome.delivered:  # The lesser of two, since one trip may have met a busy worker.
            self._travel, self._last_travel = min(idle - compiled, self._last_travel), idle - compiled
