"""The weighted objective in a scale of its own, and the bounds that it puts on the cost of a swap."""

import math
import zlib
from typing import Any

import attrs
import numpy as np

from temperwalk.models.weighted_hedges import RIDGE
from temperwalk.models.weighted_kernels import blend, combine_rows
from temperwalk.models.weighted_programme import SLOPES, WEIGHTS, steepest_pair
from temperwalk.models.weighted_shortlist import fill_lower, list_under

_LARGEST, _SMALLEST = 1e250, 1e-250


@attrs.frozen(eq=False)
class Terms:
    """The objective as ``scale * (risk * w'Σw + linear'w)``, with no coefficient in the brackets above 1.

    Attributes
    ----------
    floor, cap : float
        The bounds on a weight.
    least, most : float
        The same, tightened by what the other weights must and can take.
    mean_variance : float
    key : int
        A checksum, which tells a state whose programme was solved for other terms.
    """

    sigma: np.ndarray
    variances: np.ndarray
    linear: np.ndarray
    risk: float
    scale: float
    floor: float
    cap: float
    least: float
    most: float
    mean_variance: float
    key: int

    @classmethod
    def scaled(cls, mu: np.ndarray, sigma: np.ndarray, aversion: float, k: int, floor: float, cap: float) -> "Terms":
        variances = sigma.diagonal().copy()
        largest_variance = float(np.abs(variances).max())
        largest = max(aversion * largest_variance, float(np.abs(mu).max()))
        for name, size in ("sigma", largest_variance), ("mu or risk_aversion times sigma", largest):
            if size and not _SMALLEST <= size <= _LARGEST:
                raise ValueError(f"the largest term of {name} is {size:g}, too near overflow or underflow: rescale it")
        scale = math.ldexp(1, math.frexp(largest)[1])  # A power of two divides without rounding.
        risk, linear = aversion / scale if largest_variance else 0.0, -mu / scale
        variances.flags.writeable = linear.flags.writeable = False
        least = min(max(floor, 1 - (k - 1) * cap), cap)
        most = max(min(cap, 1 - (k - 1) * floor), least)
        numbers = risk, scale, floor, cap, least, most, float(np.abs(variances).mean()) or 1.0
        key = zlib.crc32(sigma.data, zlib.crc32(np.concatenate([linear, numbers]).data))
        return cls(sigma, variances, linear, *numbers, key)

    def corner(self, slopes: np.ndarray) -> np.ndarray:
        """Return feasible weights that fill the lowest slopes first."""
        room, ranks = self.cap - self.floor, slopes.argsort(kind="stable").argsort()
        return np.clip(self.floor + (1 - len(slopes) * self.floor - ranks * room), self.floor, self.cap)

    def price(self, state: Any) -> None:
        """Bring a state's hedges, gradient and multiplier up to date."""
        weights, slopes, shortlist = state.programme[WEIGHTS], state.programme[SLOPES], state.shortlist
        state.hedges.follow(state.selected, self.sigma, self.variances, 1 / self.mean_variance)
        combine_rows(shortlist.slopes, weights, self.sigma, state.selected)
        blend(shortlist.slopes, 2 * self.risk, 1.0, self.linear, 0.0)
        gainer, loser = steepest_pair(weights, slopes, self.floor, self.cap)
        shortlist.multiplier, state.priced = slopes[loser if loser >= 0 else max(gainer, 0)], True

    def shortlist(self, state: Any, slot: int, bar: float) -> None:
        """List the outsiders that might cost less than `bar` in place of the member in `slot`."""
        shortlist, hedges, weight = state.shortlist, state.hedges, state.programme[WEIGHTS, slot]
        curvature, own = self.risk * self.mean_variance, hedges.own_residual(slot)
        terms = shortlist.multiplier, weight, own, curvature, self.least, self.most
        fill_lower(shortlist.lower, shortlist.slopes, hedges.table[slot, : len(self.linear)], hedges.residuals, terms)
        # The ridge adds RIDGE·|d|² to the variance of a change d, and |d|² is at most twice the largest weight.
        unhedged = curvature * (own * weight * weight - 2 * RIDGE * self.most)
        shortlist.offset = unhedged - (state.programme[SLOPES, slot] - shortlist.multiplier) * weight
        shortlist.count = list_under(shortlist.items, shortlist.lower, bar - shortlist.offset, state.x)

    def fill_upper(self, state: Any, slot: int) -> None:
        """Set the upper bounds for the member that was last shortlisted."""
        shortlist, old, weight = state.shortlist, state.selected[slot], state.programme[WEIGHTS, slot]
        square = self.risk * weight * weight
        leaving = square * self.variances[old] - weight * shortlist.slopes[old] - shortlist.offset
        blend(shortlist.upper, 0.0, weight, shortlist.slopes, leaving)
        blend(shortlist.upper, 1.0, square, self.variances, 0.0)
        blend(shortlist.upper, 1.0, -2 * square, self.sigma[old], 0.0)
