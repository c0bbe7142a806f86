"""The two figures that a frontier trades off, and the comparison of portfolios by them."""

import math

from temperwalk.portfolio.results import Choice

_ROUNDING = 1e-12


def risk(portfolio: Choice) -> float:
    """Return the variance, which is that of ``w − b`` if there is a benchmark."""
    return portfolio.variance if portfolio.tracking_error is None else portfolio.tracking_error**2


def costs(portfolio: Choice) -> float:
    return portfolio.trading_cost + portfolio.borrowing_cost


def net_return(portfolio: Choice) -> float:
    return portfolio.expected_return - costs(portfolio)


def loss(portfolio: Choice, aversion: float) -> float:
    """Return ``aversion * risk − net return``, or the risk if `aversion` is infinite."""
    return risk(portfolio) if aversion == math.inf else aversion * risk(portfolio) - net_return(portfolio)


def beats(rival: Choice, holder: Choice, aversion: float) -> bool:
    """Whether `rival` is better beyond rounding. At either end, the figure that is left out breaks a tie."""
    spread = abs(risk(holder))
    mean = abs(holder.expected_return) + costs(holder)
    size = spread if aversion == math.inf else aversion * spread + mean
    gain = loss(holder, aversion) - loss(rival, aversion)
    if abs(gain) > _ROUNDING * size or 0 < aversion < math.inf:
        return gain > _ROUNDING * size
    return loss(rival, 0.0 if aversion else math.inf) < loss(holder, 0.0 if aversion else math.inf)
