"""Small random mandates with shorts, concentration and limits on trades, and a MIQP of each that SCIP solves.

The MIQP is written from the keywords, with no intervals and no code of the product's.
"""

import math

import numpy as np
import pytest

import temperwalk as tw

scip = pytest.importorskip("pyscipopt")
GOALS = "risk_aversion", "min_variance", "max_volatility", "both_risks", "risk_aversion", "max_sharpe", "return"
BIG = 3.0  # No weight and no trade is larger.


class Apart(tw.Constraint):
    def violation(self, members):
        return (0 in members) and (1 in members)


def mandate(seed, n=6, own_constraint=False):
    """Return keywords whose limits lie around a random portfolio, so that most can be met and many bind."""
    rng = np.random.default_rng(seed)
    goal = GOALS[seed % len(GOALS)]
    loadings = rng.normal(0.05, 0.12, (n, 2))
    specific = rng.uniform(0.005, 0.04, n)
    sigma = loadings @ loadings.T + np.diag(specific)
    options = {"mu": rng.uniform(-0.03, 0.2, n), "sigma": sigma, "constraints": [Apart()] * own_constraint}
    if rng.random() < 0.2:
        options["sigma"] = tw.FactorCovariance(loadings, specific)
    near = _add_sides(options, rng, n)
    if rng.random() < 0.6:
        _add_trading(options, rng, near)
    if rng.random() < 0.4 or goal == "both_risks":
        options["benchmark"] = rng.dirichlet(np.ones(n))
    _add_limits(options, rng, near)
    if goal in ("max_volatility", "both_risks"):
        options["max_volatility"] = math.sqrt(near @ sigma @ near) * rng.uniform(0.98, 1.1)
    if goal == "both_risks":
        active = near - options["benchmark"]
        options["max_tracking_error"] = math.sqrt(active @ sigma @ active) * rng.uniform(0.98, 1.1)
    goals = {
        "risk_aversion": {"risk_aversion": rng.uniform(1, 8)},
        "min_variance": {"min_variance": True, "min_return": options["mu"] @ near},
        "max_sharpe": {"max_sharpe": True, "risk_free_rate": 0.01},
    }
    return options | goals.get(goal, {"risk_aversion": 0.0})


def _add_sides(options, rng, n):
    """State the two sides, and return the portfolio that the limits will lie around."""
    longs = int(rng.integers(2, n // 2 + 1))
    shorts = int(rng.integers(1, n // 3 + 1)) * (rng.random() < 0.55)
    budget = float(rng.choice([1, 1, 0, 0.5] if shorts else [1, 1, 1, 0.9, 1.2]))
    total = (0.3 if budget else 0.8) * bool(shorts)
    near = np.zeros(n)
    order = rng.permutation(n)
    near[order[:longs]] = (budget + total) * rng.dirichlet(np.full(longs, 15))
    options["k"] = longs if rng.random() < 0.5 else (longs - 1, longs + 1)
    options["min_weight"] = rng.uniform(0.1, 0.6, n) * near[near > 0].min()
    options["max_weight"] = np.minimum(rng.uniform(1, 1.6, n) * near.max(), 1)
    options["budget"] = budget
    if shorts:
        near[order[-shorts:]] = -total * rng.dirichlet(np.full(shorts, 15))
        options["short"] = tw.ShortSide(
            k=shorts if rng.random() < 0.5 else (shorts - 1, shorts),
            total=[total, (total / 2, total), (0, total), None][rng.integers(4)],
            min_weight=rng.uniform(0.1, 0.6, n) * -near[near < 0].max(),
            max_weight=np.minimum(rng.uniform(1, 1.6, n) * -near.min(), 1) * ((rng.random(n) < 0.85) | (near < 0)),
            borrow_cost=rng.uniform(0, 0.03, n),
        )
    return near


def _add_trading(options, rng, near):
    n = len(near)
    changes = rng.uniform(-0.15, 0.15, n) * (rng.random(n) < 0.5)
    holdings = near + changes if "short" in options else np.maximum(near + changes, 0)
    holdings[holdings.argmax()] -= max(holdings.sum() - max(options["budget"], 1), 0)
    if "short" not in options and holdings.min() < 0:
        holdings = np.maximum(holdings, 0) / np.maximum(holdings, 0).sum()
    trades = np.abs(near - holdings)
    options["holdings"] = holdings
    limits = {
        "costs": rng.uniform(0, 0.02, n),
        "min_trade": rng.uniform(0.02, 0.1),
        "max_trades": int((trades > 0).sum() + rng.integers(-1, 2) * trades.any()),
        "max_turnover": min(trades.sum() / 2 + 0.1, 1),
        "max_replacements": 1,
    }
    chances = 0.6, 0.6, 0.6, 0.3, 0.15
    options |= {name: limits[name] for name, chance in zip(limits, chances, strict=True) if rng.random() < chance}


def _add_limits(options, rng, near):
    n = len(near)
    score = rng.uniform(20, 90, n)
    sectors = rng.permutation(n) % 3
    levels = np.bincount(sectors, near)
    threshold = rng.uniform(near[near > 0].min(), near.max())
    limits = [
        (0.5, tw.Concentration(threshold, min(near[near > threshold].sum() * rng.uniform(0.95, 1.2), 1.5))),
        (0.1, tw.Concentration(near.max(), min(1.1 * near.max(), 1.5))),
        (0.3, tw.Exposure(score, score @ near - 2, score @ near + 8)),
        (0.3, tw.GroupWeight(sectors, min(levels.min() - 0.05, 0), min(levels.max() + 0.02, 1.5))),
        (0.2, tw.GroupCount(sectors, None, int(np.bincount(sectors, near != 0).max()))),
    ]
    options["constraints"] += [limit for chance, limit in limits if rng.random() < chance]
    if rng.random() < 0.25:
        options["include"] = {int(rng.choice(np.flatnonzero(near)))}
        options["exclude"] = set(np.flatnonzero(near == 0)[:1].tolist())


def covariance(options):
    sigma = options["sigma"]
    return sigma if isinstance(sigma, np.ndarray) else sigma.loadings @ sigma.loadings.T + np.diag(sigma.specific)


def least_objective(options, ratio=0.0, other_than=()):
    """Return SCIP's optimum, or +inf if there is none.

    Under `max_sharpe` it is that of ``ratio * volatility − net return``, which is 0 at the best ratio. The
    signs of the weights in `other_than` are ruled out.
    """
    model = scip.Model()
    model.hideOutput()
    model.setParam("numerics/feastol", 1e-7)
    model.setParam("nlp/disable", True)
    model.setHeuristics(scip.SCIP_PARAMSETTING.OFF)
    w, is_long, is_short, borrowing = _positions(model, options)
    for other in other_than:
        changes = np.where(other > 0, 1 - is_long, np.where(other < 0, 1 - is_short, is_long + is_short))
        model.addCons(changes.sum() >= 1)
    _limits(model, options, w, is_long + is_short)
    charges = borrowing + _trading(model, options, w, is_long + is_short)
    model.setObjective(charges + _goal(model, options, w, ratio))
    model.optimize()
    return math.inf if model.getStatus() == "infeasible" else model.getDualbound()


def _variables(model, n, kind="C", lower=0.0):
    return np.array([model.addVar(vtype=kind, lb=lower, ub=1 if kind == "B" else BIG) for _ in range(n)], object)


def _between(model, level, bounds):
    lower, upper = bounds if np.ndim(bounds) else (bounds, bounds)
    if lower is not None:
        model.addCons(level >= lower)
    if upper is not None:
        model.addCons(level <= upper)


def _positions(model, options):
    n = len(options["mu"])
    short = options.get("short", tw.ShortSide(0, None, np.zeros(n), np.zeros(n), np.zeros(n)))
    long_size, short_size = _variables(model, n), _variables(model, n)
    is_long, is_short = _variables(model, n, "B"), _variables(model, n, "B")
    for i in range(n):
        model.addCons(is_long[i] + is_short[i] <= 1)
        model.addCons(long_size[i] >= options["min_weight"][i] * is_long[i])
        model.addCons(long_size[i] <= options["max_weight"][i] * is_long[i])
        model.addCons(short_size[i] >= short.min_weight[i] * is_short[i])
        model.addCons(short_size[i] <= short.max_weight[i] * is_short[i])
    _between(model, is_long.sum(), options["k"])
    _between(model, is_short.sum(), short.k)
    _between(model, short_size.sum(), short.total)
    w = long_size - short_size
    model.addCons(w.sum() == options["budget"])
    return w, is_long, is_short, short.borrow_cost @ short_size


def _limits(model, options, w, is_held):
    for i in options.get("include", ()):
        model.addCons(is_held[i] == 1)
    for i in options.get("exclude", ()):
        model.addCons(is_held[i] == 0)
    for limit in options["constraints"]:
        if isinstance(limit, Apart):
            model.addCons(is_held[0] + is_held[1] <= 1)
        elif isinstance(limit, tw.Concentration):
            is_above, counted = _variables(model, len(w), "B"), _variables(model, len(w))
            for i in range(len(w)):
                model.addCons(w[i] <= limit.threshold + BIG * is_above[i])
                model.addCons(counted[i] >= w[i] - BIG * (1 - is_above[i]))
            model.addCons(counted.sum() <= limit.max_total)
        elif isinstance(limit, tw.Exposure):
            _between(model, limit.values @ w, (limit.lower, limit.upper))
        else:
            amounts = is_held if isinstance(limit, tw.GroupCount) else w
            for group in set(limit.groups):
                _between(model, amounts[limit.groups == group].sum(), (limit.lower, limit.upper))


def _trading(model, options, w, is_held):
    """Add the limits on trading, and return its cost."""
    if "holdings" not in options:
        return 0.0
    n = len(w)
    holdings = options["holdings"]
    bought, sold = _variables(model, n), _variables(model, n)
    buys, sells = _variables(model, n, "B"), _variables(model, n, "B")
    for i in range(n):
        model.addCons(w[i] == holdings[i] + bought[i] - sold[i])
        model.addCons(buys[i] + sells[i] <= 1)
        for size, is_made in (bought[i], buys[i]), (sold[i], sells[i]):
            model.addCons(size <= BIG * is_made)
            model.addCons(size >= options.get("min_trade", 0) * is_made)
    model.addCons((buys + sells).sum() <= options.get("max_trades", n))
    model.addCons((bought + sold).sum() <= 2 * options.get("max_turnover", n * BIG))
    if "max_replacements" in options:  # Either the new names or the names that leave are few enough.
        choice = model.addVar(vtype="B")
        fresh = scip.quicksum(is_held[holdings == 0])
        model.addCons(fresh <= options["max_replacements"] + n * choice)
        model.addCons(scip.quicksum(1 - is_held[holdings != 0]) <= options["max_replacements"] + n * (1 - choice))
    return options.get("costs", np.zeros(n)) @ (bought + sold)


def _goal(model, options, w, ratio):
    """Add the limits on return and risk, and return the objective without its charges."""
    root = np.linalg.cholesky(covariance(options)).T
    active = w - options.get("benchmark", 0.0)

    def variance(weights):
        parts = _variables(model, len(w), lower=-BIG)
        for part, level in zip(parts, root @ weights, strict=True):
            model.addCons(part == level)
        return parts @ parts

    gain = options["mu"] @ w
    _between(model, gain, (options.get("min_return"), None))
    for option, weights in ("max_volatility", w), ("max_tracking_error", active):
        if option in options:
            model.addCons(variance(weights) / options[option] ** 2 <= 1)
    risk = model.addVar()
    if options.get("max_sharpe"):
        model.addCons(variance(w) <= risk * risk)
        return ratio * risk - gain + options["risk_free_rate"] * options["budget"]
    model.addCons(variance(active) <= risk)
    return risk if options.get("min_variance") else options["risk_aversion"] * risk - gain
