"""Small random mandates, and their optimum by enumeration with Clarabel, which shares no code with the product."""

import itertools
import math
import warnings

import numpy as np
import pytest

import temperwalk as tw

cp = pytest.importorskip("cvxpy")
N = 8
GOALS = ("risk_aversion", "min_return", "max_volatility", "max_sharpe", "max_tracking_error", "min_variance", "return")


class Apart(tw.Constraint):
    def violation(self, members):
        return (0 in members) and (1 in members)


def mandate(seed, own_constraint=False):
    """Return keywords whose limits lie around a random portfolio, so that most can be met and many bind."""
    rng, goal, equal = np.random.default_rng(seed), GOALS[seed % len(GOALS)], seed % 3 == 2
    loadings = rng.normal(0.05, 0.12, (N, 2))
    sigma = loadings @ loadings.T + np.diag(rng.uniform(0.005, 0.04, N) * (rng.random() < 0.8 or goal == "max_sharpe"))
    mu, near = rng.uniform(0.02, 0.2, N), np.zeros(N)
    near[rng.permutation(N)[:4]] = 0.25 if equal else rng.dirichlet(np.full(4, 20))
    options = {"mu": mu, "sigma": sigma, "k": (3, 4) if rng.random() < 0.6 else 4, "constraints": []}
    if not equal:
        options |= {"min_weight": rng.uniform(0.03, 0.15, N), "max_weight": rng.uniform(0.33, 0.6, N)}
    if rng.random() < 0.4 or goal == "max_tracking_error":
        options["benchmark"] = rng.dirichlet(np.ones(N))
    if rng.random() < 0.6:
        options["holdings"] = holdings = np.where(rng.random(N) < 0.6, rng.dirichlet(np.ones(N)) / 2, 0) + near / 2.2
        options["costs"] = rng.uniform(0, 0.02, N)
        if rng.random() < 0.7:
            options["max_turnover"] = np.abs(near - holdings).sum() / 2 + 0.05
        elif rng.random() < 0.7:
            options["max_replacements"] = 0
    score, sectors, countries = rng.uniform(20, 90, N), rng.integers(3, size=N), rng.integers(2, size=N)
    limits = (
        tw.Exposure(score, score @ near - 2, score @ near + 8),
        tw.GroupWeight(sectors, None, np.bincount(sectors, near).max() + 0.02),
        tw.GroupWeight(countries, {countries[0]: near[countries == countries[0]].sum()}),
        tw.GroupCount(countries, None, int(np.bincount(countries, near > 0).max())),
    )
    options["constraints"] = [limit for limit in limits if rng.random() < 0.6] + [Apart()] * own_constraint
    if rng.random() < 0.3:
        options |= {"include": [int(near.argmax())], "exclude": [int(near.argmin())]}
    active = near - options.get("benchmark", 0) * (goal == "max_tracking_error")
    goals = {"risk_aversion": 3.0, "min_return": mu @ near, "max_sharpe": True, "min_variance": True}
    if goal == "return":
        return options | {"risk_aversion": 0.0}
    options[goal] = goals.get(goal, math.sqrt(active @ sigma @ active) * 1.001)
    if goal == "max_sharpe":
        options |= {"risk_free_rate": 0.01} | ({"max_volatility": 0.16} if rng.random() < 0.4 else {})
    return options


def _bound(given, group, default):
    return default if given is None else given.get(group, default) if isinstance(given, dict) else given


def _allows_names(options, x):
    held = options.get("holdings", np.zeros(N)) > 0
    if not x[options.get("include", [])].all() or x[options.get("exclude", [])].any():
        return False
    if min((x & ~held).sum(), (held & ~x).sum()) > options.get("max_replacements", N):
        return False
    for limit in options["constraints"]:
        if isinstance(limit, tw.GroupCount) and np.bincount(limit.groups, x).max() > limit.upper:
            return False
        if isinstance(limit, Apart) and x[0] and x[1]:
            return False
    return True


def optimum(options):
    """Return the least objective in weights. For a Sharpe ratio, all is scaled by t (Charnes and Cooper)."""
    mu, sigma, sharpe = options["mu"], options["sigma"], options.get("max_sharpe")
    values, vectors = np.linalg.eigh(sigma)
    root = (vectors * np.sqrt(np.maximum(values, 0))).T
    w, t, low, high = cp.Variable(N), cp.Variable(nonneg=True), cp.Parameter(N), cp.Parameter(N)
    active, traded = w - t * options.get("benchmark", np.zeros(N)), cp.abs(w - t * options.get("holdings", np.zeros(N)))
    rules = [cp.sum(w) == t, w >= t * low, w <= t * high, cp.norm(root @ w) <= 1 if sharpe else t == 1]
    for limit in options["constraints"]:
        if isinstance(limit, tw.Exposure):
            rules += [limit.values @ w >= t * limit.lower, limit.values @ w <= t * limit.upper]
        elif isinstance(limit, tw.GroupWeight):
            for group in set(limit.groups):
                weight = (limit.groups == group) @ w
                rules += [weight >= t * _bound(limit.lower, group, 0), weight <= t * _bound(limit.upper, group, 1)]
    ceilings = {"max_turnover": cp.sum(traded) / 2, "max_volatility": cp.norm(root @ w)}
    ceilings["max_tracking_error"] = cp.norm(root @ active)
    rules += [level <= t * options[name] for name, level in ceilings.items() if name in options]
    rules += [mu @ w >= t * options["min_return"]] if "min_return" in options else []
    objective = options.get("costs", np.zeros(N)) @ traded
    if "min_return" in options or "min_variance" in options:
        objective += cp.sum_squares(root @ active)
    else:
        objective += options.get("risk_aversion", 0) * cp.sum_squares(root @ active) - mu @ w
        objective += t * options.get("risk_free_rate", 0)
    problem, best = cp.Problem(cp.Minimize(objective), rules), math.inf
    for size in set(np.atleast_1d(options["k"]).tolist()):
        for members in itertools.combinations(range(N), size):
            if _allows_names(options, x := np.isin(np.arange(N), members)):
                low.value, high.value = (x * options.get(name, 1 / size) for name in ("min_weight", "max_weight"))
                with warnings.catch_warnings(action="ignore"):
                    value = problem.solve(solver="CLARABEL")
                best = min(best, value if not sharpe or t.value > 1e-3 else math.inf)
    return best
