import numpy as np

import temperwalk as tw


def market(seed, n=10_000, factors=40):
    """The keywords of a fund of 100 names with 20 limits."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0, 0.022, (n, factors))
    loadings[:, 0] = rng.normal(0.16, 0.04, n)
    sigma, mu = tw.FactorCovariance(loadings, rng.uniform(0.02, 0.15, n)), rng.normal(0.08, 0.02, n)
    limits = [
        tw.GroupWeight(rng.integers(11, size=n), 0.07, 0.11, name="sector"),
        tw.GroupWeight(rng.integers(7, size=n), 0.10, 0.16, name="country"),
        tw.Exposure(rng.uniform(0.2, 0.96, n), 0.68, name="score"),
        tw.Exposure(rng.normal(0, 1, n), -0.05, 0.05, name="tilt"),
    ]
    bounds = {"min_weight": 0.005, "max_weight": 0.03}
    return {"mu": mu, "sigma": sigma, "k": 100, "risk_aversion": 10, "constraints": limits, **bounds}
