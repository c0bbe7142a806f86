import numpy as np
import pandas as pd
import pytest

from temperwalk.portfolio import sample_moments

pytestmark = pytest.mark.filterwarnings("error")


def prices_on(dates):
    values = np.exp(np.random.default_rng(0).normal(0, 0.02, (len(dates), 3)).cumsum(axis=0))
    return pd.DataFrame(values, dates, ["A", "B", "C"])


def spaced(frequency, periods=40, start="2020-01-02", **options):
    return pd.date_range(start, periods=periods, freq=frequency, **options)


@pytest.mark.parametrize(
    ("dates", "factor"),
    [
        (spaced("B").delete([7, 20]), 252),
        (spaced("B", 3), 252),
        (spaced("D", 100, tz="America/New_York"), 252),
        (spaced("W"), 52),
        (spaced("2W"), 26),
        (spaced("BME"), 12),
        (pd.period_range("2020-01", periods=9, freq="M"), 12),
        (spaced("QE"), 4),
        (spaced("YE"), 1),
    ],
)
def test_moments_match_pandas_at_the_factor_of_the_dates(dates, factor):
    prices = prices_on(dates)
    moments, returns = sample_moments(prices.iloc[::-1]), prices.pct_change().dropna()
    assert (moments.periods_per_year, moments.n_returns) == (factor, len(dates) - 1)
    pd.testing.assert_series_equal(moments.mu, returns.mean() * factor, rtol=1e-10, atol=0)
    pd.testing.assert_frame_equal(moments.sigma, returns.cov() * factor, rtol=1e-10, atol=0)


@pytest.mark.parametrize("dates", [spaced("h"), spaced("3B"), spaced("ME").append(spaced("B", start="2023-05-01"))])
def test_other_spacings_need_a_factor(dates):
    prices = prices_on(dates)
    with pytest.raises(ValueError, match="periods_per_year"):
        sample_moments(prices)
    np.testing.assert_allclose(sample_moments(prices, 100).mu, 100 * prices.pct_change().mean())


@pytest.mark.parametrize(("value", "message"), [(np.nan, "'B' has no price on 2020-01-04"), (-0.1, "not returns: 'B'")])
def test_a_bad_price_is_located(value, message):
    prices = prices_on(spaced("D"))
    prices.iloc[2, 1] = value
    with pytest.raises(ValueError, match=message):
        sample_moments(prices)


def test_too_few_or_repeated_dates():
    with pytest.raises(ValueError, match="at least 3 dates"):
        sample_moments(prices_on(spaced("D", 2)))
    with pytest.raises(ValueError, match="repeated"):
        sample_moments(prices_on(spaced("D")[[0, 1, 1, 2]]))


def test_holes_and_frozen_prices_are_pointed_out():
    with pytest.warns(UserWarning, match="between 2020-01-06 and 2020-02-01"):
        sample_moments(prices_on(spaced("D").delete(slice(5, 30))))
    with pytest.warns(UserWarning, match="'C' never changes"):
        sample_moments(prices_on(spaced("D")).assign(C=5.0))
