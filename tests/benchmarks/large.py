"""Large problems."""

import tracemalloc

import temperwalk as tw
from tests.benchmarks.instances import factor_moments


def run(options):
    tw.select_portfolio(*factor_moments(100, 1), 10, engine="compiled")
    tracemalloc.start()
    mu, sigma = factor_moments(5000, 1)
    tw.select_portfolio(mu, sigma, 100, time_limit=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"At n=5000, K=100, the peak of allocated memory is {peak / sigma.nbytes:.2f} times Σ, which it includes.")
