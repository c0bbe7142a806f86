"""Risk contributions, shadow prices and displays, against direct formulas and against solving again."""

import gc
import pickle
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import temperwalk as tw
from temperwalk.extras import MissingExtraError
from temperwalk.portfolio.analysis import Analysis
from temperwalk.portfolio.options import Options
from temperwalk.portfolio.selection import portfolio_and_problem

N = 7
SECTORS = list("aabbbcc")
HOLDINGS = np.array([0.3, 0.0, 0.25, 0.0, 0.2, 0.15, 0.1])
BENCHMARK = np.full(N, 1 / N)
STEP = 1e-6
GOALS = {
    "utility": {"risk_aversion": 2.0},
    "risk": {"min_variance": True},
    "return": {"risk_aversion": 0.0},
    "sharpe": {"max_sharpe": True, "risk_free_rate": 0.01},
}


def moments(seed, n=N):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0.08, 0.08, (n, 2))
    return rng.uniform(0.0, 0.2, n), loadings @ loadings.T + np.diag(rng.uniform(0.01, 0.05, n))


def mandate(kind, goal, mu, sigma, shifts):
    """Return keywords whose bounds tend to bind. `shifts` raises the bounds of the limits that it names."""

    def at(name, bound):
        return bound + shifts.get(name, 0.0)

    options = {"k": 5, "min_weight": at("min_weight", 0.06), "max_weight": at("max_weight", 0.3)}
    scores = np.linspace(-1e6, 1e6, N)
    if kind == "rows":
        caps = {name: at(f"Sector: {name}", 0.42) for name in "abc"}
        options["constraints"] = [
            tw.GroupWeight(SECTORS, None, caps, name="Sector"),
            tw.Exposure(scores, at("Size", 0.0), at("Size", 0.0), name="Size"),
        ]
    elif kind == "relative":
        floors = {name: at(f"Sector: {name}", -0.03) for name in "abc"}
        options["constraints"] = [tw.GroupWeight(SECTORS, floors, None, name="Sector", relative=True)]
        options["benchmark"] = BENCHMARK
    elif kind == "turnover":
        options |= {"holdings": HOLDINGS, "costs": 0.01, "max_turnover": at("max_turnover", 0.13)}
    elif kind == "return":
        options["min_return"] = at("min_return", np.sort(mu)[2:].mean() + 0.012)
    elif kind == "volatility":
        options["max_volatility"] = at("max_volatility", 0.97 * np.sqrt(BENCHMARK @ sigma @ BENCHMARK))
    elif kind == "tracking" and goal != "sharpe":  # max_sharpe takes no limit on tracking error.
        options |= {"benchmark": BENCHMARK, "max_tracking_error": at("max_tracking_error", 0.05)}
    return options | GOALS[goal]


def price_by_solving(kind, goal, mu, sigma, portfolio, name):
    """Loosen each binding bound of a limit, and solve again among the same names."""
    limit = portfolio.limits.loc[name]
    step = STEP * (1e6 if name == "Size" else 1)
    price = 0.0
    for side, bound in (1, limit.upper), (-1, limit.lower):
        if abs(limit.value - bound) < step / 10:
            options = mandate(kind, goal, mu, sigma, {name: side * step})
            try:
                again = tw.select_portfolio(mu, sigma, exclude=portfolio.weights == 0, engine="python", **options)
            except ValueError:  # Both bounds of an equality move, which may leave no portfolio.
                continue
            price += side * min(again.objective - portfolio.objective, 0.0) / step
    return price


BINDING = {
    "bounds": {"min_weight", "max_weight"},
    "rows": {"Size", "Sector"},
    "relative": {"Sector"},
    "turnover": {"max_turnover"},
    "return": {"min_return"},
    "volatility": {"max_volatility"},
    "tracking": {"max_tracking_error"},
}


@pytest.mark.parametrize("kind", BINDING)
def test_shadow_prices_are_the_gains_from_loosening_each_bound(kind):
    priced = set()
    for goal in GOALS:
        mu, sigma = moments(0)
        portfolio = tw.select_portfolio(mu, sigma, engine="python", **mandate(kind, goal, mu, sigma, {}))
        for name, price in portfolio.limits.shadow_price.items():
            if name == "k":
                assert np.isnan(price)
                continue
            expected = price_by_solving(kind, goal, mu, sigma, portfolio, name)
            assert price == pytest.approx(expected, rel=2e-3, abs=1e-11 if name == "Size" else 1e-5), (goal, name)
            priced |= {name.partition(":")[0]} if price else set()
    assert priced >= BINDING[kind]


def within_intervals(kind, goal, shifts):
    """Return a problem, and its best weights by SLSQP with each position held to one interval."""
    mu, sigma = moments(0)
    mu = np.sort(mu)[::-1]

    def at(name, bound):
        return bound + shifts.get(name, 0.0)

    floor, cap = at("min_weight", 0.04), at("max_weight", 0.37)
    options = {"k": N, "min_weight": floor, "max_weight": cap}
    intervals = [(floor, cap)] * N
    rooms = []
    if kind == "short":
        least, most, total = at("short min_weight", 0.03), at("short max_weight", 0.2), at("short total", 0.3)
        options |= {"k": 5, "short": tw.ShortSide(2, (0, total), least, most, borrow_cost=0.01)}
        intervals[5:] = [(-most, -least)] * 2
        rooms.append(lambda w: total + w[5:].sum())
    elif kind == "concentration":
        options["constraints"] = tw.Concentration(0.12, at("Large", 0.55), name="Large")
        intervals = [(0.1201, cap)] * 2 + [(floor, 0.12)] * 5
        rooms.append(lambda w: at("Large", 0.55) - w[:2].sum())
    elif kind == "trades":
        size = at("min_trade", 0.08)
        options |= {"holdings": BENCHMARK, "costs": 0.002, "min_trade": size, "max_trades": 5}
        intervals = [(1 / N + size, cap)] * 2 + [(1 / N, 1 / N)] * 2 + [(floor, 1 / N - size)] * 3
    else:
        volatility, error = at("max_volatility", 0.97 * np.sqrt(sigma.mean())), at("max_tracking_error", 0.04)
        options |= {"benchmark": BENCHMARK, "max_volatility": volatility, "max_tracking_error": error}
        rooms.append(lambda w: volatility - np.sqrt(w @ sigma @ w))
        rooms.append(lambda w: error - np.sqrt((w - BENCHMARK) @ sigma @ (w - BENCHMARK)))
    problem = tw.fund_problem(mu, sigma, **options, **GOALS[goal])
    limits = [{"type": "eq", "fun": lambda w: w.sum() - 1}, *({"type": "ineq", "fun": room} for room in rooms)]
    settings = {"method": "SLSQP", "jac": "3-point", "options": {"ftol": 1e-15}}
    return problem, minimize(
        problem.objective, np.mean(intervals, 1), bounds=intervals, constraints=limits, **settings
    ).x


@pytest.mark.parametrize(
    ("kind", "binding"),
    [
        ("short", {"short total", "short min_weight", "short max_weight"}),
        ("concentration", {"Large"}),
        ("trades", {"min_trade"}),
        ("risks", {"max_volatility", "max_tracking_error"}),
    ],
)
def test_shadow_prices_within_intervals_agree_with_another_solver(kind, binding):
    priced = set()
    # max_sharpe takes no limit on tracking error, and the least risk wants other names above the threshold.
    for goal in GOALS.keys() - {{"risks": "sharpe", "concentration": "risk"}.get(kind)}:
        problem, weights = within_intervals(kind, goal, {})
        analysis = Analysis.of(problem, weights)
        for reading, price in zip(analysis.readings, analysis.shadow_prices, strict=True):
            if reading.name in ("k", "short k", "max_trades"):
                assert np.isnan(price)
                continue
            step = -STEP if reading.upper is None else STEP
            loosened, again = within_intervals(kind, goal, {reading.name: step})
            expected = (loosened.objective(again) - problem.objective(weights)) / step
            assert price == pytest.approx(expected, rel=2e-3, abs=1e-5), (goal, reading.name)
            priced |= {reading.name} if price else set()
    assert priced >= binding


def test_where_multipliers_are_not_unique_the_price_is_that_of_loosening():
    """Both names sit at their caps, and the first is capped by an exposure as well."""
    mu = [0.3, 0.1, 0.0]
    options = {"k": 2, "risk_aversion": 0.0, "max_weight": 0.5}
    assert tw.select_portfolio(mu, np.eye(3), **options).limits.shadow_price["max_weight"] == pytest.approx(-0.2)
    twice = tw.select_portfolio(mu, np.eye(3), constraints=tw.Exposure([1, 0, 0], upper=0.5), **options)
    assert twice.limits.shadow_price[["max_weight", "Exposure"]].tolist() == [0, 0]


def test_equal_weights_and_counts_have_no_price():
    mu, sigma = moments(0)
    limits = tw.select_portfolio(mu, sigma, 3, constraints=tw.Exposure(mu, upper=0.1, name="Mean")).limits
    assert list(limits) == ["value", "lower", "upper", "slack", "shadow_price"]
    assert limits.shadow_price.isna().all() and np.isnan(limits.lower["Mean"])
    assert limits.slack["Mean"] == pytest.approx(0.1 - limits.value["Mean"])
    limits = tw.select_portfolio(mu, sigma, 3, max_weight=0.9, min_weight=0.1, groups=SECTORS, max_per_group=1).limits
    assert limits.shadow_price.notna().tolist() == [name.endswith("_weight") for name in limits.index]


@pytest.mark.parametrize("is_factored", [False, True])
def test_contributions_add_up_over_names_held_sold_and_in_the_benchmark(is_factored):
    names = list("ABCDEFG")
    mu = pd.Series(np.linspace(0.2, 0, N), names)
    loadings, specific = np.linspace(0.1, 0.3, N)[:, None], np.linspace(0.05, 0.01, N)
    sigma = loadings @ loadings.T + np.diag(specific)
    benchmark = np.array([0.4, 0, 0, 0, 0, 0.6, 0])
    risk = tw.FactorCovariance(loadings, specific) if is_factored else sigma
    options = {"holdings": {"A": 0.5, "G": 0.3, "Z": 0.2}, "dropped": ["Z"], "benchmark": benchmark}
    portfolio = tw.select_portfolio(mu, risk, 2, min_weight=0.1, risk_aversion=0.5, **options)
    frame = portfolio.to_frame()
    assert list(frame.index) == ["A", "B", "F", "G", "Z"]
    assert frame.trade[["G", "Z"]].tolist() == [-0.3, -0.2]
    assert frame.trade.abs().sum() / 2 == pytest.approx(portfolio.turnover)
    for column, weights in ("risk", portfolio.weights), ("tracking", portfolio.weights - benchmark):
        expected = weights * (sigma @ weights) / np.sqrt(weights @ sigma @ weights)
        assert frame[f"{column}_contribution"].reindex(names, fill_value=0).tolist() == pytest.approx(expected)
    assert frame.risk_contribution.sum() == pytest.approx(portfolio.volatility)
    assert frame.tracking_contribution.sum() == pytest.approx(portfolio.tracking_error)


def test_equal_weights_and_runners_up_have_frames_in_the_units_of_the_input():
    portfolio = tw.select_portfolio(*moments(0), 3, lam=7, top=2)
    for choice in portfolio, *portfolio.runners_up:
        assert list(choice.to_frame()) == ["weight", "risk_contribution"]
        assert choice.to_frame().risk_contribution.sum() == pytest.approx(choice.volatility)
    assert tw.select_portfolio(*moments(0), 0).to_frame().empty


def test_a_portfolio_pickles_and_keeps_neither_the_covariance_nor_a_local_constraint():
    class NotFirst(tw.Constraint):
        def violation(self, members):
            return float(0 in members)

    mu, sigma = moments(0, 200)
    portfolio, problem = portfolio_and_problem(mu, sigma, Options(k=1, constraints=NotFirst()))
    matrix = weakref.ref(problem.risk.matrix)
    del problem
    gc.collect()
    assert matrix() is None
    stored = pickle.dumps(portfolio)
    assert len(stored) < sigma.nbytes / 10
    assert list(pickle.loads(stored).limits.index) == ["k", "NotFirst"]
    assert pickle.loads(stored).to_frame().equals(portfolio.to_frame())


def test_frames_need_pandas_and_displays_do_not(monkeypatch):
    portfolio = tw.select_portfolio(*moments(0), 3)
    monkeypatch.setitem(sys.modules, "pandas", None)
    for ask in portfolio.to_frame, lambda: portfolio.limits:
        with pytest.raises(MissingExtraError, match=r"pandas is needed here.*\[data\]"):
            ask()
    assert "3 of 7" in str(portfolio)


def test_displays_are_brief_and_keep_text_as_text():
    mu = {f"<b>{i}\x1b": i / 1000 for i in range(300)}
    portfolio = tw.select_portfolio(mu, np.eye(300), 300)
    problem = tw.fund_problem(mu, np.eye(300), 20, max_weight=0.1, groups=np.arange(300) // 3, max_per_group=1)
    frontier = tw.frontier(*moments(0), 3, points=3)
    for each in portfolio, problem, frontier:
        assert max(len(str(each)), len(repr(each))) < 1500
    assert "\x1b" not in str(portfolio) and "to_frame() has all 300" in str(portfolio)
    assert "&lt;b&gt;0" in portfolio._repr_html_() and "<b>" not in portfolio._repr_html_()
    assert "300 assets" in repr(problem) and "max_weight" in repr(problem)
    assert f"{frontier[-1].volatility:.5g}" in frontier._repr_html_()
