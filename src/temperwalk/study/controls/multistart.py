"""A solver that gives one walker a new random start whenever it comes to rest."""

from typing import Any

import attrs
import numpy as np

from temperwalk.markov.overrides import overridden
from temperwalk.markov.walker import Walker
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.runtime.run import UNLIMITED, Run, Stage
from temperwalk.solvers.base import Solver
from temperwalk.study.controls.walkers import Pick


@attrs.define(eq=False, slots=False, kw_only=True)
class Attempts(Stage):
    """Draws its own starts up to number `last`. It is over when the walker rests after that one."""

    last: int
    begun: int = 1

    def advance(self, steps: int) -> int:
        made = 0
        walker: Pick = self.walkers[0]  # type: ignore[assignment]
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

    def first_stage(self, walker: Walker) -> Stage:
        own_starts = overridden(walker.model, "random_state", since=ExactKQuadraticModel)
        return Attempts([walker], last=1 if own_starts else min(self.attempts or UNLIMITED, UNLIMITED))

    def make_run(self, model: Any, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        return MultistartRun.at(self.first_stage(self.first_walker(model, rng, [], top, searching=False)))
