"""From prices or moments to a portfolio of exactly K assets."""

from typing import TYPE_CHECKING

from temperwalk.lazy import lazy_names

if TYPE_CHECKING:
    from temperwalk.portfolio.estimation.moments import Moments, sample_moments
    from temperwalk.portfolio.frontiers.frontier import Frontier, frontier
    from temperwalk.portfolio.holdout import Holdout, out_of_sample
    from temperwalk.portfolio.orders import Orders, order_list
    from temperwalk.portfolio.repair import repair_covariance
    from temperwalk.portfolio.results import Choice, Portfolio
    from temperwalk.portfolio.selection import select_portfolio
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "estimation.moments": ["Moments", "sample_moments"],
            "frontiers.frontier": ["Frontier", "frontier"],
            "holdout": ["Holdout", "out_of_sample"],
            "orders": ["Orders", "order_list"],
            "repair": ["repair_covariance"],
            "results": ["Choice", "Portfolio"],
            "selection": ["select_portfolio"],
        },
    )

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
