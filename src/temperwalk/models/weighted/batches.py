"""Lower bounds on the weighted cost of many sets at once, so that an enumeration solves few of them."""

import numpy as np

from temperwalk.models.weighted.terms import Terms

_STEPS_A_WEIGHT, _MOST_STEPS, _ROUNDING = 3, 60, 1e-11


def lower_bounds(terms: Terms, sets: np.ndarray) -> np.ndarray:
    """Return a bound for each row of indices, from the tangent at weights that a few pairwise trades have improved."""
    count, k = sets.shape
    quadratic, linear = terms.risk * terms.sigma[sets[:, :, None], sets[:, None, :]], terms.linear[sets]
    rows, weights = np.arange(count), np.full((count, k), 1 / k)
    slopes = 2 * quadratic.mean(2) + linear
    for _ in range(min(_STEPS_A_WEIGHT * k, _MOST_STEPS)):
        gainer = rows, np.where(weights < terms.cap, slopes, np.inf).argmin(1)
        loser = rows, np.where(weights > terms.floor, slopes, -np.inf).argmax(1)
        change = quadratic[gainer] - quadratic[loser]
        best = (slopes[loser] - slopes[gainer]) / (2 * np.maximum(change[gainer] - change[loser], 1e-200))
        step = np.maximum(np.minimum(best, np.minimum(terms.cap - weights[gainer], weights[loser] - terms.floor)), 0)
        weights[gainer] += step
        weights[loser] -= step
        slopes += 2 * step[:, None] * change
    tangents = np.sort(slopes) @ terms.corner(np.arange(k)) - (weights * (slopes - linear)).sum(1) / 2
    return terms.scale * (tangents - _ROUNDING)
