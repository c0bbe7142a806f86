import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from temperwalk.portfolio import select_portfolio, selection


def market(n, seed=0):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0, 0.1, (n, 3))
    return rng.uniform(0.04, 0.2, n), loadings @ loadings.T + np.diag(rng.uniform(0.01, 0.05, n))


def optimum(mu, sigma, k, lam):
    sets = [list(members) for members in combinations(range(len(mu)), k)]
    return min((lam * sigma[np.ix_(held, held)].sum() - mu[held].sum(), held) for held in sets)


@pytest.fixture(params=["enumeration", "tempering"])
def method(request, monkeypatch):
    if request.param == "tempering":
        monkeypatch.setattr(selection, "is_enumerable", lambda n, k: False)
    return request.param


def test_the_result_describes_the_optimum(method):
    mu, sigma = market(10)
    objective, held = optimum(mu, sigma, 4, 4.0)
    portfolio = select_portfolio(mu, sigma, 4, engine="python")
    assert portfolio.selected == held
    assert portfolio.objective == pytest.approx(objective)
    assert portfolio.weights.tolist() == [0.25 * (i in held) for i in range(10)]
    assert portfolio.expected_return == pytest.approx(mu[held].mean())
    assert portfolio.volatility**2 == pytest.approx(sigma[np.ix_(held, held)].mean())
    assert (portfolio.method, portfolio.engine, portfolio.seed) == (method, "python", 0)
    assert portfolio.optimal == (portfolio.stop_reason == "optimal") == (method == "enumeration")


def test_risk_aversion_is_lam_times_k():
    mu, sigma = market(9)
    assert select_portfolio(mu, sigma, 3, risk_aversion=1.5).objective == pytest.approx(optimum(mu, sigma, 3, 0.5)[0])


@pytest.mark.parametrize("k", [0, 200])
def test_trivial_cases_are_optimal(k):
    portfolio = select_portfolio(*market(200), k, risk_aversion=2)
    assert portfolio.selected == list(range(k))
    assert portfolio.optimal
    assert portfolio.weights.sum() == pytest.approx(k / 200)


def test_labels_in_different_orders_are_aligned():
    mu, sigma = market(8)
    names = list("ABCDEFGH")
    frame = pd.DataFrame(sigma, names, names).loc[names[::-1], list("CABHGFED")]
    portfolio = select_portfolio(pd.Series(mu, names), frame, 3)
    assert portfolio.selected == [names[i] for i in optimum(mu, sigma, 3, 4)[1]]
    with pytest.raises(ValueError, match="'G'"):
        select_portfolio(pd.Series(mu, names).drop("G"), frame, 3)
    frame.loc["B", "E"] = np.nan
    with pytest.raises(ValueError, match=r"\['B', 'E'\]"):
        select_portfolio(pd.Series(mu, names), frame, 3)


@pytest.mark.filterwarnings("error")
def test_a_singular_covariance_is_accepted_silently():
    returns = np.random.default_rng(1).normal(0.01, 0.1, (4, 9))
    mu, sigma = returns.mean(axis=0), np.cov(returns.T)
    assert select_portfolio(mu, sigma, 4).selected == optimum(mu, sigma, 4, 4)[1]


def test_an_indefinite_covariance_works_with_a_warning(method):
    mu, sigma = market(8)
    sigma[2, 5] = sigma[5, 2] = -3
    with pytest.warns(UserWarning, match="indefinite"):
        portfolio = select_portfolio(mu, sigma, 3, engine="python")
    assert portfolio.selected == optimum(mu, sigma, 3, 4)[1]
    assert math.isnan(portfolio.volatility)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 7},
        {"k": 1.5},
        {"k": True},
        {"lam": -1},
        {"lam": 1, "risk_aversion": 1},
        {"risk_aversion": math.nan},
        {"time_limit": -1},
        {"target_cost": math.nan},
        {"max_sweeps": -1},
        {"engine": "fast"},
        {"seed": -1},
        {"runs": 0},
        {"workers": 0},
        {"callback": 3},
    ],
    ids=str,
)
def test_bad_options_are_named_even_when_enumerating(options):
    with pytest.raises(ValueError, match=rf"\b{next(iter(options))}\b"):
        select_portfolio(*market(6), **{"k": 2, **options})


def test_enumeration_cut_short_is_not_called_optimal():
    portfolio = select_portfolio(*market(22), 11, time_limit=1e-9)
    assert (portfolio.method, portfolio.stop_reason, portfolio.optimal) == ("enumeration", "time_limit", False)
    assert len(portfolio.selected) == 11


def test_the_callback_sees_improvements(method):
    costs = []
    portfolio = select_portfolio(
        *market(18), 8, engine="python", max_sweeps=20, callback=lambda i: costs.append(i.cost)
    )
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] == pytest.approx(portfolio.objective)


def test_ctrl_c_returns_the_best_so_far(method):
    costs = []

    def interrupt(improvement):
        costs.append(improvement.cost)
        raise KeyboardInterrupt

    portfolio = select_portfolio(*market(20), 10, engine="python", callback=interrupt)
    assert (portfolio.stop_reason, portfolio.optimal) == ("interrupted", False)
    assert portfolio.objective <= costs[0] + 1e-12
