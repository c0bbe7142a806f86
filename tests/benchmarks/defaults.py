"""select_portfolio with no options."""

import statistics

import temperwalk as tw
from tests.benchmarks.instances import case_name, exact_k_cases, moments, target_of
from tests.benchmarks.measure import duration, header, row, timed


def run(options):
    header("Instance", "Seeds at the best known value", "Median", "Slowest")
    for case in exact_k_cases(options):
        if case["problem"].startswith(("port", "sp500")):
            arguments = *moments(options.data, case["problem"]), case["k"], case["lam"]
            tw.select_portfolio(*arguments, engine="compiled")
            trials = [timed(tw.select_portfolio, *arguments, seed=seed) for seed in range(options.seeds)]
            hits = sum(portfolio.objective <= target_of(case) for _, portfolio in trials)
            times = [seconds for seconds, _ in trials]
            row(case_name(case), f"{hits} of {len(trials)}", duration(statistics.median(times)), duration(max(times)))
    seconds, portfolio = timed(tw.select_portfolio, *moments(options.data, "port2"), 10, 20, engine="python")
    print(f"\nOn the Python engine, port2 K=10 lam=20 ends at {portfolio.objective:.10f} in {duration(seconds)}.")
