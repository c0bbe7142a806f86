import math
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from temperwalk.portfolio import select_portfolio
from tests.portfolio.support import market, use_method


def optimum(mu, sigma, k, lam):
    sets = [list(members) for members in combinations(range(len(mu)), k)]
    return min((lam * sigma[np.ix_(held, held)].sum() - mu[held].sum(), held) for held in sets)


@pytest.fixture(params=["enumeration", "tempering"])
def method(request, monkeypatch):
    use_method(request.param, monkeypatch)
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
    assert portfolio.lower_bound <= objective + 1e-12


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


@pytest.mark.parametrize("names", [range(1, 9), range(7, -1, -1), [700, 5, 3, 1, 9988, 2, 0, 11]], ids=str)
def test_numbers_as_labels_are_not_mistaken_for_positions(method, names):
    mu, sigma = market(8)
    objective, held = optimum(mu, sigma, 3, 4)
    portfolio = select_portfolio(pd.Series(mu, names), pd.DataFrame(sigma, names, names), 3, engine="python")
    assert portfolio.selected == [names[i] for i in held]
    assert portfolio.objective == pytest.approx(objective)


@pytest.mark.parametrize("lam", [0, 0.3, 1])
@pytest.mark.parametrize("dtype", [float, object, "Float64"])
def test_a_frame_gives_what_an_array_does_and_is_left_untouched(lam, dtype):
    mu, sigma = market(150)
    frame = pd.DataFrame(sigma).astype(dtype)
    plain = select_portfolio(mu, sigma, 2, lam)
    for given in frame, frame.iloc[::-1, np.roll(range(150), 7)]:
        labelled = select_portfolio(pd.Series(mu), given, 2, lam)
        assert (labelled.selected, labelled.objective, labelled.lam) == (plain.selected, plain.objective, lam)
        assert labelled.variance == pytest.approx(plain.variance)
    assert np.array_equal(frame.to_numpy(float), market(150)[1])


@pytest.mark.parametrize("form", ["array", "frame", "reordered", "separate columns"])
def test_only_one_more_matrix_is_allocated(form):
    mu, sigma = market(1500)
    given = sigma if form == "array" else pd.DataFrame(dict(enumerate(sigma)), copy=form != "separate columns")
    mu = pd.Series(mu)[:: 1 if form == "frame" else -1]
    tracemalloc.start()
    select_portfolio(mu, given, 10, engine="python", target_cost=1e9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * sigma.nbytes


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
