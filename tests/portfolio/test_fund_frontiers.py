"""Frontiers with a benchmark, costs, limits and a range of K, against enumeration."""

import csv
import itertools
import math
import tracemalloc

import attrs
import numpy as np
import pytest
from matplotlib.figure import Figure

import temperwalk as tw
from temperwalk.portfolio.frontiers import frontier as frontiers
from temperwalk.runtime.results import NoFeasibleStateError

RNG = np.random.default_rng(4)
MU, LOADINGS, SPECIFIC = RNG.uniform(0.02, 0.12, 7), RNG.normal(0, 0.15, (7, 2)), RNG.uniform(0.01, 0.04, 7)
SIGMA = LOADINGS @ LOADINGS.T + np.diag(SPECIFIC)
BENCHMARK, COSTS, SCORES = RNG.dirichlet(np.ones(7)), RNG.uniform(0.01, 0.04, 7), RNG.uniform(50, 90, 7)
HOLDINGS = np.array([0.5, 0, 0, 0.3, 0, 0, 0.2])
FUND = {"benchmark": BENCHMARK, "holdings": HOLDINGS, "costs": COSTS}


def equal_weights(*sizes):
    return [np.isin(range(7), each) / size for size in sizes for each in itertools.combinations(range(7), size)]


def risk(weights):
    return (weights - BENCHMARK) @ SIGMA @ (weights - BENCHMARK)


def net(weights):
    return MU @ weights - COSTS @ abs(weights - HOLDINGS)


def loss(weights, aversion):
    return risk(weights) if aversion == math.inf else aversion * risk(weights) - net(weights)


@pytest.mark.parametrize("sigma", [SIGMA, tw.FactorCovariance(LOADINGS, SPECIFIC)], ids=["dense", "factors"])
def test_every_point_is_the_best_set_within_the_limits(sigma):
    groups = np.arange(7) % 2
    limits = [tw.Exposure(SCORES, 65), tw.GroupWeight(groups, upper=0.7), tw.GroupCount(groups, upper=2)]
    options = {"max_turnover": 0.8, "min_return": 0.05, "max_volatility": 0.2, "constraints": iter(limits)}
    frontier = tw.frontier(MU, sigma, (2, 4), 6, **FUND, **options)
    allowed = [
        w
        for w in equal_weights(2, 3, 4)
        if SCORES @ w >= 65 and np.bincount(groups, w).max() <= 0.7 and np.bincount(groups, w > 0).max() <= 2
        if abs(w - HOLDINGS).sum() <= 1.6 + 1e-12 and MU @ w >= 0.05 and w @ SIGMA @ w <= 0.04
    ]
    assert len({tuple(point.selected) for point in frontier}) > 1
    for point, aversion in zip(frontier, frontier.risk_aversions, strict=True):
        assert any(np.allclose(point.weights, w) for w in allowed)
        assert loss(point.weights, aversion) == pytest.approx(min(loss(w, aversion) for w in allowed), rel=1e-10)
        assert point.objective == pytest.approx(loss(point.weights, aversion))
    assert frontier.net_returns == pytest.approx([net(w) for w in frontier.weights])
    assert frontier.tracking_errors**2 == pytest.approx([risk(w) for w in frontier.weights])


def test_costs_are_paid_at_the_safe_end_but_do_not_move_it():
    bounds = {"min_weight": np.linspace(0.02, 0.08, 7), "max_weight": {0: 0.6}}
    safest = tw.frontier(MU, SIGMA, 6, risk_aversions=[math.inf], **FUND, **bounds)[0]
    free = tw.select_portfolio(MU, SIGMA, 6, min_variance=True, benchmark=BENCHMARK, **bounds)
    assert safest.weights == pytest.approx(free.weights)
    assert safest.trading_cost == pytest.approx(COSTS @ abs(free.weights - HOLDINGS))
    assert safest.objective == pytest.approx(risk(free.weights))


def test_points_are_spread_evenly_in_tracking_error_and_net_return():
    frontier = tw.frontier(MU, SIGMA, 7, 16, min_weight=0.01, **FUND)
    steps = np.hypot(*(np.diff(each) / np.ptp(each) for each in (frontier.tracking_errors, frontier.net_returns)))
    assert steps.max() < 2 * steps.mean()


@pytest.mark.parametrize(("k", "factor"), [(3, 3), ((2, 3), 1)])
def test_a_failed_search_adopts_the_best_point_by_the_true_objective(monkeypatch, k, factor):
    def careless(mu, sigma, k, starts, **options):
        options |= {"time_limit": None, "include": None if starts else [1, 2, 4]}
        return attrs.evolve(tw.select_portfolio(mu, sigma, k, **options), stop_reason="stalled")

    monkeypatch.setattr(frontiers, "select_portfolio", careless)
    frontier = tw.frontier(MU, SIGMA, k, risk_aversions=[1, 1.5, 8, math.inf], time_limit=1e-9, **FUND)
    assert frontier[0].selected != [1, 2, 4]
    assert frontier[0].objective == pytest.approx(factor * min(loss(w, 1) for w in frontier.weights))


def test_the_table_and_the_plot_show_what_is_traded_off(tmp_path):
    frontier = tw.frontier(MU, SIGMA, 2, 3, **FUND)
    frontier.to_csv(tmp_path / "frontier.csv")
    rows = list(csv.DictReader((tmp_path / "frontier.csv").read_text().splitlines()))
    figures = np.array([[float(row[name]) for name in ("tracking_error", "net_return")] for row in rows])
    assert figures == pytest.approx(np.array([(risk(w) ** 0.5, net(w)) for w in frontier.weights]))
    assert [float(row["turnover"]) for row in rows] == pytest.approx(abs(frontier.weights - HOLDINGS).sum(1) / 2)
    ax = tw.plots.frontier(frontier, Figure().subplots())
    assert ax.lines[0].get_xydata() == pytest.approx(figures)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Tracking error", "Expected return after costs")
    mixed = tw.plots.frontier({"active": frontier, "plain": tw.frontier(MU, SIGMA, 2, 2)}, Figure().subplots())
    assert mixed.lines[0].get_xdata() == pytest.approx(frontier.volatilities)


def test_a_factor_model_is_never_multiplied_out():
    rng, n = np.random.default_rng(0), 3_000
    sigma = tw.FactorCovariance(rng.normal(0, 0.1, (n, 2)), np.full(n, 0.02))
    tracemalloc.start()
    tw.frontier(rng.random(n), sigma, 2, 2, exclude=np.arange(n) > 4, holdings={0: 1.0}, costs=0.01)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < n * n  # an eighth of Σ


def test_the_first_point_may_take_more_than_its_share_to_become_feasible(monkeypatch):
    def slow(*problem, starts, time_limit, **options):
        if not starts and time_limit < 50:
            raise NoFeasibleStateError("none was found")
        return tw.select_portfolio(*problem, **options)

    monkeypatch.setattr(frontiers, "select_portfolio", slow)
    assert len(tw.frontier(MU, SIGMA, 2, 5, time_limit=60, **FUND)) == 5
    with pytest.raises(NoFeasibleStateError):
        tw.frontier(MU, SIGMA, 2, 5, time_limit=40, **FUND)


def test_max_sharpe_is_refused():
    with pytest.raises(TypeError, match="max_sharpe picks one portfolio"):
        tw.frontier(MU, SIGMA, 3, max_sharpe=True)
