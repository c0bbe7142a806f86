"""The base of the models whose moves flip one variable: their states, their scan and their listing."""

import abc
import math
from typing import Any, ClassVar

import attrs
import numpy as np

from temperwalk.engine import compiled_as, same_content
from temperwalk.heuristics.listing import ListingModel
from temperwalk.markov.errors import number_or_nan
from temperwalk.markov.interfaces import CachingModel
from temperwalk.markov.model import checked_difference
from temperwalk.markov.overrides import overridden
from temperwalk.markov.shortcuts import RowModel
from temperwalk.markov.sweeps import TIE, TIE_SKIP_RATE, ScanningModel
from temperwalk.markov.walker import TABLE_SIZE, Walker
from temperwalk.models.binary.linear_term import LinearTerm
from temperwalk.models.cheapest import cheapest_flip
from temperwalk.validation.items import start_mask
from temperwalk.validation.labels import Labels

LEAST_POLISHED_DENSITY = 0.03  # Tabu moves are worth their time only if a flip touches this share of the variables.
_SCAN_ROW = 128  # The flips that a scan evaluates at a time. Those after the first to pass are wasted.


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
    term : LinearTerm or None
        Working space for polishing, if a subclass has a cost of its own.
    """

    values: np.ndarray
    field: np.ndarray = attrs.field(repr=False)
    key: float = attrs.field(default=0.0, repr=False)
    term: LinearTerm | None = attrs.field(default=None, repr=False, kw_only=True)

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
class FlipModel(RowModel, ScanningModel, ListingModel, CachingModel):
    """A cost over `n` variables that are each `low` or 1. A transition is the index of the variable to flip.

    A subclass writes `n`, `state_of`, `cost`, `cost_difference` and `apply_transition`, and may vectorise
    `local_fields`. A `ConstrainedModel` whose violation is a count keeps the scan and the listing by writing
    `fields_with_violation`: local fields in which a unit of violation outweighs the cost of any flip.
    """

    labels: Labels | None = attrs.field(init=False, repr=False, default=None)
    _tie: float = attrs.field(init=False, repr=False, default=0.0)  # a cost difference that is only rounding

    low = 0
    row_hook = "local_fields"
    scan_climb_rate = 0.1
    _has_cached_fields = True  # If not, a scan would waste most of each row that it evaluated.
    # None if a subclass's own states may lack `key` and `term`. The compiler then drops the branches that use them.
    _has_bits: ClassVar[bool | None] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own_states = overridden(cls, "random_state", "make_state", since=FlipModel)
        cls._has_bits = None if own_states and not cls.vectorised_rows else True

    @property
    @abc.abstractmethod
    def n(self) -> int:
        """The number of variables."""

    @abc.abstractmethod
    def state_of(self, values: np.ndarray) -> Bits:
        """Return the state that has these values, and takes the array as its own."""

    def local_fields(self, state: Bits, first: int, stop: int) -> np.ndarray:
        """Return the change in cost for each unit that a variable rises by, for the variables `first` to `stop`.

        That is the cost difference of its flip, over the change in its value. The caller only reads the array.
        """
        return looped_fields(self, state, first, stop)

    def sweep_size(self) -> int:
        return self.n

    def largest_cached_term(self) -> float:
        return self._tie / TIE

    def random_state(self, rng: np.random.Generator) -> Bits:
        return self._state(rng.random(self.n) < 0.5)

    def make_state(self, start: Any) -> Bits:
        """Return the state for a vector, a mask, a mapping from labels, a set of the variables at 1 or a state."""
        return self._state(start_mask(start.x if isinstance(start, Bits) else start, self.n, self.labels, low=self.low))

    def _state(self, ones: np.ndarray) -> Bits:
        state = self.state_of(ones.astype(np.int64) * (1 - self.low) + self.low)
        if not self.vectorised_rows and self.listing_price() and overridden(self, "local_fields", since=FlipModel):
            state.term = LinearTerm(np.zeros(self.n), np.zeros(self.n), self._tie)
        return state

    def random_transition(self, state: Bits, rng: np.random.Generator) -> Any:
        return rng.integers(len(state.values))

    def ordered_transition(self, state: Bits, rng: np.random.Generator, position: int) -> Any:
        site = position % len(state.values)
        if self._skips_tie(checked_difference(self, state, site), rng):
            return rng.integers(len(state.values))
        return site

    def _skips_tie(self, difference: float, rng: np.random.Generator) -> bool:
        return abs(difference) <= self._tie and rng.random() < TIE_SKIP_RATE

    def scan_size(self) -> int:
        return self.n

    def scans_rows(self, walker: Walker) -> bool:
        has_rows = self.vectorised_rows and self._has_cached_fields and not self._has_violations
        return has_rows and len(walker.threshold_table()) > 0

    def scan(self, state: Bits, walker: Walker, position: int, stop: int) -> tuple[int, int]:
        """Run along the variables to the next flip that is under its threshold."""
        table = walker.threshold_table()
        key = 0
        by_table = False
        if self._has_bits is not None:
            if position == 0:
                state.key = walker.rng.random() * TABLE_SIZE * TABLE_SIZE
            key = int(state.key)
            by_table = len(table) > 0
        if self.vectorised_rows and by_table and self._has_cached_fields and self._has_violations is None:
            while position < stop:
                end = min(stop, position + _SCAN_ROW)
                values = state.values[position:end]
                fields = self.local_fields(state, position, end)
                position += _first_flip(values, fields, self.low + 1, walker.temperature, table, key, position)
                if position < end:
                    break
            return position, position
        # Where flips are evaluated, or thresholds drawn, one at a time, none past the first to pass is needed.
        for site in range(position, stop):
            difference = checked_difference(self, state, max(site, 0))
            if self._has_violations is not None:
                difference += walker._penalties.weights[0] * self.violation_difference(state, max(site, 0))  # type: ignore[attr-defined]
            if by_table:
                if difference < walker.temperature * np.float64(table[_table_index(key, site)]):
                    return site, site
            elif difference < walker.draw_threshold() and not self._skips_tie(difference, walker.rng):
                return site, site
        return stop, stop

    def listing_shape(self) -> tuple[int, int, int]:
        return self.n, 1, self.n

    def best_transition(
        self, state: Bits, first: int, stop: int, breadth: int, free_at: np.ndarray, now: int, aspiration: float
    ) -> tuple[float, int]:
        """Evaluate every flip.

        If `breadth` asks for less, and a subclass's term has lately been linear, the parent's fields and that term
        stand in for it. The flip that they find is returned only if `cost_difference` agrees with them.
        """
        values = state.values[first:stop]
        span = 1 - self.low
        free = free_at[first:stop]
        if self._has_violations is not None:
            ranks = self.fields_with_violation(state, first, stop)  # type: ignore[attr-defined]
            site = cheapest_flip(values, ranks, span, free, now, aspiration)
            return self._evaluated(state, first, site)
        if self.vectorised_rows:  # One call for both arrays would make compiled code count references to the view.
            site = cheapest_flip(values, self.local_fields(state, first, stop), span, free, now, aspiration)
            return self._evaluated(state, first, site)
        if self._has_bits is not None:  # noqa: SIM102
            if state.term is not None:  # noqa: SIM102  The compiler drops this branch only if it stands alone.
                if breadth < stop - first and state.term.is_trusted(now):
                    estimates = state.term.added_to(self.local_fields(state, first, stop), first)
                    site = cheapest_flip(values, estimates, span, free, now, aspiration)
                    difference, flip = self._evaluated(state, first, site)
                    if site >= 0 and abs(difference - estimates[site] * (self.low + 1 - 2 * values[site])) <= self._tie:
                        return difference, flip
        fields = looped_fields(self, state, first, stop)
        if self._has_bits is not None:  # noqa: SIM102
            if state.term is not None:  # noqa: SIM102
                if breadth < stop - first:
                    state.term.fit(fields, self.local_fields(state, first, stop), first)
        return self._evaluated(state, first, cheapest_flip(values, fields, span, free, now, aspiration))

    def _evaluated(self, state: Bits, first: int, site: int) -> tuple[float, int]:
        return (checked_difference(self, state, first + site), first + site) if site >= 0 else (math.inf, 0)

    def changed_items(self, state: Bits, transition: int) -> tuple[tuple[int, int], ...]:
        return ((transition, self.n),)

    def essence(self, state: Bits) -> np.ndarray:
        return state.values

    def same_state(self, first: Bits, second: Bits) -> bool:
        return same_content(first.values, second.values)


def computed_fields(model: Any, state: Bits, first: int, stop: int) -> np.ndarray:
    """Return the local fields of a model whose states cache only part of them, from its `_field`."""
    fields = np.empty(stop - first)
    for site in range(first, stop):
        fields[site - first] = model._field(state, site)
    return fields


def looped_fields(model: FlipModel, state: Bits, first: int, stop: int) -> np.ndarray:
    # This compiles to a tight loop because it has no branch, and max() shows that no index counts from the end.
    fields = np.empty(stop - first)
    inverse_square = 1 / ((1 - model.low) * (1 - model.low))
    usable = True
    for place in range(len(fields)):
        site = max(first + place, 0)
        difference = number_or_nan(model.cost_difference(state, site))
        fields[np.uint64(place)] = difference * (model.low + 1 - 2 * state.values[site]) * inverse_square
        usable &= difference > -math.inf
    if not usable:
        for site in range(first, stop):
            checked_difference(model, state, site)
    return fields


def _table_index(key: int, site: Any) -> Any:
    """Each sweep goes through the table from a random place with a random odd stride, which its key sets."""
    return key + site * (key // TABLE_SIZE | 1) & TABLE_SIZE - 1


def _first_flip_loop(
    values: np.ndarray, fields: np.ndarray, both: int, temperature: float, table: np.ndarray, key: int, first: int
) -> int:
    if len(values) != len(fields) or len(table) != TABLE_SIZE:
        raise IndexError("there must be a local field for each variable, and a whole table of thresholds")
    for place in range(len(values)):
        threshold = np.float64(table[np.uint64(_table_index(key, first + place))])
        if not fields[place] * (both - 2 * values[place]) >= temperature * threshold:
            return place
    return len(values)


@compiled_as(_first_flip_loop)
def _first_flip(
    values: np.ndarray, fields: np.ndarray, both: int, temperature: float, table: np.ndarray, key: int, first: int
) -> int:
    """Count the flips that fail before one passes, in a row that starts at `first`. The two values sum to `both`.

    A NaN passes, so that the walker comes to report it.
    """
    thresholds = table[_table_index(key, np.arange(first, first + len(values)))].astype(np.float64)
    passes = ~(fields * (both - 2 * values) >= temperature * thresholds)
    place = int(passes.argmax())
    return place if passes[place] else len(values)
