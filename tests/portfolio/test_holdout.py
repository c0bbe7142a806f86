"""Holdout figures, against the portfolio's own series of returns."""

import numpy as np
import pandas as pd
import pytest

import temperwalk as tw
from temperwalk.portfolio import out_of_sample, sample_moments

NAMES = list("ABCD")
RETURNS = pd.DataFrame(np.random.default_rng(1).normal(0, 0.01, (90, 4)), pd.bdate_range("2024", periods=90), NAMES)


@pytest.fixture(scope="module")
def portfolio():
    return tw.select_portfolio(dict(zip(NAMES, [0.1, 0, 0.2, 0], strict=True)), np.eye(4), 2)


@pytest.mark.parametrize("benchmark", [{"D": 0.75, "A": 0.25}, [0.25, 0, 0, 0.75]])
def test_the_figures_are_those_of_the_series_whatever_the_order(portfolio, benchmark):
    holdout = out_of_sample(portfolio, sample_moments(returns=RETURNS[list("DCA")]), NAMES, benchmark)
    own, index = (RETURNS.A + RETURNS.C) / 2, 0.25 * RETURNS.A + 0.75 * RETURNS.D
    assert (holdout.expected_return, holdout.benchmark_return) == pytest.approx((252 * own.mean(), 252 * index.mean()))
    risks = holdout.volatility, holdout.benchmark_volatility, holdout.tracking_error
    assert risks == pytest.approx([252**0.5 * each.std() for each in (own, index, own - index)])
    assert (holdout.end, holdout.n_returns) == (RETURNS.index[-1], 90)


def test_missing_names_are_never_passed_over(portfolio):
    with pytest.raises(ValueError, match="portfolio holds 'C', with no usable returns"):
        out_of_sample(portfolio, sample_moments(returns=RETURNS[list("ABD")]), NAMES)
    later = sample_moments(returns=RETURNS[list("ABC")])
    assert out_of_sample(portfolio, later, NAMES).tracking_error is None
    with pytest.raises(ValueError, match="benchmark holds 'D', with no usable returns"):
        out_of_sample(portfolio, later, NAMES, {"D": 1})
    with pytest.warns(UserWarning, match="in 'D' has no data"):
        assert out_of_sample(portfolio, later, NAMES, [0.4, 0, 0.4, 0.2]).tracking_error == pytest.approx(0)
    with pytest.raises(ValueError, match="labels has 3 names"):
        out_of_sample(portfolio, later, NAMES[:3])


def test_shrunk_moments_are_not_what_happened(portfolio):
    with pytest.warns(UserWarning, match="shrinkage"):
        out_of_sample(portfolio, sample_moments(returns=RETURNS, shrinkage="ledoit-wolf"), NAMES)
