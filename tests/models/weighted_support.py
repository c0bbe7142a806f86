"""Awkward weighted problems, and an exact solver that shares nothing with the model's."""

import itertools

import numpy as np

KINDS = ("plain", "few dates", "duplicates", "near duplicates", "cash", "uneven", "riskless", "equal means")


def awkward_moments(kind, n, seed):
    rng = np.random.default_rng(seed)
    dates = max(2, n // 4) if kind == "few dates" else 3 * n
    returns = rng.normal(0.002, 0.03, (dates, n)) + rng.normal(0, 0.02, (dates, 1))
    if "duplicates" in kind:
        returns = returns[:, rng.integers(max(2, n // 2), size=n)]
        returns += rng.normal(0, 1e-8, returns.shape) * (kind != "duplicates")
    if kind == "uneven":
        returns *= 10 ** rng.uniform(-3, 1, n)
    if kind in ("cash", "riskless"):
        returns[:, : 2 if kind == "cash" else n] = 2.0**-10
    mu = np.full(n, 0.002) if kind == "equal means" else returns.mean(0)
    return mu, np.atleast_2d(np.cov(returns.T))


def best_over_faces(quadratic, linear, floor, cap):
    """Put each weight on its floor, on its cap or between, solve for those between, and keep the best feasible."""
    best, scale = np.inf, np.abs(quadratic).max() or 1.0
    for face in map(np.array, itertools.product([floor, cap, np.nan], repeat=len(linear))):
        free, weights = np.isnan(face), np.nan_to_num(face)
        if count := free.sum():
            system = np.ones((count + 1, count + 1))
            system[:-1, :-1], system[-1, -1] = 2 * quadratic[np.ix_(free, free)] / scale, 0
            right = np.append(-(linear + 2 * quadratic @ weights)[free] / scale, 1 - weights.sum())
            weights[free] = np.linalg.lstsq(system, right)[0][:-1]
        if abs(weights.sum() - 1) < 1e-12 and floor - 1e-13 <= weights.min() and weights.max() <= cap + 1e-13:
            best = min(best, weights @ quadratic @ weights + linear @ weights)
    return best


def duality_gap(quadratic, linear, weights, floor, cap):
    """A convex function lies above its tangent, so no feasible weights are better by more than this."""
    gradient = 2 * quadratic @ weights + linear
    corner, left = np.full(len(weights), floor), 1 - floor * len(weights)
    for index in np.argsort(gradient):
        share = min(cap - floor, left)
        corner[index], left = corner[index] + share, left - share
    return gradient @ (weights - corner)
