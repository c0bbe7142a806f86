"""Mean-variance selection under a factor model, without ever forming the covariance matrix."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import same_content
from temperwalk.inputs.items import subset_indices
from temperwalk.inputs.scalars import real_number, whole_number
from temperwalk.markov.model import fixed
from temperwalk.markov.sweeps import ScanningModel
from temperwalk.models.binary.couplings import read_only
from temperwalk.models.subset.exact_k import Selection
from temperwalk.models.subset.factor_scan import factor_cost, price_block, risk_change, shift, strike_members
from temperwalk.models.subset.factor_terms import checked_factors
from temperwalk.models.subset.kernels import replace_sorted
from temperwalk.models.subset.relaxation import promise_order
from temperwalk.models.subset.swap_scan import any_under

_BLOCK = 256


@attrs.define(eq=False)
class FactorSelection:
    """The state of a `FactorPortfolioModel`.

    Attributes
    ----------
    x, members, selected : ndarray
        As in a `Selection`.
    exposure : ndarray
        √lam·B'x.
    rest, prices : ndarray
        Working space for the scan.
    """

    x: np.ndarray = attrs.field(repr=False)
    members: np.ndarray
    selected: np.ndarray = attrs.field(repr=False)
    exposure: np.ndarray = attrs.field(repr=False)
    rest: np.ndarray = attrs.field(repr=False)
    prices: np.ndarray = attrs.field(repr=False)


@attrs.define(eq=False, slots=False)
class FactorPortfolioModel(ScanningModel):
    """Minimise lam·x'(BB' + D)x − μ'x over 0/1 vectors with exactly `k` ones, in memory that is linear in n.

    A transition is a position in ``state.selected`` and the asset to put there. It is forbidden if that is held.

    Parameters
    ----------
    mu : array_like, shape (n,)
        Expected returns.
    loadings : array_like, shape (n, factors)
        B, for uncorrelated factors of variance 1. For factors with covariance F, pass ``B @ cholesky(F)``.
    specific : array_like, shape (n,)
        The diagonal of D: variances, not volatilities. Labelled inputs are aligned by label.
    lam : float
    k : int
    """

    mu: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    loadings: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    specific: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    lam: float = attrs.field(on_setattr=fixed)
    k: int = attrs.field(on_setattr=fixed)
    labels: tuple[Any, ...] | None = attrs.field(init=False, repr=False)
    linear: np.ndarray = attrs.field(init=False, repr=False)  # lam·D − μ
    scaled: np.ndarray = attrs.field(init=False, repr=False)  # √lam·B
    # The scan takes blocks of assets, most promising first. The last is padded with assets that cost infinity.
    order: np.ndarray = attrs.field(init=False, repr=False)
    ranks: np.ndarray = attrs.field(init=False, repr=False)
    blocks: np.ndarray = attrs.field(init=False, repr=False)
    alone: np.ndarray = attrs.field(init=False, repr=False)  # the cost of holding each asset and no other

    def __attrs_post_init__(self) -> None:
        mu, loadings, specific, self.labels = checked_factors(self.mu, self.loadings, self.specific)
        lam, k = real_number("lam", self.lam, 0), whole_number("k", self.k, 0, len(mu))
        for name, value in {"mu": mu, "loadings": loadings, "specific": specific, "lam": lam, "k": k}.items():
            object.__setattr__(self, name, value)
        with np.errstate(over="ignore", invalid="ignore"):
            self.linear, self.scaled = read_only(lam * specific - mu), read_only(math.sqrt(lam) * loadings)
            risks = np.einsum("ij,ij->i", self.scaled, self.scaled)
            if not 8 * (k + 1) ** 2 * (risks.max() + np.abs(self.linear).max()) < math.inf:
                raise ValueError("the coefficients are so large that a cost may not be finite: scale them down")
        self.order = order = read_only(promise_order(self.scaled, self.linear, k))
        width = min(_BLOCK, len(mu))
        padding, self.ranks = -len(mu) % width, read_only(order.argsort())
        self.alone = read_only(np.append((self.linear + risks)[order], [math.inf] * padding).reshape(-1, width))
        blocks = np.pad(self.scaled[order], ((0, padding), (0, 0))).reshape(len(self.alone), width, -1)
        self.blocks = read_only(np.ascontiguousarray(blocks.transpose(0, 2, 1)))

    @property
    def n(self) -> int:
        """The number of assets."""
        return len(self.linear)

    def sweep_size(self) -> int:
        return 2 * self.n if 0 < self.k < self.n else 0

    def random_state(self, rng: np.random.Generator) -> FactorSelection:
        return self._state(rng.choice(self.n, self.k, replace=False))

    def make_state(self, start: Any) -> FactorSelection:
        """Return the state for k labels or indices, a boolean mask, a 0/1 vector or another state."""
        start = start.x if isinstance(start, FactorSelection | Selection) else start
        return self._state(subset_indices(start, self.n, self.k, self.labels))

    def _state(self, indices: np.ndarray) -> FactorSelection:
        x, members = np.zeros(self.n, np.int64), np.sort(indices)
        x[members] = 1
        exposure = self.scaled[members].sum(0)
        return FactorSelection(x, members, members.copy(), exposure, 0 * exposure, np.zeros(self.alone.shape[1]))

    def cost(self, state: FactorSelection) -> float:
        return factor_cost(self.scaled, self.linear, state.members)

    def random_transition(self, state: FactorSelection, rng: np.random.Generator) -> tuple[Any, Any]:
        return rng.integers(len(state.selected)), rng.integers(len(state.x))

    def cost_difference(self, state: FactorSelection, transition: tuple[int, int]) -> float:
        old, new = state.selected[transition[0]], transition[1]
        if state.x[new]:
            return math.inf
        risk = risk_change(state.exposure, self.scaled[new], self.scaled[old], 1.0)
        return self.linear[new] - self.linear[old] + risk

    def apply_transition(self, state: FactorSelection, transition: tuple[int, int]) -> None:
        old, new = state.selected[transition[0]], transition[1]
        state.selected[transition[0]], state.x[old], state.x[new] = new, 0, 1
        replace_sorted(state.members, old, new)
        shift(state.exposure, state.exposure, self.scaled[old], -1.0)
        shift(state.exposure, state.exposure, self.scaled[new], 1.0)

    def scan_size(self) -> int:
        return self.k

    def next_accepted(
        self, state: FactorSelection, rng: np.random.Generator, temperature: float, position: int, stop: int
    ) -> tuple[int, tuple[int, int]]:
        """Price one block of replacements for each member. The more promising blocks come up more often."""
        while position < stop:
            old, block = state.selected[position], self._draw_block(rng)
            shift(state.rest, state.exposure, self.scaled[old], -1.0)
            price_block(state.prices, self.alone[block], self.blocks[block], state.rest)
            strike_members(state.prices, self.ranks, state.members, block * len(state.prices))
            gain = self.linear[old] + risk_change(state.rest, self.scaled[old], state.exposure, 0.0)
            place = any_under(gain + temperature * rng.standard_exponential(), state.prices, rng.random())
            if place >= 0:
                return position, (position, self.order[block * len(state.prices) + place])
            position += 1
        return stop, (0, 0)

    def _draw_block(self, rng: np.random.Generator) -> int:
        reach = 1
        while reach < len(self.alone) and rng.random() < 0.75:
            reach *= 2
        return int(rng.random() * min(reach, len(self.alone)))

    def essence(self, state: FactorSelection) -> np.ndarray:
        return state.x  # `make_state` would take the members for labels, if those are numbers.

    def same_state(self, first: FactorSelection, second: FactorSelection) -> bool:
        return same_content(first.members, second.members)
