"""Tabu search with restarts."""

import math
from collections.abc import Callable

import attrs

from temperwalk.heuristics.listing import can_list
from temperwalk.heuristics.tabu import OPTIONS, UNLISTED, Tabu
from temperwalk.markov.walker import Walker
from temperwalk.runtime.options import optional_count, warn_of_no_effect
from temperwalk.runtime.run import Stage
from temperwalk.runtime.tags import stored_as
from temperwalk.solvers.base import Solver

_LEAST_SWEEPS = 256  # A shorter walk has more to gain from going on.


@attrs.define(eq=False, slots=False)
class TabuWalk(Stage):
    """Goes on while its rounds improve the incumbent, and starts afresh after one that doesn't."""

    last_best: float = math.inf

    def after_round(self) -> None:
        if self.sweeps >= _LEAST_SWEEPS and self.archive.best_cost >= self.last_best:
            self.restart(self.walker)
        self.last_best = self.archive.best_cost


@attrs.define(eq=False, slots=False)
class TabuSearch(Solver):
    """A solver that always makes the best move that doesn't undo a recent one, even uphill. It needs no temperature.

    It evaluates all the moves of a `ListingModel`, and a random sample of any other model's.

    Parameters
    ----------
    model : Model
    tenure, patience, breadth : int, optional
        As for `Tabu`.
    walker : Tabu subclass, instance or factory, default Tabu
    seed, engine, runs, workers, executor
        As for every `Solver`.
    """

    walker: Walker | Callable[[], Walker] = attrs.field(default=Tabu, kw_only=True)
    tenure: int | None = attrs.field(default=None, validator=optional_count, kw_only=True)
    patience: int | None = attrs.field(default=None, validator=optional_count, kw_only=True)
    breadth: int | None = attrs.field(default=None, validator=optional_count, kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.blank_walker()  # A walker of the wrong kind shows now.
        if self.breadth and not can_list(self.model):
            warn_of_no_effect("breadth", UNLISTED)

    def first_stage(self, walker: Walker) -> Stage:
        return TabuWalk([walker])

    def blank_walker(self) -> Walker:
        walker = super().blank_walker()
        if not isinstance(walker, Tabu):
            raise TypeError(f"the walker of a TabuSearch must be a temperwalk.Tabu, not a {type(walker).__name__}")
        for name in OPTIONS:
            if getattr(self, name) is not None:
                setattr(walker, name, getattr(self, name))
        return walker


stored_as(TabuWalk, "tabu_walk")
