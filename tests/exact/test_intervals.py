"""Bounds and proofs where a position has several intervals, against the best weights of every set of intervals."""

import itertools
import math
import os
import warnings

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.engine import has_numba
from temperwalk.portfolio.exact import proof as proofs
from temperwalk.portfolio.exact.bounds import tangent_bound
from temperwalk.portfolio.exact.tree import Tree
from temperwalk.portfolio.fund.model import FundModel
from temperwalk.portfolio.problem.relaxation import relax
from tests.exact.problems import faults, moments, started

ENGINE, SHARE = ("compiled", 1) if has_numba() else ("python", 6)
CASES = int(os.environ.get("TEMPERWALK_POSITION_CASES", "0"))  # for a longer comparison with SCIP
KINDS = "plain", "factors", "singular", "plain", "tied", "riskless"


def keywords(seed, n):
    """Return keywords whose limits lie around a random portfolio, and the dense covariance."""
    rng = np.random.default_rng(seed)
    mu, sigma, given = moments(rng, n, KINDS[seed % len(KINDS)])
    longs, shorts = int(rng.integers(2, 4)), int(rng.choice([0, 1, 1, 2]))
    budget = float(rng.choice([1, 1, 0, 0.8] if shorts else [1, 1, 0.8]))
    total = rng.uniform(0.2, 0.5) * bool(shorts)
    near, order = np.zeros(n), rng.permutation(n)
    near[order[:longs]] = (budget + total) * rng.dirichlet(np.full(longs, 10))
    near[order[longs : longs + shorts]] = -total / max(shorts, 1)
    options = {"mu": mu, "sigma": given, "k": longs, "budget": budget, "risk_aversion": rng.choice([0, 1, 10, 100])}
    is_equal = rng.random() < 0.15
    if not is_equal:
        options["k"] = (longs - 1, longs) if rng.random() < 0.4 else longs
        options["min_weight"] = near[order[:longs]].min() * rng.uniform(0.2, 1)
        options["max_weight"] = np.minimum(near.max() * rng.uniform(1, 1.5, n), 1)
    if shorts and is_equal:
        options["short"] = tw.ShortSide(shorts, total, borrow_cost=0.01)
    elif shorts:
        sizes, totals = (shorts, (0, shorts))[rng.integers(2)], (total, (0, total), None)[rng.integers(3)]
        options["short"] = tw.ShortSide(sizes, totals, 0.05, 0.5, rng.uniform(0, 0.03, n))
    constraints = []
    if not is_equal and rng.random() < (0.4 if shorts else 0.8):
        threshold = near.max() * rng.uniform(0.6, 1)
        constraints.append(tw.Concentration(threshold, min(near[near > threshold].sum() * rng.uniform(0.9, 1.3), 1.5)))
    if rng.random() < 0.25:
        score = rng.normal(1, 0.4, n)
        constraints.append(tw.Exposure(score, score @ near - 0.05, score @ near + 0.05))
    if rng.random() < 0.2:
        options["include"] = [int(order[0])]
    if not is_equal and rng.random() < 0.5:
        options |= {"holdings": near, "costs": rng.uniform(0, 0.02, n) * rng.integers(2)}
        limits = {"min_trade": rng.uniform(0.02, 0.2), "max_trades": int(rng.integers(5))}
        limits |= {"max_turnover": rng.uniform(0.1, 0.6), "max_replacements": 1}
        options |= {name: value for name, value in limits.items() if rng.random() < 0.5}
    if rng.random() < 0.3 and (variance := near @ sigma @ near) > 1e-6:
        options["max_volatility"] = variance**0.5 * rng.uniform(0.8, 1.1)
    if budget and rng.random() < 0.4:
        options["benchmark"] = index = rng.dirichlet(np.ones(n))
        if rng.random() < 0.7 and (variance := (near - index) @ sigma @ (near - index)) > 1e-6:
            options["max_tracking_error"] = variance**0.5 * rng.uniform(0.8, 1.1)
    return options | {"constraints": constraints}, sigma


def ranking(problem):
    """Return the objective and the weights of the best portfolio for each choice of names and sides, best first."""
    intervals, model, best = problem.intervals, FundModel(problem), {}
    choices = [
        [*np.flatnonzero((intervals.asset == asset) & ~intervals.banned), *[-1] * (not intervals.required[asset])]
        for asset in range(problem.n)
    ]
    counts = [row for row in intervals.rows if row.on_names]
    for choice in map(np.array, itertools.product(*choices)):
        members = choice[choice >= 0]
        fits = intervals.lower[members].sum() - 1e-9 <= problem.budget <= intervals.upper[members].sum() + 1e-9
        fits = fits and all(row.lower <= row.values[members].sum() <= row.upper for row in counts)
        if fits and model.least <= len(members) <= model.most and model.is_feasible(state := model.selection(members)):
            weights = model.weights(state)
            assert all(reading.kept for reading in problem.readings(weights))
            best.setdefault(np.sign(weights).tobytes(), []).append((problem.objective(weights), weights))
    found = sorted((min(each, key=lambda pair: pair[0]) for each in best.values()), key=lambda pair: pair[0])
    return np.array([cost for cost, _ in found]), np.reshape([weights for _, weights in found], (-1, problem.n))


def trial(seed, n=5, engine=ENGINE):
    """Return the faults of the first bounds, of a proof that is cut short, and of one that runs to its end."""
    options, sigma = keywords(seed, n)
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore"):
        problem = tw.fund_problem(**options)
    costs, weights = ranking(problem)
    bounds = [tangent_bound(problem, each) for each in weights[:3]] + [relax(problem, 3).bound]
    found = ["a first bound above the optimum"] * bool((max(bounds) > costs + 1e-12).any())
    for work in 10 ** rng.uniform(3, 7.5), math.inf:
        proof = started(problem, weights, rng)
        proof.close(engine, work)
        found += faults(proof, costs, weights, sigma)
    return found + ["left open"] * (not proof.optimal)


def failures(seeds, **options):
    return {seed: found for seed in seeds if (found := trial(seed, **options))}


def test_proofs_agree_with_enumeration():
    assert not failures(range(36 // SHARE))


def test_a_set_that_keeps_its_limit_on_risk_only_off_the_budget_is_refuted():
    assert not failures([158])


def test_passes_with_a_rising_cutoff_agree_with_enumeration(monkeypatch):
    monkeypatch.setattr(proofs, "_FIRST_PASS_WORK", 1)
    assert not failures(range(100, 100 + 6 // SHARE))


@pytest.mark.parametrize("seed", range(CASES or 14 // SHARE))
def test_the_tree_alone_agrees_with_an_independent_solver(seed):
    from tests.portfolio.funds.positions import least_objective, mandate

    options = mandate(seed, 6 + seed % 4 * bool(CASES))
    if options.pop("max_sharpe", False):
        options = options | {"risk_free_rate": None, "risk_aversion": 10.0}
    least = least_objective(options)
    try:
        proof = proofs.Proof.of(tw.fund_problem(**options), [])
        proof.close(ENGINE)
    except ValueError:
        assert least == math.inf
        return
    assert proof.optimal
    assert (proof.lower_bound, proof.best.threshold) == pytest.approx((least, least), rel=2e-6, abs=2e-6)


def test_no_sharpe_ratio_with_shorts_is_above_its_bound():
    finite = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        mu, sigma, _ = moments(rng, 6, "plain")
        sigma += 0.05  # A common factor keeps the tangent plane positive.
        problem = tw.fund_problem(mu, sigma, 3, max_sharpe=True, short=tw.ShortSide(1, 0.2, borrow_cost=0.01))
        sets = np.array(sorted(set(itertools.permutations([0.4, 0.4, 0.4, -0.2, 0, 0]))))
        costs = (0.002 - sets @ mu) / np.sqrt(np.einsum("si,ij,sj->s", sets, sigma, sets))
        bounds = [tangent_bound(problem, each) for each in sets[[costs.argmin(), 0, 20]]]
        assert max(bounds) <= costs.min(), seed
        finite += max(bounds) > -math.inf
    assert finite > 30


def test_a_branch_that_loses_an_interval_is_caught(monkeypatch):
    honest = Tree._branch

    def branch(tree):
        honest(tree)
        if tree.top > 0:
            parent, child = tree.status[tree.top - 1 : tree.top + 1]
            parent[np.isin(tree.assets, tree.assets[(child == 1) & (parent == -1)])] = -1

    monkeypatch.setattr(Tree, "_branch", branch)
    assert any("a false proof" in trial(seed, engine="python") for seed in range(40))
