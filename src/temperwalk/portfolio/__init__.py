"""From prices or moments to a portfolio of exactly K assets."""

from temperwalk.portfolio.moments import Moments, sample_moments
from temperwalk.portfolio.selection import Portfolio, select_portfolio

__all__ = ["Moments", "Portfolio", "sample_moments", "select_portfolio"]
