"""Models that state a violation, and whose search may cross infeasible states."""

import math
from typing import Any, ClassVar, Self

from temperwalk.engine.graph import attributes, rebuilt
from temperwalk.engine.raising import raise_showing
from temperwalk.engine.records import begin_trial, end_trial
from temperwalk.markov.errors import ModelError, number_or_nan
from temperwalk.markov.interfaces import RestrictedModel

_BAD_VIOLATION = (
    "violation returned {} for the state {}. It must return a finite number, which is 0 or less for a feasible state"
)


class ConstrainedModel(RestrictedModel):
    """A model whose states may break constraints, by an amount that `violation` gives.

    A search may start at infeasible states and cross them, at a penalty that it tunes itself. It returns the best
    feasible state with its true cost, or raises `NoFeasibleStateError`. A sampler keeps to the feasible states.
    """

    _has_violations = True
    _sums_violations: ClassVar[bool | None] = True

    def violation(self, state: Any) -> float:
        """Return how far `state` is from feasible, computed from scratch. A result of 0 or less means feasible."""
        return 0.0

    def violation_difference(self, state: Any, transition: Any) -> float:
        """Return the violation after the move minus that before it. By default the move is made on a copy."""
        return violation_after(self, state, transition) - checked_violation(self, state)

    def for_sampling(self) -> Self:
        return self if self._must_be_feasible else rebuilt(type(self), attributes(self) | {"_must_be_feasible": True})


def checked_violation(model: Any, state: Any) -> float:
    """Return ``model.violation(state)``, which has to be a finite number."""
    violation = model.violation(state)
    if not abs(number_or_nan(violation)) < math.inf:
        raise_showing(ModelError, _BAD_VIOLATION, (violation, state))
    return number_or_nan(violation)


def violation_after(model: Any, state: Any, transition: Any) -> float:
    """Return the violation of the state that a move leads to, computed from scratch."""
    moved, saved = begin_trial(state)
    model.apply_transition(moved, transition)
    violation = checked_violation(model, moved)
    end_trial(moved, saved)
    return violation
