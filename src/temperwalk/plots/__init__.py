"""Pictures of searches, samples, frontiers and studies. Each draws on `ax` or a new figure, and returns the axes."""

from temperwalk.plots.frontiers import frontier
from temperwalk.plots.searches import convergence, cost_histograms, ladder, replica_paths
from temperwalk.plots.studies import gap_against_budget

__all__ = ["convergence", "cost_histograms", "frontier", "gap_against_budget", "ladder", "replica_paths"]
