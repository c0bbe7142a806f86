"""Compares the costs of the same independent states before and after some steps, by their ranks."""

import math

import numpy as np


def _ranks(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the ranks of both among all, centred on 0. Costs that differ by rounding alone share one."""
    costs = np.concatenate([before, after])
    ordered, rounding = np.sort(costs), 1e-9 * np.median(np.abs(costs - np.median(costs))) + 1e-12 * np.abs(costs)
    ranks = ordered.searchsorted(costs - rounding, "left") + ordered.searchsorted(costs + rounding, "right")
    return ranks.reshape(2, -1) / (2 * len(costs)) - 0.5


def drift(before: np.ndarray, after: np.ndarray) -> float:
    """Return by how many standard errors the level or the spread of the costs has moved, whichever is more."""
    old, new = _ranks(before, after)
    changes = new - old, new**2 - old**2
    return max(abs(change.sum()) / math.sqrt(change @ change or 1.0) for change in changes)


def rank_correlation(before: np.ndarray, after: np.ndarray) -> float:
    """Return Spearman's correlation, which is 1 if no cost has changed."""
    old, new = _ranks(before, after)
    return 1 - float((new - old) @ (new - old)) / (float(old @ old + new @ new) or 1.0)
