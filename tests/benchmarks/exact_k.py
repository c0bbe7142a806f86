"""Exact K: median time to the best known value."""

import math
import statistics

import temperwalk as tw
from tests.benchmarks.instances import case_name, exact_k_cases, moments, prototype, target_of
from tests.benchmarks.measure import duration, header, row, timed

LIMIT = 3.0


def run(options):
    fused, ratios = prototype(options.data, "fused_tempering"), []
    header("Instance", "temperwalk", "Fused loop", "Times faster")
    for case in exact_k_cases(options):
        model = tw.ExactKPortfolioModel(*moments(options.data, case["problem"]), case["lam"], case["k"])
        target = target_of(case)

        def ours(seed, model=model, target=target):
            solver = tw.ParallelTempering(model, seed=seed, engine="compiled")
            return solver.solve(time_limit=LIMIT, target_cost=target).cost

        def theirs(seed, model=model, target=target):
            return fused.solve(model.quadratic, model.linear, model.k, seed, target, LIMIT)[0]

        medians = []
        for solve in ours, theirs:
            solve(options.seeds)
            trials = (timed(solve, seed) for seed in range(options.seeds))
            medians.append(statistics.median(seconds if cost <= target else math.inf for seconds, cost in trials))
        ratios.append(min(medians[1], LIMIT) / min(medians[0], LIMIT))
        row(case_name(case), *map(duration, medians), f"{ratios[-1]:.2f}")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f} times faster.")
