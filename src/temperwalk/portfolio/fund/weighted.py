"""Choosing exactly k assets and their weights together, by swaps that keep every limit."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import clone, copy_record
from temperwalk.markov.model import checked_difference, fixed
from temperwalk.models.cheapest import any_under
from temperwalk.models.subset.base import SubsetModel
from temperwalk.models.subset.swaps import Subset
from temperwalk.portfolio.fund.qp import MOST_PENALTY, QP
from temperwalk.portfolio.fund.screening import CHANGES, estimate_entries, new_regression, regress
from temperwalk.portfolio.problem.building import INDEFINITE, checked_bounds
from temperwalk.portfolio.problem.problem import Problem
from temperwalk.validation.coefficients import labelled_pair, symmetrised
from temperwalk.validation.definiteness import is_indefinite
from temperwalk.validation.scalars import real_number, whole_number

_MOST_TRIES = 4  # A scan solves this many swaps of one member. The bounds rank them, so later ones seldom pass.


@attrs.define(eq=False)
class Allocation(Subset):
    """A choice of k assets with their best weights, which ``model.weights(state)`` returns.

    Attributes
    ----------
    x, members, selected, unselected : ndarray
        As in a `Selection`.
    values, value
        The solution of the QP of `selected`, and its objective.
    regression : ndarray
        Working space for the bounds on swaps.
    bound : float
        Unless it is NaN, `cost_difference` returns this lower bound without solving the swap.
    trial_swap, trial_values, trial_value
        The two assets of the swap that a scan solved last, or −1, and its solution. It needn't be solved again.
    """

    values: np.ndarray = attrs.field(repr=False)
    value: float = attrs.field(repr=False)
    regression: np.ndarray = attrs.field(repr=False)
    bound: float = attrs.field(repr=False)
    trial_swap: np.ndarray = attrs.field(repr=False)
    trial_values: np.ndarray = attrs.field(repr=False)
    trial_value: float = attrs.field(repr=False)

    def has_tried(self, old: int, new: int) -> bool:
        return self.trial_swap[0] == old and self.trial_swap[1] == new


@attrs.define(eq=False, slots=False)
class WeightedPortfolioModel(SubsetModel):
    """Minimise risk_aversion·w'Σw − μ'w over exactly `k` assets, whose weights are bounded and sum to 1.

    A state is a choice of assets, and its cost is the objective at their best weights. A transition holds two
    positions, in ``state.selected`` and ``state.unselected``, whose assets change places.

    Parameters
    ----------
    mu : array_like, shape (n,)
        Expected returns.
    sigma : array_like, shape (n, n)
        Their covariance, which must be positive semidefinite and may be singular. Labelled inputs are aligned by label.
    risk_aversion : float
        The multiple of the variance in the objective.
    k : int
        How many assets to hold.
    min_weight, max_weight : float
        The bounds on each chosen asset's weight. With a floor of 0, a chosen asset may get none.
    constraints : sequence of Constraint, optional
        Limits on which assets are chosen.
    """

    mu: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    sigma: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    risk_aversion: float = attrs.field(on_setattr=fixed)
    k: int = attrs.field(on_setattr=fixed)
    min_weight: float = attrs.field(default=0.0, on_setattr=fixed)
    max_weight: float = attrs.field(default=1.0, on_setattr=fixed)
    qp: QP = attrs.field(init=False, repr=False)
    _penalties: np.ndarray = attrs.field(init=False, repr=False)

    _steps_an_item = 1

    def __attrs_post_init__(self) -> None:
        aversion = real_number("risk_aversion", self.risk_aversion, 0)
        mu, sigma, labels = labelled_pair(self.mu, self.sigma, "mu", "sigma")
        n = len(mu)
        k = whole_number("k", self.k, 1, n)
        floor, cap = checked_bounds(k, self.min_weight, self.max_weight)
        sigma = symmetrised(sigma, name="sigma", labels=labels, must_be_symmetric=True)
        problem = attrs.evolve(
            Problem.of_sets(sigma, -mu, k),
            risk_aversion=aversion,
            multiple=1.0,
            equal=False,
            floor=np.full(n, floor),
            cap=np.full(n, cap),
            required=np.ones(n, bool),  # A walker may hold any asset, so the QP's units have to suit outliers too.
        )
        self.qp = QP.of(problem, np.arange(n))
        if is_indefinite(sigma):
            raise ValueError(INDEFINITE)
        self._penalties = np.full(self.qp.limit_count, MOST_PENALTY)
        mu.flags.writeable = self._penalties.flags.writeable = False
        for name, value in ("mu", mu), ("sigma", sigma), ("risk_aversion", aversion), ("k", k):
            object.__setattr__(self, name, value)
        self._set_up(n, k, labels)
        for each in self.checked_constraints:
            if getattr(each, "on_names", True) is False:
                raise ValueError(f"{type(each).__name__} limits weights, so pass it to select_portfolio or a FundModel")

    def _may_pivot_on_outsiders(self) -> bool:
        return False  # The bounds are those of one member's swaps.

    def weights(self, state: Allocation) -> np.ndarray:
        """Return a weight for every asset, in the order of `mu`."""
        weights = np.zeros(self.n)
        weights[state.selected] = state.values[1 : 1 + self.k]
        return weights

    def make_state(self, start: Any) -> Allocation:
        """Return the state for k labels or indices, a boolean mask, a 0/1 vector or the state of any subset model."""
        indices = self._checked_indices(start)
        if not isinstance(start, Allocation):
            return self.selection(indices)
        state = clone(start)  # Transitions keep their meaning, and a subclass of the state keeps its own fields.
        self._swaps.adopt(state)
        state.bound = math.nan
        state.trial_swap[0] = -1
        state.value = self._solve(state.selected, state.values)
        return state

    def selection(self, indices: np.ndarray) -> Allocation:
        chosen = Subset(*self._swaps.empty_fields(self.k))
        self._swaps.assign(chosen, indices)
        values = self.qp.first_values(chosen.selected, self.k)
        state = Allocation(
            **attrs.asdict(chosen, recurse=False),
            values=values,
            value=0.0,
            regression=new_regression(self.k, self.n),
            bound=math.nan,
            trial_swap=np.full(2, -1),
            trial_values=np.zeros_like(values),
            trial_value=0.0,
        )
        state.value = self._solve(state.selected, state.values)
        return state

    def _solve(self, selected: np.ndarray, values: np.ndarray) -> float:
        self.qp.optimise(selected, values, self._penalties)
        return self._objective(selected, values)

    def _objective(self, selected: np.ndarray, values: np.ndarray) -> float:
        breaches = np.empty(len(self._penalties))
        return self.qp.scale * self.qp.evaluate(selected, values, self._penalties, breaches)

    def _set_cost(self, state: Allocation) -> float:
        return self._objective(state.selected, state.values)

    def _swap_cost(self, state: Allocation, old: int, new: int) -> float:
        if not math.isnan(state.bound):
            return state.bound
        if state.has_tried(old, new):
            return state.trial_value - state.value
        return self._solve_swap(state, state.position_of(old), new, state.values.copy()) - state.value

    def _solve_swap(self, state: Allocation, position: int, new: int, values: np.ndarray) -> float:
        selected = state.selected.copy()
        selected[position] = new
        return self._solve(selected, values)

    def apply_transition(self, state: Allocation, transition: Any) -> None:
        self._try_swap(state, transition[0], state.unselected[transition[1]])
        self._swaps.swap(state, transition[0], transition[1])
        copy_record(state.trial_values, state.values)
        state.value = state.trial_value
        state.trial_swap[0] = -1

    def _try_swap(self, state: Allocation, position: int, new: int) -> None:
        if not state.has_tried(state.selected[position], new):
            copy_record(state.values, state.trial_values)
            state.trial_value = self._solve_swap(state, position, new, state.trial_values)
            state.trial_swap[0] = state.selected[position]
            state.trial_swap[1] = new

    def swap_costs(self, state: Allocation, pivot: int, first: int, stop: int) -> np.ndarray:
        """Return lower bounds on the cost differences. Swaps that are cheap enough by those are then solved."""
        return self._lower_bounds(state, pivot)[first:stop]

    def _lower_bounds(self, state: Allocation, pivot: int) -> np.ndarray:
        qp = self.qp
        selected = state.selected
        regression = state.regression
        if not state.rows_ready:
            regress(qp, selected, state.values, self._penalties, regression, 0.0)
            state.rows_ready = True
        estimate_entries(qp, selected, state.values, regression, state.position_of(pivot), qp.scale)
        bounds = regression[CHANGES]
        for member in selected:
            bounds[member] = math.inf
        for banned in state.unselected[self._swaps.addable :]:
            bounds[banned] = math.inf
        return bounds

    def _looped_row(self, state: Allocation, pivot: int, first: int, stop: int) -> np.ndarray:
        """Bound a subclass's cost differences, by running its method with each bound in place of a solved QP."""
        bounds = self._lower_bounds(state, pivot)
        row = state.row[: stop - first]
        relaxed = self._swaps.relax(state, True)
        for item in range(first, stop):
            row[item - first] = state.bound = bounds[item]
            if bounds[item] < math.inf:
                row[item - first] = checked_difference(
                    self, state, self._swap_of(state, state.position_of(pivot), item)
                )
        state.bound = math.nan
        self._swaps.relax(state, relaxed)
        return row

    def _exact_cost(self, state: Allocation, position: int, partner: int, entry: float) -> float:
        self._try_swap(state, position, partner)
        return checked_difference(self, state, self._swap_of(state, position, partner))

    def _partner_under(
        self, state: Allocation, position: int, row: np.ndarray, first: int, threshold: float, draw: float
    ) -> int:
        """Solve a few of the swaps whose bounds are under the threshold: one at random, and then the least."""
        tries = 0
        while tries < _MOST_TRIES:
            place = int(row.argmin()) if tries else any_under(row, threshold, draw)
            if place < 0 or not row[place] < threshold:
                break
            row[place] = math.inf
            if self._swaps.violation_after(state, state.selected[position], first + place) == 0:
                if self._exact_cost(state, position, first + place, 0.0) < threshold:
                    return first + place
                tries += 1
        return -1
