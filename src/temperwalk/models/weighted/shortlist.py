"""The outsiders that a scan has yet to try, and the loops over all assets that choose them."""

import attrs
import numpy as np

from temperwalk.engine import compiled_as

Numbers = tuple[float, ...]
_TINY = 1e-200


def _lower_loop(out: np.ndarray, slopes: np.ndarray, hedges: np.ndarray, residuals: np.ndarray, terms: Numbers) -> None:
    if not len(out) == len(slopes) == len(residuals) == len(hedges):
        raise IndexError("the state doesn't match the matrix")
    multiplier, weight, own, curvature, least, most = terms
    for item in range(len(out)):
        hedge = hedges[item]
        first = slopes[item] - multiplier - 2 * curvature * own * weight * hedge
        second = curvature * (residuals[item] + own * hedge * hedge)
        size = min(max(-0.5 * first / max(second, _TINY), least), most)
        out[item] = size * (first + second * size)


@compiled_as(_lower_loop)
def fill_lower(out: np.ndarray, slopes: np.ndarray, hedges: np.ndarray, residuals: np.ndarray, terms: Numbers) -> None:
    """Set `out` to the terms of the lower bound that depend on the outsider."""
    multiplier, weight, own, curvature, least, most = terms
    first = slopes - multiplier - 2 * curvature * own * weight * hedges
    second = curvature * (residuals + own * hedges * hedges)
    size = np.minimum(np.maximum(-0.5 * first / np.maximum(second, _TINY), least), most)
    np.multiply(size, first + second * size, out=out)


def _upper_loop(out: np.ndarray, slopes: np.ndarray, variances: np.ndarray, row: np.ndarray, terms: Numbers) -> None:
    if not len(out) == len(slopes) == len(variances) == len(row):
        raise IndexError("the state doesn't match the matrix")
    weight, square, leaving = terms
    for item in range(len(out)):
        out[item] = weight * slopes[item] + square * (variances[item] - 2 * row[item]) + leaving


@compiled_as(_upper_loop)
def fill_upper(out: np.ndarray, slopes: np.ndarray, variances: np.ndarray, row: np.ndarray, terms: Numbers) -> None:
    """Set `out` to the upper bounds for the member with this `row` of Σ."""
    weight, square, leaving = terms
    np.add(weight * slopes + square * (variances - 2 * row), leaving, out=out)


def _under_loop(out: np.ndarray, values: np.ndarray, bar: float, x: np.ndarray) -> int:
    if not len(out) == len(values) == len(x):
        raise IndexError("the state doesn't match the matrix")
    count = 0
    for item in range(len(values)):
        if values[item] < bar and not x[item]:
            out[count] = item
            count += 1
    return count


@compiled_as(_under_loop)
def list_under(out: np.ndarray, values: np.ndarray, bar: float, x: np.ndarray) -> int:
    """List the outsiders whose value is under `bar`, and return how many there are."""
    found = ((values < bar) & (x == 0)).nonzero()[0]
    out[: len(found)] = found
    return len(found)


def _likeliest_loop(items: np.ndarray, lower: np.ndarray, upper: np.ndarray, share: float) -> tuple[int, float]:
    best, least = 0, np.inf
    for place in range(len(items)):
        item = items[place]
        if not 0 <= item < min(len(lower), len(upper)):
            raise IndexError("an outsider is outside the matrix")
        estimate = lower[item] + share * (upper[item] - lower[item])
        if estimate < least:
            best, least = place, estimate
    return best, least


@compiled_as(_likeliest_loop)
def likeliest(items: np.ndarray, lower: np.ndarray, upper: np.ndarray, share: float) -> tuple[int, float]:
    """Return the place and the value of the item that is cheapest at this `share` of the way between its bounds."""
    estimates = lower[items] + share * (upper[items] - lower[items])
    best = int(estimates.argmin())
    return best, float(estimates[best])


@attrs.define(eq=False)
class Shortlist:
    """Working space for a scan.

    Attributes
    ----------
    slopes : ndarray
        The gradient of the objective for every asset.
    lower, upper : ndarray
        The bounds for every asset, less `offset`.
    items : ndarray
        The first `count` are the outsiders still to be tried.
    """

    slopes: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    items: np.ndarray
    count: int = 0
    offset: float = 0.0
    multiplier: float = 0.0

    @classmethod
    def empty(cls, n: int) -> "Shortlist":
        return cls(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n, np.int64))

    def take(self, place: int) -> int:
        """Strike out an outsider, and return it."""
        item, self.count = self.items[place], self.count - 1
        self.items[place] = self.items[self.count]
        return item
