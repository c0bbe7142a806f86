"""QUBO and Ising models: a quadratic cost over variables that each take one of two values."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import same_content
from temperwalk.inputs.assignments import ones_of
from temperwalk.inputs.labels import Labels
from temperwalk.markov.listing import ListingModel
from temperwalk.markov.model import fixed
from temperwalk.markov.sweeps import ScanningModel
from temperwalk.models.binary.coefficients import checked_terms
from temperwalk.models.binary.couplings import Couplings, add_row, energy, product, read_only
from temperwalk.models.binary.scan import TIE, TIE_SKIP_RATE, draw_key, first_flip
from temperwalk.models.cheapest import cheapest_flip

_LEAST_POLISHED_DENSITY = 0.03


@attrs.define(eq=False)
class Bits:
    """The state of a `QuboModel`.

    Attributes
    ----------
    values : ndarray
        The variables.
    field : ndarray
        The change in cost for each unit that a variable rises by.
    key : float
        The one draw that sets the thresholds of a scanning sweep.
    """

    values: np.ndarray
    field: np.ndarray = attrs.field(repr=False)
    key: float = attrs.field(default=0.0, repr=False)

    @property
    def x(self) -> np.ndarray:
        """The 0/1 vector."""
        return self.values


@attrs.define(eq=False)
class Spins(Bits):
    """The state of an `IsingModel`."""

    @property
    def s(self) -> np.ndarray:
        """The spins, each −1 or 1."""
        return self.values

    @property
    def x(self) -> np.ndarray:
        """A new 0/1 vector, which is 1 where a spin is 1."""
        return (self.values + 1) // 2


@attrs.define(eq=False, slots=False)
class BinaryModel(ScanningModel, ListingModel):
    """offset + c'v + v'Wv / 2, where each variable is `low` or 1, and W is symmetric with a zero diagonal.

    A transition is the index of the variable to flip. Its cost takes O(1) time, and making it takes a pass over one
    row of W.
    """

    linear: np.ndarray = attrs.field(init=False, repr=False)
    couplings: Couplings = attrs.field(init=False, repr=False)
    offset: float = attrs.field(init=False, repr=False)
    labels: Labels | None = attrs.field(init=False, repr=False)
    _tie: float = attrs.field(init=False, repr=False)

    low = 0
    scan_climb_rate = 0.1

    def _set_terms(self, linear: np.ndarray, matrix: Any, offset: float, labels: Labels | None) -> None:
        self.linear, self.couplings = read_only(linear), Couplings.of(matrix)
        self.offset, self.labels = offset, labels
        weights = self.couplings.weights
        with np.errstate(over="ignore"):
            largest = max(weights.max(initial=0), -weights.min(initial=0))
            if not 4 * (abs(offset) + np.abs(linear).sum() + largest * len(weights)) < math.inf:
                raise ValueError("the coefficients are so large that a cost may not be finite: scale them down")
        self._tie = TIE * float(largest)

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.linear)

    def sweep_size(self) -> int:
        return self.n

    def random_state(self, rng: np.random.Generator) -> Bits:
        return self._state(rng.random(self.n) < 0.5)

    def make_state(self, start: Any) -> Bits:
        """Return the state for a vector, a mask, a mapping from labels, a set of the variables at 1 or a state."""
        return self._state(ones_of(start.x if isinstance(start, Bits) else start, self.n, self.low, self.labels))

    def _state(self, ones: np.ndarray) -> Bits:
        values = ones.astype(np.int64) * (1 - self.low) + self.low
        return (Spins if self.low else Bits)(values, product(self.couplings, values) + self.linear)

    def cost(self, state: Bits) -> float:
        return self.offset + energy(self.couplings, self.linear, state.values)

    def random_transition(self, state: Bits, rng: np.random.Generator) -> Any:
        return rng.integers(len(state.values))

    def ordered_transition(self, state: Bits, rng: np.random.Generator, position: int) -> Any:
        site = position % len(state.values)
        if abs(state.field[site]) <= self._tie and rng.random() < TIE_SKIP_RATE:
            return rng.integers(len(state.values))
        return site

    def cost_difference(self, state: Bits, transition: int) -> float:
        return state.field[transition] * (self.low + 1 - 2 * state.values[transition])

    def apply_transition(self, state: Bits, transition: int) -> None:
        change = self.low + 1 - 2 * state.values[transition]
        add_row(state.field, self.couplings, transition, float(change))
        state.values[transition] += change

    def scan_size(self) -> int:
        return self.n

    def next_accepted(
        self, state: Bits, rng: np.random.Generator, temperature: float, position: int, stop: int
    ) -> tuple[int, int]:
        """Run along the variables to the next flip that Metropolis accepts."""
        if position == 0:
            state.key = draw_key(rng)
        site = first_flip(state.values, state.field, self.low + 1, temperature, int(state.key), position, stop)
        return site, site

    def listing_shape(self) -> tuple[int, int, int]:
        return self.n, 1, self.n

    def listing_price(self) -> float:
        # A tabu move passes over all variables, which pays only where a flip touches a fair share of them.
        return 15 + self.n / 50 if len(self.couplings.weights) >= _LEAST_POLISHED_DENSITY * self.n**2 else 0.0

    def best_transition(
        self, state: Bits, first: int, stop: int, breadth: int, free_at: np.ndarray, now: int, aspiration: float
    ) -> tuple[float, int]:
        values, field = state.values[first:stop], state.field[first:stop]
        site = cheapest_flip(values, field, 1 - self.low, free_at[first:stop], now, aspiration)
        return (self.cost_difference(state, first + site), first + site) if site >= 0 else (math.inf, 0)

    def changed_items(self, state: Bits, transition: int) -> tuple[tuple[int, int], ...]:
        return ((transition, self.n),)

    def essence(self, state: Bits) -> np.ndarray:
        return state.values

    def same_state(self, first: Bits, second: Bits) -> bool:
        return same_content(first.values, second.values)


@attrs.define(eq=False, slots=False)
class QuboModel(BinaryModel):
    """Minimise x'Qx over 0/1 vectors.

    Parameters
    ----------
    q : array_like, DataFrame or SciPy sparse matrix, shape (n, n)
        Q, which needn't be symmetric. Its diagonal holds the linear terms.
    """

    q: Any = attrs.field(repr=False, on_setattr=fixed)

    def __attrs_post_init__(self) -> None:
        _, q, labels = checked_terms(None, self.q, "", "q")
        object.__setattr__(self, "q", q)
        self._set_terms(q.diagonal().copy(), q, 0.0, labels)


@attrs.define(eq=False, slots=False)
class IsingModel(BinaryModel):
    """Minimise h's + s'Js over vectors of −1 and 1.

    Parameters
    ----------
    h : array_like or Series, shape (n,)
        The fields. One number stands for a uniform field.
    j : array_like, DataFrame or SciPy sparse matrix, shape (n, n)
        J, taken as written: a pair is coupled by J[a, b] + J[b, a], and the diagonal adds a constant. Labelled
        inputs are aligned by label.
    """

    h: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    j: Any = attrs.field(repr=False, on_setattr=fixed)

    low = -1

    def __attrs_post_init__(self) -> None:
        h, j, labels = checked_terms(self.h, self.j, "h", "j")
        for name, value in ("h", h), ("j", j):
            object.__setattr__(self, name, value)
        with np.errstate(over="ignore"):
            self._set_terms(h, j, float(j.diagonal().sum()), labels)
