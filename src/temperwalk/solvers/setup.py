"""The options that all solvers share, and the walkers and runs that are made from them."""

import abc
import copy
import time
from typing import Any

import attrs
import numpy as np

from temperwalk.dispatch import check_executor, dispatcher_for, uses_threads
from temperwalk.engine import check_engine, for_another_thread, private_copy
from temperwalk.inputs.scalars import whole_number
from temperwalk.markov.archive import Archive, Replica
from temperwalk.markov.metropolis import Metropolis
from temperwalk.markov.model import Model
from temperwalk.markov.walker import Walker
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.run import Run
from temperwalk.runtime.seeds import checked_seed
from temperwalk.solvers.pilot import PilotRun

_RUNS_TO_AGREE = 4


@attrs.define(eq=False, slots=False)
class Setup(abc.ABC):
    """The part of a `Solver` that comes before the search. The options are described there."""

    model: Model
    seed: int = attrs.field(default=0, converter=checked_seed, kw_only=True)
    temperatures: np.ndarray | None = attrs.field(default=None, kw_only=True)
    walker: Any = attrs.field(default=Metropolis, kw_only=True)
    engine: str = attrs.field(default="auto", converter=check_engine, kw_only=True)
    runs: int | None = attrs.field(default=None, kw_only=True)
    workers: int | None = attrs.field(default=None, kw_only=True)
    executor: Any = attrs.field(default=None, converter=check_executor, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise TypeError(f"model must be an instance of a temperwalk.Model subclass, not {self.model!r}")
        if not callable(self.walker) and not isinstance(self.walker, Walker):
            raise TypeError(f"walker must be a Walker subclass, an instance or a factory, not {self.walker!r}")
        for name in ("runs", "workers"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 1, 10_000)

    @abc.abstractmethod
    def make_run(self, model: Model, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        """Set up one independent run. `starts` may be empty."""

    def _run_count(self, limits: Limits) -> int:
        if self.runs is not None:
            return self.runs
        if limits.max_sweeps is None and limits.time_limit is not None and not limits.finite:
            return self.workers or (1 if self.executor is None else dispatcher_for(self.executor).capacity)
        return _RUNS_TO_AGREE if limits == Limits() else 1

    def _next_model(self, runs: list[Run]) -> Model:
        if runs and self.executor is not None:  # A worker process has its own copy anyway.
            return private_copy(self.model) if uses_threads(self.executor) else self.model
        shared = not runs or (self.workers or 1) == 1
        return self.model if shared else for_another_thread(self.model, runs[0].archive.copy_bytes)

    def _make_runs(self, starts: list[Replica], top: int, limits: Limits, deadline: float) -> list[Run]:
        runs: list[Run] = []
        for index in range(self._run_count(limits)):
            if runs and time.perf_counter() > deadline:
                break
            turn = index % max(len(starts), 1)  # Each run begins with another of the starts.
            states = [start.state for start in starts[turn:] + starts[:turn]]
            runs.append(self.make_run(self._next_model(runs), self.stream(index), states, top))
        for start in starts:
            if start.cost < runs[0].archive.threshold:
                runs[0].archive.offer(start)
        return runs

    def scouting_run(
        self, kind: Any, model: Model, rng: np.random.Generator, starts: list[Any], top: int, **fields: Any
    ) -> Any:
        """Return a run of this kind, with its first walker set to scout."""
        first = 1.0 if self.temperatures is None else float(self.temperatures[0])
        walker = self.new_walker(model, rng, first, starts[0] if starts else None)
        archive = Archive.like(model, walker.state(), top)
        scout = PilotRun.start(walker, archive, fields.get("searching", True))
        scale = abs(walker.cost())
        return kind(model=model, rng=rng, archive=archive, stage=scout, scale=scale, starts=starts, **fields)

    def stream(self, index: int) -> np.random.Generator:
        """Return the random stream of one run."""
        return np.random.Generator(np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(index,))))

    def blank_walker(self) -> Walker:
        """Return a walker of the chosen kind, not yet set up."""
        if isinstance(self.walker, Walker):
            borrowed = [getattr(self.walker, name, None) for name in ("model", "rng", "archive")]
            walker = copy.deepcopy(self.walker, {id(each): each for each in borrowed})
        else:
            walker = self.walker()
        if not isinstance(walker, Walker):
            raise TypeError(f"walker must make a temperwalk.Walker, not a {type(walker).__name__}")
        return walker

    def new_walker(self, model: Model, rng: np.random.Generator, temperature: float, state: Any = None) -> Walker:
        """Return a walker of the chosen kind, set up and ready to step."""
        walker = self.blank_walker()
        walker.set_model(model)
        walker.set_rng(rng)
        walker.set_temperature(temperature)
        if state is None:
            walker.init()
        else:
            walker.init(state)
        return walker
