"""A quadratic cost over bits, under linear equations and inequalities."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np

from temperwalk.engine import checks_own_indices, same_content
from temperwalk.markov.composite import CompositeModel, MoveKind
from temperwalk.markov.interfaces import CachingModel
from temperwalk.markov.model import fixed
from temperwalk.markov.overrides import overridden
from temperwalk.models.binary.coefficients import checked_objective
from temperwalk.models.binary.couplings import Couplings, add_row, coupling, energy, first_entry, product
from temperwalk.models.binary.flips import Bits
from temperwalk.models.binary.linear_rows import LinearRows, checked_matrix, row_numbers, weighted_excess
from temperwalk.models.binary.slack import SlackTables
from temperwalk.models.binary.terms import Rows
from temperwalk.validation.items import start_mask
from temperwalk.validation.labels import Labels
from temperwalk.validation.scalars import real_number

_FLIP = 0
_PAIR = 1
_CHAIN = 2
_BEST_PAIR = 3
_BEST_SWAP = 4
_SLACK = 5
_KINDS = (
    MoveKind("flip"),
    MoveKind("pair"),
    MoveKind("chain"),
    MoveKind("best pair", reversible=False),
    MoveKind("best swap", reversible=False),
    MoveKind("slack"),
)
_CHAIN_GROWTH = 0.7  # The chance of one more link. Chains are short, but any length is possible.
_MOST_PARTNERS = 32  # that one move compares. The best of a whole long row would be the same each time.
_MOST_DRAWS = 64  # for a bit that is 1, of which there may be none
_LEAST_VIOLATION = 1e-300  # of a state with a broken row, whatever rounding has done to the running sum


class Flips(NamedTuple):
    """A transition. It flips `first`, `second` and the `others`, and the slack of their rows follows. −1 is no bit.

    If `row` isn't −1, that row's slack takes the setting at `share` of the way through those that balance it.
    """

    first: int
    second: int
    others: np.ndarray
    row: int
    share: float


@attrs.define(eq=False)
class ProgramBits(Bits):
    """The state of a `BinaryProgramModel`. Its `x` has every bit, slack included.

    Attributes
    ----------
    activities, violations, settings : ndarray
        Each row's value of ``a @ x``, its violation, and the setting of its slack.
    broken_count, total_violation
        The number of positive violations, and their running sum.
    """

    activities: np.ndarray = attrs.field(repr=False, kw_only=True)
    violations: np.ndarray = attrs.field(repr=False, kw_only=True)
    settings: np.ndarray = attrs.field(repr=False, kw_only=True)
    broken_count: int = attrs.field(repr=False, kw_only=True)
    total_violation: float = attrs.field(repr=False, kw_only=True)


@attrs.define(eq=False)
class _Trial:
    """What the move that was evaluated last would do to the first `count` of `rows`."""

    rows: np.ndarray
    places: np.ndarray  # of each row in `rows`, if it is there
    activities: np.ndarray
    violations: np.ndarray
    settings: np.ndarray
    count: int = 0
    cost_change: float = 0.0
    violation_change: float = 0.0
    work: int = 0  # the rows and partners that have been looked at since the move was proposed

    @classmethod
    def empty(cls, size: int) -> "_Trial":
        rows, places = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
        return cls(rows, places, np.zeros(size), np.zeros(size), np.zeros(size, np.int64))

    @checks_own_indices
    def add(self, state: ProgramBits, row: Any, change: float) -> None:
        place = self.places[row]
        if place < self.count and self.rows[place] == row:
            self.activities[place] += change
        else:
            self.places[row] = self.count
            self.rows[self.count] = row
            self.activities[self.count] = state.activities[row] + change
            self.count += 1


def _draw_member(rows: Rows, row: int, rng: np.random.Generator) -> int:
    """Return a random member of a row, or −1 if it is empty."""
    start = int(rows.starts[row])
    length = int(rows.starts[row + 1]) - start
    return int(np.int64(rows.members[start + int(rng.random() * length)])) if length else -1


@attrs.define(eq=False, slots=False, init=False)
class BinaryProgramModel(CompositeModel, CachingModel):
    """Minimise x'Qx + offset over 0/1 vectors, subject to ``lower <= a @ x <= upper``.

    A search tunes a penalty for each constraint. Its moves flip one bit, or several that share constraints. The slack
    bits of an equation aren't searched: each move sets them so that they balance it.

    Parameters
    ----------
    q : array_like, DataFrame or SciPy sparse matrix, shape (n, n) or (n,)
        Q, as for `QuboModel`, or the vector of a linear cost.
    a : array_like, DataFrame or SciPy sparse matrix, shape (m, n)
        The real coefficients of the constraints. It may have no rows.
    lower, upper : float or array_like, optional
        One for all rows, or one for each. None or an infinity is no bound.
    offset : float, default 0
    names : sequence, optional
        One for each row, for diagnostics and errors.
    soft_weights : float or array_like, optional
        A row with a finite weight may be broken, and adds to the cost that weight times its distance from its bounds.
        The default is inf, which makes a row hard.
    """

    q: Any = attrs.field(repr=False, on_setattr=fixed)
    a: Rows = attrs.field(repr=False, on_setattr=fixed)
    lower: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    upper: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    offset: float = attrs.field(repr=False, on_setattr=fixed)
    names: Labels | None = attrs.field(repr=False, on_setattr=fixed)
    soft_weights: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    labels: Labels | None = attrs.field(init=False, repr=False)
    linear: np.ndarray = attrs.field(init=False, repr=False)
    couplings: Couplings = attrs.field(init=False, repr=False)
    _rows: LinearRows = attrs.field(init=False, repr=False)
    _slack: SlackTables = attrs.field(init=False, repr=False)
    _searched: np.ndarray = attrs.field(init=False, repr=False)  # the bits that aren't slack
    _bits_of: Rows = attrs.field(init=False, repr=False)  # those of each row
    _rows_of: Rows = attrs.field(init=False, repr=False)  # the rows of each bit, with its coefficients
    _slack_rows: np.ndarray = attrs.field(init=False, repr=False)
    _trial: _Trial = attrs.field(init=False, repr=False)
    _no_bits: np.ndarray = attrs.field(init=False, repr=False)
    _no_weight: np.ndarray = attrs.field(init=False, repr=False)

    has_alike_constraints = False
    _has_own_cost: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._has_own_cost = bool(overridden(cls, "cost", "violation", "breaks_constraints", since=BinaryProgramModel))

    def __init__(
        self,
        q: Any,
        a: Any,
        lower: Any = None,
        upper: Any = None,
        *,
        offset: float = 0.0,
        names: Any = None,
        soft_weights: Any = None,
    ) -> None:
        q, self.linear, self.couplings, self.labels = checked_objective(q)
        a, row_labels = checked_matrix(a, self.n, self.labels)
        count = len(a.starts) - 1
        vars(self).update(
            q=q,
            a=a,
            lower=row_numbers(lower, "lower", -math.inf, count, row_labels),
            upper=row_numbers(upper, "upper", math.inf, count, row_labels),
            offset=real_number("offset", offset),
            names=row_labels if names is None else tuple(names),
            soft_weights=row_numbers(soft_weights, "soft_weights", math.inf, count, row_labels),
        )
        self._check_rows(count)
        self._rows = LinearRows.of(a, self.lower, self.upper, self.soft_weights)
        self._slack = SlackTables.of(self._rows, self.linear, self.couplings.is_coupled())
        is_searched = np.ones(self.n, bool)
        is_searched[self._slack.bits.members] = False
        self._searched = np.flatnonzero(is_searched)
        self._bits_of = a.restricted_to(is_searched)
        self._rows_of = a.transposed(self.n, self._rows.terms.weights)
        self._slack_rows = np.flatnonzero(self._slack.bits.lengths())
        self._trial = _Trial.empty(count)
        self._no_bits = np.zeros(0, np.int64)
        self._no_weight = np.zeros(1)
        super().__init__(_KINDS if len(self._slack_rows) else _KINDS[:_SLACK])
        self.sweep_size = self.n

    def _check_rows(self, count: int) -> None:
        if self.names is not None and len(self.names) != count:
            raise ValueError(f"names must have one for each of the {count} rows of a, but has {len(self.names)}")
        for row in np.flatnonzero((self.lower > self.upper) | (self.lower == math.inf) | (self.upper == -math.inf)):
            bounds = f"lower is {self.lower[row]} and upper is {self.upper[row]}"
            raise ValueError(f"no number is within the bounds of {self.constraint_name(row)}: {bounds}")
        for row in np.flatnonzero(self.soft_weights < 0):
            name = self.constraint_name(row)
            raise ValueError(f"soft_weights must be at least 0, but that of {name} is {self.soft_weights[row]}")

    @property
    def n(self) -> int:
        """The number of bits, slack included."""
        return len(self.linear)

    # States

    def random_state(self, rng: np.random.Generator) -> ProgramBits:
        return self.make_state(rng.random(self.n) < 0.5)

    def make_state(self, start: Any) -> ProgramBits:
        """Return the state for anything that a `QuboModel` takes as a start. It may be infeasible."""
        values = start_mask(start.x if isinstance(start, Bits) else start, self.n, self.labels).astype(np.int64)
        activities = self._rows.activities(values)
        violations = self._rows.hard_weights * self._rows.excesses(activities)
        return ProgramBits(
            values,
            product(self.couplings, values) + self.linear,
            activities=activities,
            violations=violations,
            settings=self._slack.settings_of(values),
            broken_count=int(np.count_nonzero(violations)),
            total_violation=float(violations.sum()),
        )

    def essence(self, state: ProgramBits) -> np.ndarray:
        return state.values

    def same_state(self, first: ProgramBits, second: ProgramBits) -> bool:
        return same_content(first.values, second.values)

    # Costs and violations

    def cost(self, state: ProgramBits) -> float:
        objective = self.offset + energy(self.couplings, self.linear, state.values)
        return objective + weighted_excess(self._rows, self._rows.soft_weights, state.values)

    def largest_cached_term(self) -> float:
        return float(np.abs(self.couplings.weights).max(initial=0))

    def violation(self, state: ProgramBits) -> float:
        return weighted_excess(self._rows, self._rows.hard_weights, state.values)

    def violations(self, state: ProgramBits) -> np.ndarray:
        return state.violations

    def constraint_name(self, index: int) -> str:
        return super().constraint_name(index) if self.names is None else str(self.names[index])

    def broken_constraints(self, state: Any) -> list[Hashable]:
        """Return the names of the hard constraints that a state, or a vector of bits, breaks."""
        rows = np.flatnonzero(self.make_state(state).violations).tolist()
        return [self.constraint_name(row) if self.names is None else self.names[row] for row in rows]

    # Proposing moves

    def _flips(self, first: int, second: int) -> Flips:
        return Flips(int(first), -1 if second == first else int(second), self._no_bits, -1, 0.0)

    def propose(self, state: ProgramBits, rng: np.random.Generator, kind: int) -> Flips:
        return self._proposal(state, rng, kind, self._no_weight, -1, True)

    def search_transition(self, state: ProgramBits, rng: np.random.Generator, kind: int, weights: np.ndarray) -> Any:
        return self.focused_transition(state, rng, kind, weights, -1)

    def focused_transition(
        self, state: ProgramBits, rng: np.random.Generator, kind: int, weights: np.ndarray, constraint: int
    ) -> Any:
        if self._has_extra_moves is not None:  # noqa: SIM102  The compiler drops this branch only if it stands alone.
            if kind >= self._first_extra_kind:
                return self.extra_transition(state, rng, kind - self._first_extra_kind)
        return self._proposal(state, rng, kind, weights, constraint, self._has_own_cost)

    def _proposal(
        self, state: ProgramBits, rng: np.random.Generator, kind: int, weights: np.ndarray, row: int, any_slack: bool
    ) -> Flips:
        """Start from a bit of `row`, or from any if that is −1. Unless `any_slack` is set, slack is the cheapest.

        The reversible kinds never look at the state, so they are symmetric.
        """
        self._trial.work = 0
        if kind == _SLACK or not len(self._searched):
            if row < 0 or state.settings[row] < 0:
                row = self._slack_rows[int(rng.random() * len(self._slack_rows))]
            return Flips(-1, -1, self._no_bits, row, rng.random() if any_slack else 0.0)
        first = self._draw_bit(rng, row)
        for _ in range(_MOST_DRAWS if kind == _BEST_SWAP else 0):
            if state.values[first]:
                break
            first = self._draw_bit(rng, row)
        if kind == _FLIP:
            return self._flips(first, -1)
        if kind == _PAIR:
            return self._flips(first, self._draw_neighbour(first, rng))
        if kind == _CHAIN:
            return self._chain(first, rng)
        return self._flips(first, self._best_partner(state, first, rng, weights))

    def _draw_bit(self, rng: np.random.Generator, row: int) -> int:
        bit = _draw_member(self._bits_of, row, rng) if row >= 0 else -1
        return bit if bit >= 0 else self._searched[int(rng.random() * len(self._searched))]

    def _draw_neighbour(self, bit: int, rng: np.random.Generator) -> int:
        """Return a bit from one of the rows of `bit`, or any bit if it has none."""
        return self._draw_bit(rng, _draw_member(self._rows_of, bit, rng))

    def _chain(self, first: int, rng: np.random.Generator) -> Flips:
        """Flip each bit that a random walk from row to row visits. Such moves join any two feasible states."""
        length = 2
        while rng.random() < _CHAIN_GROWTH:
            length += 1
        others = np.empty(length, np.int64)
        count = 0
        bit = first
        for _ in range(length):
            bit = self._draw_neighbour(bit, rng)
            is_new = bit != first
            for place in range(count):
                is_new = is_new and bit != others[place]
            if is_new:
                others[count] = bit
                count += 1
        self._trial.work += length * length
        return Flips(first, -1, others[:count], -1, 0.0)

    @checks_own_indices
    def _best_partner(self, state: ProgramBits, first: int, rng: np.random.Generator, weights: np.ndarray) -> int:
        """Return the best bit to flip with `first`, of some that follow each other in one of its rows, or −1.

        A pair is evaluated in full only if the change of its quadratic cost alone beats the best so far.
        """
        row = _draw_member(self._rows_of, first, rng)
        if row < 0:
            return -1
        couplings = self.couplings
        members = self._bits_of.members
        start = int(self._bits_of.starts[row])
        length = int(self._bits_of.starts[row + 1]) - start
        place = int(rng.random() * length)
        is_sparse = len(couplings.columns) == len(couplings.weights)
        entry = first_entry(couplings, first, np.int64(members[start + place])) if is_sparse else 0
        stop = couplings.starts[first + 1]
        change = 1 - 2 * state.values[first]
        best = -1
        least = math.inf
        for _ in range(min(length, _MOST_PARTNERS)):
            second = int(np.int64(members[start + place]))
            if is_sparse:
                while entry < stop and couplings.columns[entry] < second:
                    entry += 1
                shared = couplings.weights[entry] if entry < stop and couplings.columns[entry] == second else 0.0
            else:
                shared = couplings.weights[couplings.starts[first] + second]
            delta = change * state.field[first] + (1 - 2 * state.values[second]) * (
                state.field[second] + change * shared
            )
            if delta < least and second != first:
                self._trial.count = 0
                self._touch_rows(state, first)
                self._touch_rows(state, second)
                delta = self._evaluate_rows(state, delta, weights, -1.0)
                if delta < least:
                    least = delta
                    best = second
            place += 1
            if place == length:
                place = 0
                entry = couplings.starts[first]
        self._trial.work += min(length, _MOST_PARTNERS)
        return best

    # Evaluating and making moves

    def cost_difference(self, state: ProgramBits, transition: Flips) -> float:
        self.evaluate_move(state, transition, self._no_weight, math.inf)
        return self._trial.cost_change

    def violation_difference(self, state: ProgramBits, transition: Flips) -> float:
        self.evaluate_move(state, transition, self._no_weight, math.inf)
        return self._trial.violation_change

    def apply_transition(self, state: ProgramBits, transition: Flips) -> None:
        if self.evaluate_move(state, transition, self._no_weight, math.inf)[0] < math.inf:
            self.commit_move(state, transition)

    def evaluate_move(
        self, state: ProgramBits, transition: Flips, weights: np.ndarray, threshold: float
    ) -> tuple[float, float]:
        trial = self._trial
        if len(state.values) != len(self.linear) or len(state.activities) != len(trial.rows):
            raise ValueError("the state belongs to another model")
        trial.count = 0
        delta = 0.0
        for place in range(2 + len(transition.others)):
            bit = _bit_at(transition, place)
            if bit >= 0:
                field = state.field[bit]
                for earlier in range(place):
                    other = _bit_at(transition, earlier)
                    if other >= 0:
                        field += (1 - 2 * state.values[other]) * coupling(self.couplings, other, bit)
                delta += (1 - 2 * state.values[bit]) * field
                self._touch_rows(state, bit)
        if transition.row < 0:
            return self._evaluate_rows(state, delta, weights, -1.0), float(trial.work)
        trial.add(state, transition.row, 0.0)
        return self._evaluate_rows(state, delta, weights, transition.share), float(trial.work)

    @checks_own_indices
    def _touch_rows(self, state: ProgramBits, bit: int) -> None:
        rows_of = self._rows_of
        change = 1 - 2 * state.values[bit]
        for entry in range(rows_of.starts[bit], rows_of.starts[bit + 1]):
            self._trial.add(state, rows_of.members[entry], change * rows_of.weights[entry])

    @checks_own_indices
    def _evaluate_rows(self, state: ProgramBits, cost_change: float, weights: np.ndarray, share: float) -> float:
        """Balance the slack of the touched rows, and return `cost_change` plus the change of their costs and penalties.

        With a negative `share`, slack keeps its rank among the settings that balance its row, so that the same move
        leads back. The move is forbidden if there are now too few of those. A single weight stands for all.
        """
        trial = self._trial
        rows = self._rows
        slack = self._slack
        penalty = 0.0
        violation_change = 0.0
        for place in range(trial.count):
            row = int(np.int64(trial.rows[place]))
            activity = trial.activities[place]
            setting = before = state.settings[row]
            if before >= 0:
                activity -= slack.sums[before]
                setting = slack.nearest_level(row, rows.lower[row] - activity)
                if share >= 0:
                    setting += int(share * slack.level_sizes[setting])
                elif before != slack.level_starts[before] and not state.violations[row]:
                    rank = before - slack.level_starts[before]
                    if rank < slack.level_sizes[setting]:
                        setting += rank
                    else:
                        cost_change = math.inf
                activity += slack.sums[setting]
                cost_change += slack.costs[setting] - slack.costs[before]
            excess = rows.excess(row, activity)
            if rows.soft_weights[row]:
                cost_change += rows.soft_weights[row] * (excess - rows.excess(row, state.activities[row]))
            violation = rows.hard_weights[row] * excess
            violation_change += violation - state.violations[row]
            penalty += weights[min(row, len(weights) - 1)] * (violation - state.violations[row])
            trial.activities[place] = activity
            trial.violations[place] = violation
            trial.settings[place] = setting
        trial.cost_change = cost_change
        trial.violation_change = violation_change
        trial.work += trial.count
        return cost_change + penalty

    def commit_move(self, state: ProgramBits, transition: Flips) -> tuple[float, float]:
        trial = self._trial
        for place in range(2 + len(transition.others)):
            bit = _bit_at(transition, place)
            if bit >= 0:
                add_row(state.field, self.couplings, bit, float(1 - 2 * state.values[bit]))
                state.values[bit] ^= 1
        for place in range(trial.count):
            row = int(np.int64(trial.rows[place]))
            state.broken_count += int(trial.violations[place] > 0) - int(state.violations[row] > 0)
            state.activities[row] = trial.activities[place]
            state.violations[row] = trial.violations[place]
            if state.settings[row] != trial.settings[place]:
                state.settings[row] = trial.settings[place]
                self._slack.write(row, trial.settings[place], state.values)
        total = max(state.total_violation + trial.violation_change, _LEAST_VIOLATION)
        state.total_violation = total if state.broken_count else 0.0
        return trial.cost_change, state.total_violation

    def touched_constraints(self) -> np.ndarray:
        return self._trial.rows[: self._trial.count]


def _bit_at(move: Flips, place: int) -> int:
    return move.others[place - 2] if place > 1 else move.second if place else move.first
