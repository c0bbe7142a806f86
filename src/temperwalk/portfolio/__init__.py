"""From prices or moments to a portfolio of exactly K assets."""

from temperwalk.portfolio.estimation.moments import Moments, sample_moments
from temperwalk.portfolio.frontiers.frontier import Frontier, frontier
from temperwalk.portfolio.holdout import Holdout, out_of_sample
from temperwalk.portfolio.orders import Orders, order_list
from temperwalk.portfolio.repair import repair_covariance
from temperwalk.portfolio.results import Choice, Portfolio
from temperwalk.portfolio.selection import select_portfolio

__all__ = [
    "Choice",
    "Frontier",
    "Holdout",
    "Moments",
    "Orders",
    "Portfolio",
    "frontier",
    "order_list",
    "out_of_sample",
    "repair_covariance",
    "sample_moments",
    "select_portfolio",
]
