"""Choosing exactly k assets and their weights together."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import clone, same_content
from temperwalk.inputs.coefficients import labelled_pair, symmetrised
from temperwalk.inputs.definiteness import is_indefinite
from temperwalk.inputs.items import subset_indices
from temperwalk.inputs.scalars import real_number
from temperwalk.markov.model import fixed
from temperwalk.markov.sweeps import ScanningModel
from temperwalk.models.subset.kernels import replace_sorted, split
from temperwalk.models.subset.rules import Rules
from temperwalk.models.subset.swap_scan import place_of
from temperwalk.models.weighted.bounds import checked_bounds, checked_k
from temperwalk.models.weighted.hedges import Hedges
from temperwalk.models.weighted.programme import WEIGHTS, new_programme, solve
from temperwalk.models.weighted.scan import draw_up, price, try_shortlist
from temperwalk.models.weighted.shortlist import Shortlist
from temperwalk.models.weighted.terms import Terms

Swap = tuple[Any, Any, bool | None]


@attrs.define(eq=False)
class Allocation:
    """A choice of k assets with their best weights, which ``model.weights(state)`` returns.

    Attributes
    ----------
    x : ndarray
        The 0/1 vector.
    members : ndarray
        The chosen indices in ascending order.
    selected, unselected : ndarray
        The chosen and the other indices, in the order that a transition's positions refer to.
    counts : ndarray
        What the rules keep count of.
    programme, objective
        The solved programme of `selected`, and its value in the model's own scale.
    trial, trial_objective
        The same after the swap that a scan has accepted, so that it isn't solved again.
    hedges, shortlist, priced
        Working space for scans, and whether it is up to date.
    """

    x: np.ndarray = attrs.field(repr=False)
    members: np.ndarray
    selected: np.ndarray = attrs.field(repr=False)
    unselected: np.ndarray = attrs.field(repr=False)
    counts: np.ndarray = attrs.field(repr=False)
    programme: np.ndarray = attrs.field(repr=False)
    objective: float = attrs.field(repr=False)
    trial: np.ndarray = attrs.field(repr=False)
    hedges: Hedges = attrs.field(repr=False)
    shortlist: Shortlist = attrs.field(repr=False)
    terms_key: int = attrs.field(repr=False)
    trial_objective: float = attrs.field(default=0.0, repr=False)
    priced: bool = attrs.field(default=False, repr=False)


@attrs.define(eq=False, slots=False)
class WeightedPortfolioModel(ScanningModel):
    """Minimise risk_aversion·w'Σw − μ'w over exactly `k` assets, whose weights are bounded and sum to 1.

    A state is a choice of assets, and its cost is the objective at their best weights. A transition holds two
    positions, in ``state.selected`` and ``state.unselected``, whose assets change places, and then True, or None if a
    scan has just solved that swap. Its cost takes O(k²) time.

    Parameters
    ----------
    mu : array_like, shape (n,)
        Expected returns.
    sigma : array_like, shape (n, n)
        Their covariance, which must be positive semidefinite and may be singular. Labelled inputs are aligned by label.
    risk_aversion : float
    k : int
    min_weight, max_weight : float
        The bounds on each chosen asset's weight. With a floor of 0, a chosen asset may get none.
    rules : Rules, optional
        Mandates that every state keeps.
    """

    mu: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    sigma: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    risk_aversion: float = attrs.field(on_setattr=fixed)
    k: int = attrs.field(on_setattr=fixed)
    min_weight: float = attrs.field(default=0.0, on_setattr=fixed)
    max_weight: float = attrs.field(default=1.0, on_setattr=fixed)
    rules: Rules = attrs.field(default=None, repr=False, on_setattr=fixed)
    labels: tuple[Any, ...] | None = attrs.field(init=False, repr=False)
    terms: Terms = attrs.field(init=False, repr=False)
    mandated: bool = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        aversion = real_number("risk_aversion", self.risk_aversion, 0)
        mu, sigma, self.labels = labelled_pair(self.mu, self.sigma, "mu", "sigma")
        k = checked_k(self.k, len(mu))
        floor, cap = checked_bounds(k, self.min_weight, self.max_weight)
        rules = Rules.free(len(mu), k) if self.rules is None else self.rules
        if (len(rules.group), rules.k) != (len(mu), k):
            raise ValueError(f"the rules are for {rules.k} of {len(rules.group)} assets, not {k} of {len(mu)}")
        sigma = symmetrised(sigma, name="sigma", labels=self.labels, must_be_symmetric=True)
        mu.flags.writeable = sigma.flags.writeable = False
        self.terms, self.mandated = Terms.scaled(mu, sigma, aversion, k, floor, cap), not rules.is_free()
        if is_indefinite(sigma):
            raise ValueError(
                "sigma is indefinite (not positive semidefinite), so weights need a repair: repair=True, --repair or "
                "temperwalk.portfolio.repair_covariance"
            )
        for name, value in ("mu", mu), ("sigma", sigma), ("risk_aversion", aversion), ("k", k), ("rules", rules):
            object.__setattr__(self, name, value)

    @property
    def n(self) -> int:
        """The number of assets."""
        return len(self.mu)

    def weights(self, state: Allocation) -> np.ndarray:
        """Return a weight for every asset, in the order of `mu`."""
        weights = np.zeros(self.n)
        weights[state.selected] = state.programme[WEIGHTS]
        return weights

    def sweep_size(self) -> int:
        return self.n if self.k < self.n else 0

    def draws_uniformly(self) -> bool:
        return self.rules.draws_uniformly()

    def random_state(self, rng: np.random.Generator) -> Allocation:
        return self.allocation(self.rules.random_members(rng))

    def make_state(self, start: Any) -> Allocation:
        """Return the state for k labels or indices, a boolean mask, a 0/1 vector or a state of either model."""
        indices = subset_indices(start.x == 1 if hasattr(start, "members") else start, self.n, self.k, self.labels)
        if self.mandated and not self.rules.allows(indices):
            raise ValueError("the start breaks the mandates")
        if isinstance(start, Allocation) and start.terms_key == self.terms.key:
            state = clone(start)
            state.counts = self.rules.counts(indices)
            return state
        return self.allocation(indices)

    def allocation(self, indices: np.ndarray) -> Allocation:
        """Return the state that holds k distinct `indices`."""
        n, k, terms = self.n, self.k, self.terms
        x, members, unselected = (np.empty(size, np.int64) for size in (n, k, n - k))
        split(indices, x, members, unselected)
        quadratic, linear = terms.risk * self.sigma[np.ix_(members, members)], terms.linear[members]
        programme = new_programme(quadratic, linear, terms.corner(linear + quadratic.mean(1)))
        with np.errstate(over="ignore"):
            objective = float(solve(programme, terms.floor, terms.cap))
        chosen = x, members, members.copy(), unselected, self.rules.counts(members)
        space = programme.copy(), Hedges.empty(n, k), Shortlist.empty(n)
        return Allocation(*chosen, programme, objective, *space, terms.key)

    def cost(self, state: Allocation) -> float:
        return self.terms.scale * self.terms.objective(state.selected, state.programme[WEIGHTS])

    def random_transition(self, state: Allocation, rng: np.random.Generator) -> Swap:
        return rng.integers(len(state.selected)), rng.integers(len(state.unselected)), True

    def cost_difference(self, state: Allocation, transition: Swap) -> float:
        slot, new = transition[0], state.unselected[transition[1]]
        if not self.rules.allows_swap(state.counts, state.selected[slot], new):
            return math.inf
        return self.terms.scale * (self.terms.foresee(state, slot, new, transition[2]) - state.objective)

    def apply_transition(self, state: Allocation, transition: Swap) -> None:
        slot, old, new = transition[0], state.selected[transition[0]], state.unselected[transition[1]]
        state.objective = self.terms.settle(state, slot, new, transition[2])
        state.selected[slot], state.unselected[transition[1]] = new, old
        state.x[old], state.x[new], state.priced = 0, 1, False
        replace_sorted(state.members, old, new)
        self.rules.note_swap(state.counts, old, new)

    def scan_size(self) -> int:
        return self.k

    def next_accepted(
        self, state: Allocation, rng: np.random.Generator, temperature: float, position: int, stop: int
    ) -> tuple[int, Swap]:
        """Bound all swaps of one member at a time against one Metropolis threshold, and solve a few that could pass."""
        if not state.priced:
            price(state, self.terms)
        while position < stop:
            old, bar = state.selected[position], temperature * rng.standard_exponential() / self.terms.scale
            if not self.rules.required[old]:
                shortlist = draw_up(state, self.terms, position, bar)
                for place in range(shortlist.count - 1 if self.mandated else -1, -1, -1):
                    if not self.rules.allows_swap(state.counts, old, shortlist.items[place]):
                        shortlist.take(place)
                new = try_shortlist(state, self.terms, position, bar, rng.random())
                if new >= 0:
                    return position, (position, place_of(new, state.unselected), None)
            position += 1
        return stop, (0, 0, None)

    def essence(self, state: Allocation) -> np.ndarray:
        return state.x

    def same_state(self, first: Allocation, second: Allocation) -> bool:
        return same_content(first.members, second.members)
