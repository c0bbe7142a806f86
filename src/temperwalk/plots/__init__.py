"""Pictures of searches, samples, portfolios, frontiers and studies, and the report on a portfolio.

Each picture draws on `ax` or a new figure, and returns the axes.
"""

from temperwalk.plots.frontiers import frontier
from temperwalk.plots.portfolios import group_weights, growth, weights
from temperwalk.plots.report import write_report
from temperwalk.plots.searches import convergence, cost_histograms, ladder, replica_paths
from temperwalk.plots.studies import gap_against_budget

__all__ = [
    "convergence",
    "cost_histograms",
    "frontier",
    "gap_against_budget",
    "group_weights",
    "growth",
    "ladder",
    "replica_paths",
    "weights",
    "write_report",
]
