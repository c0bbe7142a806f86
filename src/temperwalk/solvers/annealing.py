"""Simulated annealing."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.model import Model
from temperwalk.markov.walker import Walker
from temperwalk.runtime.run import Run, Stage
from temperwalk.solvers import tuning
from temperwalk.solvers.base import Solver, optional_count
from temperwalk.solvers.pilot import PilotRun, climb_rates
from temperwalk.solvers.temperatures import checked_schedule

_LEVELS, _FIRST_STEPS, _USUAL_SWEEPS = 32, 4096, 1000
_ANNEALS_A_ROUND = 3


@attrs.define(eq=False, slots=False, kw_only=True)
class Anneal(Stage):
    """One walker that spends the sweeps from `begun` to `until` evenly on the temperatures of `schedule`."""

    walker: Walker
    schedule: np.ndarray
    climbs: np.ndarray  # at each temperature
    begun: int = 0

    def active_walkers(self) -> list[Walker]:
        return [self.walker]

    def advance(self, steps: int) -> int:
        made, walker = 0, self.walker
        while made < steps and self.may_go_on():
            level = (self.sweeps - self.begun) * len(self.schedule) // (self.until - self.begun)
            if not walker.mid_sweep():
                walker.set_temperature(self.next_temperature(level))
            climbs = walker.acceptance.climbs
            made += walker.continue_sweep(steps - made)
            self.climbs[level] += walker.acceptance.climbs - climbs
            self.sweeps += 0 if walker.mid_sweep() else 1
        return made

    def next_temperature(self, level: int) -> float:
        return self.schedule[level]


@attrs.define(eq=False, slots=False, kw_only=True)
class AnnealingRun(Run):
    """A scout, unless the schedule is given, and then one anneal after another, each from a new state."""

    anneals: int = 0

    def next_stage(self, solver: "SimulatedAnnealing") -> None:
        stage: Any = self.stage
        self.audit(stage.walker.replica)
        self.anneals += 0 if isinstance(stage, PilotRun) else 1
        # Rounds double in length, whether by longer anneals or by more of them.
        self.rounds += self.anneals % _ANNEALS_A_ROUND == 0 if solver.lengthens else self.anneals.bit_count() <= 1
        self.finished = self.anneals == solver.restarts
        if self.finished:
            return
        start = self.starts[self.anneals] if self.anneals < len(self.starts) else None
        walker = solver.new_walker(self.model, self.rng, 1.0, start)
        if solver.temperatures is not None:
            return self.begin(walker, solver.temperatures, solver.sweeps)
        if isinstance(stage, PilotRun):
            ends = stage.cold, stage.hot
            length = _LEVELS * max(1, _FIRST_STEPS // _LEVELS // stage.walker.steps_per_sweep())
        else:
            length = stage.until - stage.begun
            rates = (stage.climbs[::-1] + 0.5) * len(stage.schedule) / stage.walker.acceptance.proposals
            ends = tuning.moved_ends(
                stage.schedule[::-1],
                rates,
                climb_rates(stage.walker, True, self.rounds),
                stage.walker.acceptance.largest_change,
            )
            length = _LEVELS * math.ceil(length / _LEVELS * 2 ** (1 / _ANNEALS_A_ROUND))
        length = solver.sweeps or (length if solver.lengthens else _USUAL_SWEEPS)
        return self.begin(walker, np.array(tuning.geometric(*ends, min(_LEVELS, length))[::-1]), length)

    def begin(self, walker: Walker, schedule: np.ndarray, sweeps: int | None) -> None:
        """Start an anneal."""
        walker.join(self.archive, searching=True)
        done = self.stage.sweeps
        self.stage = Anneal(
            archive=self.archive,
            walker=walker,
            schedule=schedule,
            climbs=np.zeros(len(schedule), np.int64),
            begun=done,
            sweeps=done,
            until=done + (sweeps or len(schedule)),
        )

    def diagnostics(self) -> dict[str, Any]:
        if not isinstance(self.stage, Anneal):
            return {"temperatures": [], "anneals": 0, "anneal_sweeps": 0}
        length = self.stage.until - self.stage.begun
        return {"temperatures": self.stage.schedule.tolist(), "anneals": self.anneals, "anneal_sweeps": length}


@attrs.define(eq=False, slots=False)
class SimulatedAnnealing(Solver):
    """One walker that cools slowly, again and again.

    Parameters
    ----------
    model : Model
    temperatures : sequence of float, optional
        The schedule, which is never changed; one that only rises is run from its hot end. By default it is
        geometric, between ends that are chosen and adapted.
    sweeps : int, optional
        The length of one anneal, shared evenly among the temperatures. By default a given schedule gets a sweep for
        each. Automatic anneals grow in length, or take 1000 sweeps if `restarts` is given.
    restarts : int, optional
        The number of anneals in a run. By default they go on until a limit or the stopping rule ends the search.
    seed, walker, engine, runs, workers, executor
        As for every `Solver`.
    """

    temperatures: np.ndarray | None = attrs.field(
        default=None, converter=attrs.converters.optional(checked_schedule), kw_only=True
    )
    sweeps: int | None = attrs.field(default=None, validator=optional_count, kw_only=True)
    restarts: int | None = attrs.field(default=None, validator=optional_count, kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.temperatures is not None and self.sweeps and self.sweeps < len(self.temperatures):
            raise ValueError(f"sweeps is {self.sweeps}, too few to visit {len(self.temperatures)} temperatures")

    @property
    def lengthens(self) -> bool:
        """Whether each anneal is longer than the last."""
        return self.temperatures is None and self.sweeps is None and self.restarts is None

    def is_finite(self) -> bool:
        return self.restarts is not None

    def steps_per_sweep(self, sweep_size: int) -> int:
        return sweep_size

    def make_run(self, model: Model, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        run = self.scouting_run(AnnealingRun, model, rng, starts, top)
        if self.temperatures is not None:
            run.begin(run.stage.walker, self.temperatures, self.sweeps)
        return run
