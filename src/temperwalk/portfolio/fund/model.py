"""The model behind a portfolio with limits on its weights, a benchmark, costs or a range of K."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import clone, same_content
from temperwalk.heuristics.elastic import ElasticModel, Shortlist
from temperwalk.markov.model import checked_difference, fixed
from temperwalk.markov.overrides import overridden
from temperwalk.portfolio.fund.qp import MOST_PENALTY, QP
from temperwalk.portfolio.fund.screening import screen
from temperwalk.portfolio.fund.starts import draw_slots, intervals_in
from temperwalk.portfolio.problem.problem import Problem

_FIRST_PENALTY = 1.0  # In the QP's units, a violation then costs about what it can gain.
_LEAST_PENALTY = 0.2  # A lower one would let the search stray far from the feasible sets.
_PENALTY_RISE = 1.3  # for each move that violates the limit
_PENALTY_FALL = 1.1  # for each move that keeps it. It is the slower, so that most sets are feasible.
_MOVES_BETWEEN_FITS = 8  # Fitting a subclass's term takes a call for each candidate.

Trade = tuple[Any, Any]


@attrs.define(eq=False)
class Fund:
    """A set of names with their best weights, which ``model.weights(state)`` returns.

    Attributes
    ----------
    x, members : ndarray
        The 0/1 vector of the assets that are held, long or short, and their indices in ascending order.
    slots, size, values, penalties, breaches, value
        The set and its solution, in the layout of `QP`. The first `size` slots are in use.
    elastic : bool
        Whether a violation is charged at its penalty weight. If not, it makes the cost infinite.
    solved : bool
        False until the search has found the weights of its start, which has no cost before that.
    probing : bool
        Whether `FundModel.cost_difference` returns 0 for now, so that a subclass's method returns only its own term.
    """

    x: np.ndarray = attrs.field(repr=False)
    slots: np.ndarray = attrs.field(repr=False)
    size: int
    values: np.ndarray = attrs.field(repr=False)
    penalties: np.ndarray = attrs.field(repr=False)
    breaches: np.ndarray = attrs.field(repr=False)
    value: float = attrs.field(repr=False)
    elastic: bool = attrs.field(repr=False)
    solved: bool = attrs.field(default=False, repr=False)
    probing: bool = attrs.field(default=False, repr=False)

    @property
    def members(self) -> np.ndarray:
        return np.flatnonzero(self.x)


@attrs.define(eq=False, slots=False)
class FundModel(ElasticModel):
    """A model whose states are the sets of assets that a `Problem` allows. A set's cost is that of its best weights.

    The assets of a state are ``state.members``, and `weights` returns their weights.

    A transition is ``(sold, bought)``: two indices of assets, either of which may be −1 for none. Where an asset
    has several intervals, as with shorts, they are indices of intervals, and ``assets[bought]`` is the asset.

    Parameters
    ----------
    problem : Problem
        From `temperwalk.fund_problem`.
    candidates : array_like of int, optional
        The only assets to choose among. By default they are all that aren't excluded.
    first_set : array_like of int, optional
        The assets that a search begins with if it has no start. They may break limits, but not `k` or `include`.
    allowed_intervals : array_like of int, optional
        The only intervals to choose among.
    """

    problem: Problem = attrs.field(repr=False, on_setattr=fixed)
    candidates: Any = attrs.field(default=None, repr=False, on_setattr=fixed)
    first_set: Any = attrs.field(default=None, repr=False, on_setattr=fixed)
    allowed_intervals: Any = attrs.field(default=None, repr=False, on_setattr=fixed, kw_only=True)
    assets: np.ndarray = attrs.field(init=False, repr=False)  # of each interval, and last −1 for interval −1
    qp: QP = attrs.field(init=False, repr=False)
    least: int = attrs.field(init=False)
    most: int = attrs.field(init=False)
    _places: np.ndarray = attrs.field(init=False, repr=False)  # among the candidates; the last is that of interval −1
    _own_cost: bool | None = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        problem = self.problem
        if not isinstance(problem, Problem):
            raise TypeError(f"a FundModel takes what temperwalk.fund_problem returns, not a {type(problem).__name__}")
        intervals = problem.intervals
        allowed = ~intervals.banned
        if self.candidates is not None:
            allowed &= np.isin(intervals.asset, self.candidates) | intervals.required[intervals.asset]
        if self.allowed_intervals is not None:
            allowed &= np.isin(np.arange(len(intervals)), self.allowed_intervals)
        candidates = np.flatnonzero(allowed)
        count = np.count_nonzero(np.bincount(intervals.asset[candidates]))
        if count < intervals.least:
            raise ValueError(f"there are {count} candidates, but k is at least {intervals.least}")
        if intervals.has_no_set:
            raise ValueError("the assets that have to be held, under include or min_trade, can't all be held")
        self.least = intervals.least
        self.most = min(intervals.most, int(count))
        self.qp = QP.of(problem, candidates)
        self.assets = np.append(intervals.asset, -1)
        self._places = np.full(len(intervals) + 1, -1)
        self._places[candidates] = np.arange(len(candidates))
        self.assets.flags.writeable = self._places.flags.writeable = False
        self._own_cost = bool(overridden(self, "cost", "cost_difference", since=FundModel)) or None

    @property
    def n(self) -> int:
        """The number of assets."""
        return int(self.assets[-2]) + 1

    def sweep_size(self) -> int:
        count = len(self.qp.candidates)
        is_settled = not self.qp.has_choices and self.qp.required.sum() == self.most
        return 0 if is_settled or self.least == count else count

    # States

    def weights(self, state: Fund) -> np.ndarray:
        """Return a weight for every asset, in the order of μ."""
        return self._spread(state.slots[: state.size], state.values)

    def weights_after(self, state: Fund, transition: Trade) -> np.ndarray:
        """Return the weights that a transition would lead to."""
        slots = state.slots.copy()
        values = state.values.copy()
        size = self._trade(slots, state.size, values, state.penalties, transition)
        return self._spread(slots[:size], values)

    def _spread(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        weights = np.zeros(self.n)
        for place in range(len(slots)):
            weights[self.qp.assets[slots[place]]] = values[len(self.qp.on_weights) + place]
        return weights

    def selection(self, indices: np.ndarray, elastic: bool = False) -> Fund:
        """Return the state that holds these intervals. An `elastic` one leaves its weights for the search to find."""
        qp = self.qp
        size = len(indices)
        x = np.zeros(self.n, np.int8)
        x[self.assets[indices]] = 1
        slots = np.zeros(self.most + 1, np.int64)
        slots[:size] = self._places[indices]
        values = qp.first_values(slots[:size], self.most + 1)
        penalties = np.full(qp.limit_count, _FIRST_PENALTY if elastic else MOST_PENALTY)
        if self.problem.is_basic:  # No other limit pulls on the weights, so nothing is gained by violating the budget.
            penalties[0] = MOST_PENALTY
        state = Fund(x, slots, size, values, penalties, np.zeros(len(penalties)), 0.0, elastic)
        if not elastic:
            qp.optimise(slots[:size], values, penalties)
            self._note_solution(state)
        return state

    def selection_near(self, indices: np.ndarray, values: np.ndarray, risk_multiplier: float) -> Fund:
        """Return the same as `selection`, but sooner, from multipliers and then weights that are nearly right."""
        state = self.selection(indices, elastic=True)
        state.values[: len(values)], state.values[-1] = values, risk_multiplier
        state.penalties[:] = MOST_PENALTY
        state.elastic = False
        self.qp.optimise(state.slots[: state.size], state.values, state.penalties)
        self._note_solution(state)
        return state

    def _note_solution(self, state: Fund) -> None:
        state.value = self.qp.evaluate(state.slots[: state.size], state.values, state.penalties, state.breaches)
        state.solved = True

    def random_state(self, rng: np.random.Generator) -> Fund:
        return self.selection(self._draw(rng, int(rng.integers(self.least, self.most + 1))))

    def _draw(self, rng: np.random.Generator, size: int, preference: np.ndarray | None = None) -> np.ndarray:
        return self.qp.candidates[draw_slots(self.qp, rng, (self.least, size), preference)]

    def make_state(self, start: Any) -> Fund:
        """Return the state for weights, labels or indices, a mask, a 0/1 vector or the state of any subset model."""
        if isinstance(start, Fund) and start.elastic and not start.solved:
            return clone(start)
        return self.selection(self.members_of(start))

    def members_of(self, start: Any) -> np.ndarray:
        """Return the indices of the intervals in a start."""
        if isinstance(start, Fund) and self._is_own(start):
            start = self.essence(start)
        chosen = intervals_in(self.problem, start)
        members = self.assets[chosen]
        names = self.problem.labels or range(self.n)
        if not self.least <= len(members) <= self.most:
            sizes = f"{self.least}" if self.least == self.most else f"from {self.least} to {self.most}"
            raise ValueError(f"the start has {len(members)} members, but k is {sizes}")
        for index in members[self._places[chosen] < 0][:1]:
            raise ValueError(f"the start holds {names[index]!r}, which is excluded")
        for index in sorted(set(self.qp.assets[self.qp.required].tolist()).difference(members.tolist()))[:1]:
            raise ValueError(f"the start leaves out {names[index]!r}, which has to be held")
        return chosen

    def _is_own(self, state: Fund) -> bool:
        """Whether the state's slots are places among this model's candidates."""
        slots = state.slots[: state.size]
        return slots.max() < len(self.qp.assets) and np.array_equal(np.sort(self.qp.assets[slots]), state.members)

    def essence(self, state: Fund) -> np.ndarray:
        """Return the 0/1 vector of the intervals, which is `x` where each asset has one."""
        chosen = np.zeros(len(self.assets) - 1, np.int8)
        for slot in state.slots[: state.size]:
            chosen[self.qp.candidates[slot]] = 1
        return chosen

    def same_state(self, first: Fund, second: Fund) -> bool:
        return same_content(first.x, second.x) and same_content(self.essence(first), self.essence(second))

    def draws_uniformly(self) -> bool:
        return self.least == self.most and not self.qp.has_choices

    def _interval_of(self, state: Fund, asset: int) -> int:
        """Return the interval that an asset is held in, or −1."""
        for slot in state.slots[: state.size]:
            if self.qp.assets[slot] == asset:
                return self.qp.candidates[slot]
        return -1

    # Costs and moves

    def cost(self, state: Fund) -> float:
        if not state.solved:
            return 0.0
        breaches = np.empty(len(state.breaches))
        value = self.qp.evaluate(state.slots[: state.size], state.values, state.penalties, breaches)
        return self.qp.scale * value if state.elastic or _are_none(breaches) else math.inf

    def random_transition(self, state: Fund, rng: np.random.Generator) -> Trade:
        """Swap a member for any candidate or, in a range of K, buy or sell one. Both are symmetric.

        A candidate whose asset is held in another interval takes the place of that one.
        """
        candidates = self.qp.candidates
        drawn = candidates[rng.integers(0, len(candidates))]
        present = self._interval_of(state, self.assets[drawn])
        if self.least < self.most and rng.random() < 0.5:
            return (drawn, -1) if present == drawn else (-1, drawn)
        member = candidates[state.slots[rng.integers(0, state.size)]]
        return member if present < 0 or present == drawn else present, drawn

    def breaks_constraints(self, state: Fund, transition: Trade) -> bool:
        sold, bought = transition
        if not self.least <= state.size + (bought >= 0) - (sold >= 0) <= self.most:
            return True
        if (bought >= 0 and self._places[bought] < 0) or self._interval_of(state, self.assets[sold]) != sold:
            return True
        if self.assets[sold] == self.assets[bought]:
            return bool(sold == bought)
        if bought >= 0 and state.x[self.assets[bought]]:
            return True
        return bool(sold >= 0 and self.qp.required[self._places[sold]])

    def cost_difference(self, state: Fund, transition: Trade) -> float:
        if state.probing:
            return 0.0
        if self.breaks_constraints(state, transition):
            return math.inf
        slots = state.slots.copy()
        values = state.values.copy()
        breaches = np.empty(len(state.breaches))
        size = self._trade(slots, state.size, values, state.penalties, transition)
        value = self.qp.evaluate(slots[:size], values, state.penalties, breaches)
        return self.qp.scale * (value - state.value) if state.elastic or _are_none(breaches) else math.inf

    def apply_transition(self, state: Fund, transition: Trade) -> None:
        state.size = self._trade(state.slots, state.size, state.values, state.penalties, transition)
        if transition[0] >= 0:
            state.x[self.assets[transition[0]]] = 0
        if transition[1] >= 0:
            state.x[self.assets[transition[1]]] = 1
        self._note_solution(state)

    def _trade(self, slots: np.ndarray, size: int, values: np.ndarray, penalties: np.ndarray, transition: Trade) -> int:
        """Change the set, find its weights, and return its size. An entrant starts with the leaver's weight."""
        leaving, entering = self._places[transition[0]], self._places[transition[1]]
        rows = len(self.qp.on_weights)
        place = 0
        while place < size and slots[place] != leaving:
            place += 1
        if entering < 0:
            size -= 1
            slots[place] = slots[size]
            values[rows + place] = values[rows + size]
        elif place < size:
            slots[place] = entering
        else:
            slots[size] = entering
            values[rows + size] = 0.0
            size = size + 1
        self.qp.optimise(slots[:size], values, penalties)
        return size

    # Crossing infeasible sets

    def elastic_state(self, rng: np.random.Generator, start: Any = None) -> Fund:
        if (start := self.first_set if start is None else start) is not None:
            return self.selection(self.members_of(start), elastic=True)
        problem = self.problem
        size = problem.held_count or int(1 / problem.floor.mean())
        qp = self.qp
        preference = None
        if problem.favours_holdings:  # The largest holdings come first, each in the interval that is nearest to it.
            is_nearest = not qp.has_choices or np.isin(qp.candidates, problem.intervals.containing(problem.holdings))
            preference = np.abs(qp.held) * is_nearest + problem.held[qp.assets]
        return self.selection(self._draw(rng, min(max(size, self.least), self.most), preference), elastic=True)

    def item_count(self) -> int:
        return len(self.qp.candidates)

    def is_feasible(self, state: Fund) -> bool:
        return state.solved and _are_none(state.breaches)

    def adapt_penalties(self, state: Fund) -> None:
        penalties = state.penalties
        values = state.values
        rows = len(self.qp.on_weights)
        was_feasible = self.is_feasible(state)
        for limit in range(len(penalties)):
            place = limit if limit < rows else -1  # of its multiplier
            multiplier = abs(values[place]) if limit < rows or limit == len(penalties) - 2 else 0.0
            if state.breaches[limit]:
                penalty = min(penalties[limit] * _PENALTY_RISE, MOST_PENALTY)
                values[place] *= penalty / penalties[limit] if multiplier == penalties[limit] else 1.0
            else:  # A penalty that fell under its multiplier would only break the limit again.
                penalty = max(penalties[limit] / _PENALTY_FALL, _LEAST_PENALTY, min(penalties[limit], 1.5 * multiplier))
            penalties[limit] = penalty
        if not was_feasible:
            self.qp.optimise(state.slots[: state.size], values, penalties)
            self._note_solution(state)

    def fill_shortlist(self, state: Fund, shortlist: Shortlist) -> None:
        if self._own_cost is not None:  # noqa: SIM102  The compiler drops this branch only if it stands alone.
            if shortlist.now % _MOVES_BETWEEN_FITS == 1:
                self._fit_terms(state, shortlist.terms)
        resizes = not shortlist.swaps_only
        shortlist.unit = self.qp.scale
        screen(self.qp, state, shortlist, resizes and state.size < self.most, resizes and state.size > self.least)

    def transition_of(self, leaving: int, entering: int) -> Trade:
        candidates = self.qp.candidates
        return candidates[leaving] if leaving >= 0 else -1, candidates[entering] if entering >= 0 else -1

    def keeps_size(self, transition: Trade) -> bool:
        return transition[0] >= 0 and transition[1] >= 0

    def _fit_terms(self, state: Fund, terms: np.ndarray) -> None:
        """Work out what a subclass's cost adds for each name, from the swaps of one member and of one outsider."""
        assets = self.qp.assets
        member = state.slots[0]
        outsider = -1
        for place in range(len(assets)):
            if not state.x[assets[place]]:
                outsider = place
        for slot in state.slots[: state.size]:
            if not self.qp.required[slot] and (slot > member or self.qp.required[member]):
                member = slot
        state.probing = True
        level = (
            -self._own_term(state, member, -1) if state.size > self.least else -self._own_term(state, member, outsider)
        )
        if state.size == self.least < self.most:
            level += self._own_term(state, -1, outsider)
        across = self._own_term(state, member, outsider)
        for place in range(len(assets)):
            held = state.x[assets[place]]
            leaving = self._places[self._interval_of(state, assets[place])] if held else member
            term = self._own_term(state, leaving, outsider if held else place)
            terms[place] = level + (across - term if held else term)
        state.probing = False

    def _own_term(self, state: Fund, leaving: int, entering: int) -> float:
        transition = self.transition_of(leaving, entering)
        if self.breaks_constraints(state, transition):
            return 0.0
        term = checked_difference(self, state, transition)
        if self._subtracts is not None:  # Subtracted costs include ours, probing or not.
            state.probing = False
            term -= FundModel.cost_difference(self, state, transition)
            state.probing = True
        return term / self.qp.scale if abs(term) < math.inf else 0.0


def _are_none(breaches: np.ndarray) -> bool:
    for breach in breaches:  # noqa: SIM110  A loop compiles sooner.
        if breach:
            return False
    return True
