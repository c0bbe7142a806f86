"""Choosing exactly k of n items under a quadratic cost."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import clone, copy_record, same_content
from temperwalk.inputs.coefficients import labelled_pair, symmetrised
from temperwalk.inputs.items import subset_indices
from temperwalk.inputs.scalars import whole_number
from temperwalk.markov.listing import ListingModel
from temperwalk.markov.model import ModelError, fixed
from temperwalk.markov.sweeps import ScanningModel
from temperwalk.models.cheapest import cheapest_partner, pop_first, rank_leavers
from temperwalk.models.subset.kernels import add_row_difference, fill_gradient, replace_sorted, split, subset_cost
from temperwalk.models.subset.swap_scan import fill_entry_prices, outsider_under, place_of

_OVERFLOW = "a swap cost is not finite: the coefficients overflow, so scale them down"


@attrs.define(eq=False)
class Selection:
    """A choice of k items, with the caches that make swaps cheap.

    Attributes
    ----------
    x : ndarray
        The 0/1 vector.
    members : ndarray
        The chosen indices in ascending order.
    selected, unselected : ndarray
        The chosen and the other indices, in the order that a transition's positions refer to.
    gradient : ndarray
        2Qx + c.
    prices, ranks : ndarray
        Working space for pricing many swaps at once.
    """

    x: np.ndarray = attrs.field(repr=False)
    members: np.ndarray
    selected: np.ndarray = attrs.field(repr=False)
    unselected: np.ndarray = attrs.field(repr=False)
    gradient: np.ndarray = attrs.field(repr=False)
    prices: np.ndarray = attrs.field(repr=False)
    ranks: np.ndarray = attrs.field(repr=False)


@attrs.define(eq=False, slots=False)
class ExactKQuadraticModel(ScanningModel, ListingModel):
    """Minimise x'Qx + c'x over 0/1 vectors with exactly `k` ones.

    A transition is a pair of positions, in ``state.selected`` and ``state.unselected``, whose items change places.
    Its cost takes O(1) time, and making it O(n).

    Parameters
    ----------
    quadratic : array_like, shape (n, n)
        Q. Only its symmetric part affects the cost, and only that is kept.
    linear : array_like, shape (n,)
        c. Labelled inputs are aligned by label.
    k : int
    """

    quadratic: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    linear: np.ndarray = attrs.field(repr=False)
    k: int = attrs.field(on_setattr=fixed)
    # What is derived is a field too, because a copy of a slotted subclass keeps nothing else.
    labels: tuple[Any, ...] | None = attrs.field(init=False, repr=False)
    diagonal: np.ndarray = attrs.field(init=False, repr=False)
    row_maxima: np.ndarray = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        linear, matrix, labels = labelled_pair(self.linear, self.quadratic, "linear", "quadratic")
        k = whole_number("k", self.k, 0, len(linear))
        self._set_terms(symmetrised(matrix, name="quadratic"), linear, k, labels)

    def _set_terms(self, quadratic: np.ndarray, linear: np.ndarray, k: int, labels: tuple[Any, ...] | None) -> None:
        diagonal, row_maxima = quadratic.diagonal().copy(), quadratic.max(1)
        quadratic.flags.writeable = diagonal.flags.writeable = row_maxima.flags.writeable = False
        self.labels, self.diagonal, self.row_maxima = labels, diagonal, row_maxima
        for name, value in ("quadratic", quadratic), ("linear", linear), ("k", k):
            object.__setattr__(self, name, value)

    @property
    def n(self) -> int:
        """The number of items."""
        return len(self.linear)

    def sweep_size(self) -> int:
        return 2 * self.n if 0 < self.k < self.n else 0

    def random_state(self, rng: np.random.Generator) -> Selection:
        return self.selection(rng.permutation(self.n)[: self.k])

    def make_state(self, start: Any) -> Selection:
        """Return the state for k labels or indices, a boolean mask, a 0/1 vector or another state."""
        if not isinstance(start, Selection):
            return self.selection(subset_indices(start, self.n, self.k, self.labels))
        if len(start.x) != self.n or len(start.members) != self.k:
            raise ValueError(f"the start has {len(start.members)} of {len(start.x)} items, not {self.k} of {self.n}")
        state = clone(start)
        fill_gradient(state.gradient, self.quadratic, self.linear, state.members)
        return state

    def selection(self, indices: np.ndarray) -> Selection:
        """Return the state that holds k distinct `indices`."""
        n, k = self.n, self.k
        x, members, selected, unselected = (np.empty(size, np.int64) for size in (n, k, k, n - k))
        state = Selection(x, members, selected, unselected, np.empty(n), np.zeros(n), np.zeros(k, np.int64))
        self.assign(state, indices)
        return state

    def assign(self, state: Selection, indices: np.ndarray) -> None:
        """Turn `state` into the one that holds `indices`, in place."""
        split(indices, state.x, state.members, state.unselected)
        copy_record(state.members, state.selected)
        fill_gradient(state.gradient, self.quadratic, self.linear, state.members)

    def cost(self, state: Selection) -> float:
        return subset_cost(self.quadratic, self.linear, state.members)

    def random_transition(self, state: Selection, rng: np.random.Generator) -> tuple[Any, Any]:
        return rng.integers(len(state.selected)), rng.integers(len(state.unselected))

    def cost_difference(self, state: Selection, transition: tuple[int, int]) -> float:
        old, new = state.selected[transition[0]], state.unselected[transition[1]]
        curvature = self.diagonal[old] + self.diagonal[new] - 2 * self.quadratic[old, new]
        difference = state.gradient[new] - state.gradient[old] + curvature
        if not abs(difference) < math.inf:
            raise ModelError(_OVERFLOW)
        return difference

    def apply_transition(self, state: Selection, transition: tuple[int, int]) -> None:
        old, new = state.selected[transition[0]], state.unselected[transition[1]]
        state.selected[transition[0]], state.unselected[transition[1]] = new, old
        state.x[old], state.x[new] = 0, 1
        replace_sorted(state.members, old, new)
        add_row_difference(state.gradient, self.quadratic, new, old)

    def scan_size(self) -> int:
        return self.k

    def next_accepted(
        self, state: Selection, rng: np.random.Generator, temperature: float, position: int, stop: int
    ) -> tuple[int, tuple[int, int]]:
        """Price all swaps of one member at a time against one Metropolis threshold, and take any that passes."""
        least = fill_entry_prices(state.prices, state.gradient, self.diagonal, state.x)
        while position < stop:
            old = state.selected[position]
            bar = state.gradient[old] - self.diagonal[old] + temperature * rng.standard_exponential()
            if not abs(least - state.gradient[old]) < math.inf:
                raise ModelError(_OVERFLOW)
            if least - 2 * self.row_maxima[old] < bar:  # Otherwise nothing in the row can pass.
                new = outsider_under(bar, state.prices, self.quadratic, old, rng.random())
                if new >= 0:
                    return position, (position, place_of(new, state.unselected))
            position += 1
        return stop, (0, 0)

    def listing_shape(self) -> tuple[int, int, int]:
        return self.k, self.n - self.k, self.n

    def listing_price(self) -> float:
        return 4.0

    def best_transition(
        self, state: Selection, first: int, stop: int, breadth: int, free_at: np.ndarray, now: int, aspiration: float
    ) -> tuple[float, tuple[int, int]]:
        """Price a member's row of swaps at a time, beginning with the member whose leaving gains most."""
        least = fill_entry_prices(state.prices, state.gradient, self.diagonal, state.x)
        ranks, best, leaving, entering = state.ranks[first:stop], math.inf, 0, 0
        rank_leavers(ranks, state.selected[first:stop], state.gradient, self.diagonal, free_at, now)
        for _ in range(min(breadth, stop - first)):
            position = first + pop_first(ranks, now)
            old = state.selected[position]
            gain, free_by = state.gradient[old] - self.diagonal[old], now if free_at[old] <= now else -1
            if least - 2 * self.row_maxima[old] - gain < best:
                new = cheapest_partner(state.prices, self.quadratic[old], free_at, free_by, now, aspiration + gain)
                price = state.prices[new] - 2 * self.quadratic[old, new] - gain if new >= 0 else math.inf
                if price < best:
                    best, leaving, entering = price, position, new
        return best, (leaving, place_of(entering, state.unselected))

    def changed_items(self, state: Selection, transition: tuple[int, int]) -> tuple[tuple[int, int], ...]:
        return (state.selected[transition[0]], self.n - self.k), (state.unselected[transition[1]], self.k)

    def essence(self, state: Selection) -> np.ndarray:
        return state.x

    def same_state(self, first: Selection, second: Selection) -> bool:
        return same_content(first.members, second.members)

    @np.errstate(over="ignore", invalid="ignore")
    def largest_swap_cost(self, state: Selection) -> float:
        """Return the largest absolute cost among all k(n − k) swaps from `state`."""
        outside, largest = state.unselected, 0.0
        if len(outside) == 0:
            return largest
        rows = max(1, (1 << 18) // len(outside))
        for first in range(0, self.k, rows):
            inside = state.selected[first : first + rows, None]
            curvature = self.diagonal[inside] + self.diagonal[outside] - 2 * self.quadratic[inside, outside]
            block = float(np.abs(state.gradient[outside] - state.gradient[inside] + curvature).max())
            if not block < math.inf:
                raise ModelError(_OVERFLOW)
            largest = max(largest, block)
        return largest
