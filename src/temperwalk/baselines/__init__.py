"""The classical baselines of vqe-portfolio, with the same numbers for the same seed."""

from temperwalk.baselines.annealing import simulated_annealing_binary_baseline
from temperwalk.baselines.common import ClassicalResult
from temperwalk.baselines.tempering import parallel_tempering_binary_baseline

__all__ = ["ClassicalResult", "parallel_tempering_binary_baseline", "simulated_annealing_binary_baseline"]
