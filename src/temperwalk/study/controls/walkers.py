"""Walkers on an exact-K model that come to rest, and then need a new start."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.archive import Archive
from temperwalk.markov.listing import can_list
from temperwalk.markov.model import checked_difference
from temperwalk.markov.overrides import overridden
from temperwalk.markov.walker import Walker
from temperwalk.models.subset.exact_k import ExactKQuadraticModel


@attrs.define(eq=False, slots=False)
class Pick(Walker):
    """Stays where it starts, so that its starts are the whole search."""

    model: Any = attrs.field(default=None, repr=False)
    idle_steps: int = attrs.field(default=0, init=False)

    def accept(self, cost_diff: float) -> bool:
        return False

    def make_step(self) -> None:
        self.idle_steps += 1

    def at_rest(self) -> bool:
        """Whether more steps from this start are of no use."""
        return self.idle_steps > 0

    def restart(self, members: np.ndarray) -> None:
        """Start again from these items."""
        self.model.assign(self.replica.state, members)
        self.replica.cost = float(self.model.cost(self.replica.state))
        self.idle_steps = 0
        self.report()


@attrs.define(eq=False, slots=False)
class Descent(Pick):
    """Takes the members in turn, and makes each one's best swap if that lowers the cost. A sweep sees every swap."""

    def join(self, archive: Archive, searching: bool = False, sweep_size: int | None = None) -> None:
        super().join(archive, searching, self.model.k)

    def accept(self, cost_diff: float) -> bool:
        # Without the margin, rounding could lead round and round among states of equal cost.
        return cost_diff < -1e-12 * max(abs(self.replica.cost), self.acceptance.largest_change)

    def make_step(self) -> None:
        cost_diff, transition = self.best_swap(self.sweep_position)
        if self.accept(cost_diff):
            self.move(transition, cost_diff)
            self.idle_steps = 0
        else:
            self.idle_steps += 1

    def at_rest(self) -> bool:
        return self.idle_steps >= self.model.k

    def best_swap(self, row: int) -> tuple[float, Any]:
        """Return the least cost difference among the swaps of one member, and that swap."""
        best = self.swap(row, 0)
        least = checked_difference(self.model, self.replica.state, best)
        for column in range(1, self.model.n - self.model.k):
            transition = self.swap(row, column)
            difference = checked_difference(self.model, self.replica.state, transition)
            if difference < least:
                least, best = difference, transition
        return least, best

    def swap(self, row: int, column: int) -> Any:
        return row, column


@attrs.define(eq=False, slots=False)
class ListedDescent(Descent):
    """The same descent, on a model that prices a member's swaps all at once."""

    def init(self, state: Any = None) -> None:
        super().init(state)
        self.none_tabu = np.zeros(self.model.n, np.int64)

    def best_swap(self, row: int) -> tuple[float, Any]:
        state = self.replica.state
        price, transition = self.model.best_transition(state, row, row + 1, 1, self.none_tabu, 0, math.inf)
        return checked_difference(self.model, state, transition) if price < math.inf else price, transition


@attrs.define(eq=False, slots=False)
class SampledDescent(Descent):
    """For a model with moves of its own, which can be drawn but not listed."""

    def swap(self, row: int, column: int) -> Any:
        return self.model.random_transition(self.replica.state, self.rng)


def descent_for(model: ExactKQuadraticModel) -> type[Descent]:
    """Return the quickest descent that leaves none of the model's code out."""
    if can_list(model):
        return ListedDescent
    return SampledDescent if overridden(model, "random_transition", since=ExactKQuadraticModel) else Descent
