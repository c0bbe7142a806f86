"""One independent run of a solver, and the loop in which its walkers sweep until they have to pause."""

import math
from collections.abc import Iterable
from typing import Any, Self

import attrs
import numpy as np

from temperwalk.engine import attributes
from temperwalk.engine.checks import RecordedCall
from temperwalk.markov.archive import Archive, Replica, replica_of
from temperwalk.markov.composite import CompositeModel
from temperwalk.markov.constrained import checked_violation
from temperwalk.markov.differences import subtracts_costs
from temperwalk.markov.interfaces import CachingModel
from temperwalk.markov.model import (
    Model,
    ModelError,
    check_moves_in_place,
    checked_cost,
    copyable,
    cost_or_inf,
    random_start,
)
from temperwalk.markov.walker import Walker

UNLIMITED = 1 << 62  # sweeps, as a number that compiled code can hold
_FINISHED = -1  # stands in `Stage.until` for the end of a run
_FIRST_ROUND_SWEEPS = 8  # The first round is short, so that an easy problem ends soon.
_FIRST_ROUND_STEPS = 1024  # Fewer steps than this can't measure an acceptance rate.
_VIOLATION_ROUNDING = 1e-6  # of the largest violation, which leaves room for sums in single precision


def first_round_sweeps(walker: Walker) -> int:
    return max(_FIRST_ROUND_SWEEPS, _FIRST_ROUND_STEPS // max(1, walker.steps_per_sweep()))


def start_for(model: Model, rng: np.random.Generator, state: Any) -> Any:
    """Return what to pass to ``walker.init``, which would otherwise spend draws on finding a feasible state."""
    return random_start(model, rng)[0] if state is None and model._has_violations else state


@attrs.define(eq=False, slots=False)
class Stage:
    """The part of an algorithm that gets compiled: each walker makes a sweep, `after_sweep` runs, and so on.

    Keep all of a run's progress in its attributes. It can then pause after any step, for limits, callbacks, Ctrl-C
    and checkpoints, and its result doesn't depend on where it paused.

    Parameters
    ----------
    walkers : list of Walker
        The one that `Solver.first_stage` got, and any from `Solver.add_walker`.

    Attributes
    ----------
    sweeps : int
        How many each walker has made. `max_sweeps` limits this.
    """

    walkers: list[Walker]
    archive: Archive = attrs.field(init=False, repr=False)
    sweeps: int = attrs.field(default=0, kw_only=True)
    slot: int = attrs.field(default=0, init=False)  # of the walker whose turn it is
    until: int = attrs.field(default=UNLIMITED, kw_only=True)  # the sweeps at which Python takes over
    limit: int = attrs.field(default=UNLIMITED, init=False)  # the caller's limit on sweeps

    # The engine plans for these attributes even if a stage doesn't use them, so all share a walker's compiled code.
    __reads__ = (
        "accept",
        "best_transition",
        "changed_items",
        "clear",
        "listing_shape",
        "random_transition",
        "scan",
        "set_temperature",
    )
    __stores__ = ("replica",)

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.walkers, list) and self.walkers and isinstance(self.walkers[0], Walker)):
            raise TypeError(f"a Stage takes a list of walkers, such as [walker], not {self.walkers!r}")
        self.archive = self.walkers[0].archive

    @property
    def walker(self) -> Walker:
        """The first walker."""
        return self.walkers[0]

    @walker.setter
    def walker(self, walker: Walker) -> None:
        self.walkers[0] = walker

    def after_sweep(self) -> None:
        """Do what the algorithm does once every walker has made a sweep. This is compiled."""

    def after_round(self) -> None:
        """Do what needs Python, such as `restart`. Each round is as long as all before it together."""

    def diagnostics(self) -> dict[str, Any]:
        """Return figures for ``result.diagnostics``, as plain JSON types."""
        return {}

    def restart(self, walker: Walker, state: Any = None) -> None:
        """Start a walker afresh from `state`, or from a random feasible state. Call this in `after_round`."""
        earlier = walker._penalties, walker._sweep
        walker.init(start_for(walker.model, walker.rng, state))
        walker.join(self.archive, searching=True)
        walker._carry_on(*earlier)

    def finish(self) -> None:
        """End this run."""
        self.until = _FINISHED

    def advance(self, steps: int) -> int:
        """Make about `steps` steps, or fewer if the stage has to pause, and return how many."""
        made = 0
        while self.may_go_on():
            if self.slot == len(self.walkers):
                self.slot = 0
                self.count_sweep()
                self.after_sweep()
            elif made < steps:
                walker = self.walkers[self.slot]
                if not walker.mid_sweep():
                    self.prepare_sweep(walker)
                made += walker.continue_sweep(steps - made)
                self.slot += 0 if walker.mid_sweep() else 1
            else:
                break
        return made

    def prepare_sweep(self, walker: Walker) -> None:
        """Get a walker ready for its sweep."""

    def count_sweep(self) -> None:
        self.sweeps += 1

    def may_go_on(self) -> bool:
        return self.sweeps < self.until and self.sweeps < self.limit and not self.archive.pause

    @property
    def over(self) -> bool:
        return self.sweeps >= self.until

    def active_walkers(self) -> list[Walker]:
        """Return the walkers that hold the run's states."""
        return self.walkers


@attrs.define(eq=False, slots=False, kw_only=True)
class Run:
    """A series of stages with one random stream and one archive. What happens between stages is plain Python.

    A run is divided into rounds, after each of which the stopping rule compares it with the others. This class keeps
    to one stage, in rounds that double in length.
    """

    model: Model
    rng: np.random.Generator
    archive: Archive
    stage: Stage
    starts: list[Any] = attrs.field(factory=list)
    rounds: int = 0
    proposals: int = 0
    scale: float = 0.0  # the largest cost or change of cost seen, which sets the size of rounding errors
    finished: bool = False
    seconds_left: float = math.inf  # when the last stage ended, if only the clock limits the search
    has_target: bool = False
    refutation: str = ""  # how it is known that no state is feasible, which ends the search
    remedy: str = ""  # what the caller can do if none is found

    searching = True  # False in a class that samples

    @classmethod
    def at(cls, stage: Stage, **fields: Any) -> Self:
        """Return a run that begins with `stage`."""
        walker = stage.walker
        scale = max(abs(each.replica.cost) for each in stage.walkers)
        return cls(model=walker.model, rng=walker.rng, archive=stage.archive, stage=stage, scale=scale, **fields)

    def next_stage(self, solver: Any) -> None:
        """Set up what follows the stage that is over. If the stage is still over afterwards, this is called again."""
        stage = self.stage
        self.audit(*(walker.replica for walker in stage.walkers))
        self.rounds += 1
        if stage.until != _FINISHED:
            stage.until = max(2 * stage.sweeps, 1)
            stage.after_round()
            self.scale = max(self.scale, *(abs(walker.replica.cost) for walker in stage.walkers))
        self.finished = stage.until == _FINISHED

    def diagnostics(self) -> dict[str, Any]:
        """Return this run's figures."""
        return self.stage.diagnostics()

    def recorded_calls(self) -> Iterable[RecordedCall]:
        """Give the calls whose results it has kept for the caller, in the order in which to check them."""
        return ()

    def shortcuts(self) -> list[str]:
        """Name what it has used in place of single random proposals."""
        return [name for walker in self.stage.active_walkers() for name in walker.shortcuts()]

    @property
    def steps(self) -> float:
        """The proposals, in units of the first walker's steps."""
        return self.proposals

    @property
    def work(self) -> float:
        """The steps, weighted up where a sweep covers a large state in few steps, as a scan does."""
        walker = self.stage.active_walkers()[0]
        if isinstance(self.model, CompositeModel) or not (walker.scans() or hasattr(self.model, "sweep_size")):
            return self.steps  # The rest of such a state is caches.
        return self.steps * max(1, self.archive.copy_bytes / (16 * walker.steps_per_sweep()))

    @property
    def effort(self) -> float:
        """The proposals, weighted up where each is expensive to evaluate."""
        return self.proposals * self.stage.active_walkers()[0].step_effort()

    def offer(self, state: Any) -> float:
        """Have the model score a state that no walker has reached. Return its cost, or +inf if it is infeasible."""
        replica = replica_of(self.model, state, cost_or_inf(self.model, state))
        if replica.cost < self.archive.threshold:
            self.archive.offer(replica)
        return replica.cost if getattr(replica, "violation", 0) <= 0 else math.inf

    def true_cost(self, replica: Replica) -> float:
        """Recompute the cost of `replica`, and raise if its running cost is off by more than rounding."""
        if self.model._has_violations:
            self._check_violation(replica)
        cost = checked_cost(self.model, replica.state)
        error = abs(cost - replica.cost)
        if not error <= 1e-9 * abs(cost) and not error <= self._rounding(cost, replica.state):
            name = type(self.model).__name__
            if subtracts_costs(self.model):
                raise ModelError(
                    f"{name}.cost gave {replica.cost!r} and then {cost!r} for what should be one state. It must depend"
                    " on the state alone, and apply_transition must make the same change each time and change no more"
                )
            check_moves_in_place(self.model, replica.state)
            raise ModelError(
                f"{name}.cost_difference doesn't match {name}.cost: the differences add up to {replica.cost!r} for a"
                f" state that costs {cost!r}. It must return the change that apply_transition makes, and change nothing"
            )
        return cost

    def _check_violation(self, replica: Any) -> None:
        violation = checked_violation(self.model, replica.state)
        scale = max(abs(violation), *(walker._penalties.largest_violation for walker in self.stage.active_walkers()))
        if abs(violation - replica.violation) > _VIOLATION_ROUNDING * max(scale, 1.0):
            name = type(self.model).__name__
            raise ModelError(
                f"{name}.violation is {violation!r} for a state whose moves added up to {replica.violation!r}. It must"
                " depend on the state alone, and any violation_difference must return the change that a move makes"
            )

    def audit(self, *replicas: Replica) -> None:
        """Check the running cost of the archive's entries and of `replicas`, and clear their rounding errors."""
        for walker in self.stage.active_walkers():
            self.scale = max(self.scale, walker.acceptance.largest_change)
        for replica in (*self.archive.ranked(), *replicas):
            replica.cost = self.true_cost(replica)
        self.archive.rank()
        self.check_copyable()
        if subtracts_costs(self.model):
            walkers = self.stage.active_walkers()
            if walkers[0].steps_per_sweep() and not any(walker.acceptance.largest_change for walker in walkers):
                check_moves_in_place(self.model, walkers[0].state())

    def check_copyable(self) -> None:
        """Raise if a move has made one part of a state a view of another."""
        copyable(self.stage.active_walkers()[0].state())

    def _rounding(self, cost: float, state: Any) -> float:
        scale = max(
            abs(cost), self.scale, *(walker.acceptance.largest_change for walker in self.stage.active_walkers())
        )
        values = [*attributes(self.model).values(), *attributes(state).values(), state, self.model.cost(state)]
        if any(getattr(value, "dtype", None) in (np.float32, np.float16) for value in values):
            return scale * (1e-4 + 1e-6 * self.proposals**0.5)
        drift = 1e-15 * self.proposals
        cached = self.model.largest_cached_term() if isinstance(self.model, CachingModel) else 0.0
        return scale * (1e-9 + drift) + cached * (1e-13 + drift)
