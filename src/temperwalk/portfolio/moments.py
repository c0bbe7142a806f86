"""Annualised sample moments of simple returns."""

import warnings
from typing import Any

import attrs
import numpy as np

from temperwalk.checks import real_number
from temperwalk.extras import require
from temperwalk.models.coefficients import check_size

# Periods in a year: the fewest and the most days between neighbouring dates, allowing for holidays.
_SPACINGS = {252: (0.75, 4.25), 52: (4, 10), 26: (11, 17), 12: (25, 36), 4: (85, 97), 2: (176, 190), 1: (358, 373)}


@attrs.frozen(eq=False)
class Moments:
    """What `sample_moments` estimated.

    Attributes
    ----------
    mu : pandas.Series
        Mean return a year.
    sigma : pandas.DataFrame
        Covariance of returns a year.
    periods_per_year : float
        The factor that annualised both.
    n_returns : int
    """

    mu: Any
    sigma: Any
    periods_per_year: float
    n_returns: int


def sample_moments(prices: Any, periods_per_year: float | None = None) -> Moments:
    """Estimate the annual mean and covariance (divisor T − 1) of simple returns.

    Parameters
    ----------
    prices : pandas.DataFrame
        A row for each date, in any order, and a column for each asset. Every price must be there, and positive.
    periods_per_year : float, optional
        By default it follows the dates: 252 for daily, 52 for weekly and 12 for monthly prices, and 26, 4, 2 or 1
        for longer regular spacings.

    Returns
    -------
    Moments
    """
    pd = require("pandas", "data")
    if not isinstance(prices, pd.DataFrame):
        raise ValueError(f"prices must be a DataFrame with a column for each asset, not {type(prices).__name__}")
    check_size("prices", prices.shape[1])
    if len(prices) < 3:
        raise ValueError(f"a covariance needs prices on at least 3 dates, but there are {len(prices)}")
    if isinstance(prices.index, pd.PeriodIndex):
        prices = prices.to_timestamp()
    dated = isinstance(prices.index, pd.DatetimeIndex)
    if dated:
        if prices.index.hasnans or prices.index.has_duplicates:
            raise ValueError("every row of prices must have a date of its own, but one is missing or repeated")
        prices = prices.sort_index()
    if periods_per_year is not None:
        factor = real_number("periods_per_year", periods_per_year, low=0, strict=True)
    elif dated:
        factor = _periods_per_year(prices.index.tz_localize(None).to_numpy())
    else:
        raise ValueError("prices must have a DatetimeIndex, unless periods_per_year is given")
    values = _complete_values(prices)
    returns = values[1:] / values[:-1] - 1
    if (frozen := ~returns.any(axis=0)).any():
        name = prices.columns[frozen.argmax()]
        warnings.warn(f"the price of {name!r} never changes, so it counts as riskless", stacklevel=2)
    mean = returns.mean(axis=0)
    returns -= mean
    sigma = returns.T @ returns
    sigma *= factor / (len(returns) - 1)
    assets = prices.columns
    return Moments(
        pd.Series(mean * factor, assets), pd.DataFrame(sigma, assets, assets, copy=False), factor, len(returns)
    )


def _complete_values(prices: Any) -> np.ndarray:
    try:
        values = prices.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"prices must be numbers: {error}") from None
    if (wrong := ~(np.isfinite(values) & (values > 0))).any():
        row, column = divmod(int(wrong.argmax()), values.shape[1])
        name, date = prices.columns[column], str(prices.index[row]).removesuffix(" 00:00:00")
        if np.isnan(values[row, column]):
            raise ValueError(
                f"{name!r} has no price on {date} (assets with gaps: {np.isnan(values).any(axis=0).sum()}); "
                "gaps are never filled in, so remove those assets or those dates"
            )
        raise ValueError(
            f"prices must be positive and finite, not returns: {name!r} is {values[row, column]} on {date}"
        )
    return values


def _periods_per_year(dates: np.ndarray) -> int:
    gaps = np.diff(dates) / np.timedelta64(1, "D")
    days = dates.astype("datetime64[D]")
    on_consecutive_days = np.mean(np.busday_count(days[:-1], days[1:]) <= 1) >= 0.5
    for periods, (fewest, most) in _SPACINGS.items():
        if np.mean((fewest <= gaps) & (gaps <= most)) >= 0.75 and (periods != 252 or on_consecutive_days):
            if gaps.max() > 3 * most:
                i = gaps.argmax()
                warnings.warn(f"no prices between {days[i]} and {days[i + 1]}; that counts as one period", stacklevel=3)
            return periods
    raise ValueError(
        f"the dates are {gaps.min():.3g} to {gaps.max():.3g} days apart, which isn't a steady daily, weekly or monthly "
        "spacing; resample the prices, or pass periods_per_year to sample_moments"
    )
