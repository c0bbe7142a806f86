"""One independent run of a solver, as the run loop sees it."""

import abc
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import attributes
from temperwalk.markov.archive import Archive, Replica
from temperwalk.markov.model import Model, ModelError, checked_cost
from temperwalk.markov.walker import Walker

UNLIMITED = 1 << 62


@attrs.define(eq=False, slots=False, kw_only=True)
class Stage(abc.ABC):
    """A stretch of a run that gets compiled. It can pause after any step, and its course doesn't depend on where.

    It is over when `sweeps` reaches `until`. The run loop sets `limit` to end it sooner.
    """

    archive: Archive
    sweeps: int = 0
    until: int = UNLIMITED
    limit: int = UNLIMITED

    @abc.abstractmethod
    def advance(self, steps: int) -> int:
        """Make about `steps` steps, or fewer if the stage has to pause, and return how many."""

    @abc.abstractmethod
    def active_walkers(self) -> list[Walker]:
        """Return the walkers that it drives."""

    @property
    def over(self) -> bool:
        return self.sweeps >= self.until

    def may_go_on(self) -> bool:
        return self.sweeps < self.until and self.sweeps < self.limit and not self.archive.pause


@attrs.define(eq=False, slots=False, kw_only=True)
class Run(abc.ABC):
    """A series of stages with one random stream and one archive. What happens between stages is plain Python.

    A run is divided into rounds, after each of which the stopping rule compares it with the others.
    """

    model: Model
    rng: np.random.Generator
    archive: Archive
    stage: Stage
    starts: list[Any] = attrs.field(factory=list)
    searching: bool = True  # False in sampling
    rounds: int = 0
    proposals: int = 0
    scale: float = 0.0  # the largest cost or change of cost seen, which sets the size of rounding errors
    finished: bool = False

    @abc.abstractmethod
    def next_stage(self, solver: Any) -> None:
        """Follow the stage that is over with the next. Long work is done a piece a call, leaving the stage over."""

    @abc.abstractmethod
    def diagnostics(self) -> dict[str, Any]:
        """Return this run's figures."""

    @property
    def steps(self) -> float:
        """The proposals, in units of the first walker's steps."""
        return self.proposals

    @property
    def work(self) -> float:
        """The steps, weighted up where a sweep covers a large state in few steps, as a scan does."""
        size = self.stage.active_walkers()[0].steps_per_sweep()
        return self.steps * max(1, self.archive.copy_bytes / (16 * size))

    def true_cost(self, replica: Replica) -> float:
        """Recompute the cost of `replica`, and raise if its running cost is off by more than rounding."""
        cost = checked_cost(self.model, replica.state)
        error = abs(cost - replica.cost)
        if not error <= 1e-9 * abs(cost) and not error <= self._rounding(cost, replica.state):
            name = type(self.model).__name__
            raise ModelError(
                f"{name}.cost_difference doesn't match {name}.cost: the differences add up to {replica.cost!r} for a"
                f" state that costs {cost!r}. It must return the change that apply_transition makes, and change nothing"
            )
        return cost

    def audit(self, *replicas: Replica) -> None:
        """Check the running cost of the archive's entries and of `replicas`, and clear their rounding errors."""
        for walker in self.stage.active_walkers():
            self.scale = max(self.scale, walker.acceptance.largest_change)
        for replica in (*self.archive.ranked(), *replicas):
            replica.cost = self.true_cost(replica)
        self.archive.rank()

    def _rounding(self, cost: float, state: Any) -> float:
        scale = max(
            abs(cost), self.scale, *(walker.acceptance.largest_change for walker in self.stage.active_walkers())
        )
        values = [*attributes(self.model).values(), *attributes(state).values(), state, self.model.cost(state)]
        if any(getattr(value, "dtype", None) in (np.float32, np.float16) for value in values):
            return scale * (1e-4 + 1e-6 * self.proposals**0.5)
        return scale * (1e-9 + 1e-15 * self.proposals)
