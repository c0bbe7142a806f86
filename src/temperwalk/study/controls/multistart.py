"""A solver that gives one walker a new random start whenever it comes to rest."""

from typing import Any

import attrs
import numpy as np

from temperwalk.markov.archive import Archive
from temperwalk.markov.overrides import overridden
from temperwalk.markov.walker import Walker
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.runtime.run import UNLIMITED, Run, Stage
from temperwalk.solvers.base import Solver
from temperwalk.study.controls.walkers import Pick


@attrs.define(eq=False, slots=False, kw_only=True)
class Attempts(Stage):
    """Draws its own starts up to number `last`. It is over when the walker rests after that one."""

    walker: Pick
    last: int
    begun: int = 1

    def active_walkers(self) -> list[Walker]:
        return [self.walker]

    def advance(self, steps: int) -> int:
        made, walker = 0, self.walker
        while made < steps and self.may_go_on():
            if walker.at_rest():
                walker.restart(walker.rng.choice(walker.model.n, walker.model.k, replace=False))
                self.begun += 1
            made += walker.continue_sweep(1)
            self.sweeps += 0 if walker.mid_sweep() else 1
            if walker.at_rest():
                walker.report()
                self.until = 0 if self.begun >= self.last else self.until
        return made


@attrs.define(eq=False, slots=False, kw_only=True)
class MultistartRun(Run):
    """Supplies the starts of a model with a `random_state` of its own, which has to run in Python."""

    def next_stage(self, solver: "Multistart") -> None:
        stage: Any = self.stage
        self.audit(stage.walker.replica)
        self.finished = stage.begun == solver.attempts
        if not self.finished:
            stage.walker.restart(self.model.random_state(self.rng).members)
            stage.begun, stage.until = stage.begun + 1, UNLIMITED

    def diagnostics(self) -> dict[str, Any]:
        stage: Any = self.stage
        return {"starts": stage.begun, "local_accepts": stage.walker.acceptance.accepts}


@attrs.define(eq=False, slots=False)
class Multistart(Solver):
    """Runs a `Pick` or a `Descent` on an exact-K model from `attempts` starts, or until a limit ends the search."""

    attempts: int | None = attrs.field(default=None, kw_only=True)

    def is_finite(self) -> bool:
        return self.attempts is not None

    def steps_per_sweep(self, sweep_size: int) -> int:
        return sweep_size

    def make_run(self, model: Any, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        walker: Any = self.new_walker(model, rng, 1.0)
        archive = Archive.like(model, walker.state(), top)
        walker.join(archive)
        last = (
            1
            if overridden(model, "random_state", since=ExactKQuadraticModel)
            else min(self.attempts or UNLIMITED, UNLIMITED)
        )
        stage = Attempts(archive=archive, walker=walker, last=last)
        return MultistartRun(model=model, rng=rng, archive=archive, stage=stage, scale=abs(walker.cost()))
