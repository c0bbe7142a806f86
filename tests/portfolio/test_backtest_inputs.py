import numpy as np
import pandas as pd
import pytest

pytest.importorskip("skfolio")

from temperwalk.integrations.skfolio import ExactKOptimization

RETURNS = pd.DataFrame(
    np.random.default_rng(0).normal(0, 0.02, (200, 5)), pd.bdate_range("2020-01-01", periods=200), list("ABCDE")
)


@pytest.mark.parametrize("table", [100 * (1 + RETURNS).cumprod(), 100 * RETURNS, 100 * RETURNS.to_numpy()])
def test_prices_and_per_cent_returns_are_refused(table):
    with pytest.raises(ValueError, match="prices or per cent"):
        ExactKOptimization(k=2).fit(table)


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_a_stock_that_was_filled_forward_is_held_only_on_request(form):
    returns = RETURNS.copy()
    returns.iloc[50:, 1] = 0
    with pytest.warns(UserWarning, match="frozen"):
        assert ExactKOptimization(k=2, min_variance=True).fit(form(returns)).weights_[1] == 0
    assert ExactKOptimization(k=2, include=[1]).fit(form(returns)).weights_[1] == 0.5


def test_no_more_returns_than_k_are_refused():
    with pytest.raises(ValueError, match="fitted away"):
        ExactKOptimization(k=4).fit(RETURNS[:4])


def test_a_rate_is_held_only_on_request():
    returns = RETURNS.assign(RF=1e-4 + 1e-4 * RETURNS.A)
    with pytest.warns(UserWarning, match="'RF', as it is an interest rate"):
        assert ExactKOptimization(k=2, min_variance=True).fit(returns).weights_[-1] == 0
    assert ExactKOptimization(k=2, include="RF").fit(returns).weights_[-1] == 0.5
