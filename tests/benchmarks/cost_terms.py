"""A cost term in a subclass, against the same term folded into the built-in model: median time to the best value.

Each published instance is split in two. The subclass gets random fees, and its parent the instance less those fees.
"""

import re
import statistics

import numpy as np
from scipy import sparse

import temperwalk as tw
from tests.benchmarks import qubo
from tests.benchmarks.instances import case_name, exact_k_cases, moments, target_of
from tests.benchmarks.measure import header, row
from tests.benchmarks.race import cells, lead, ours, race
from tests.benchmarks.subclasses import WithFees

LIMIT, MOST_SEEDS = 0.5, 15


class QuboWithFees(tw.QuboModel):
    def __init__(self, q, fees):
        super().__init__(q)
        self.fees = fees

    def cost(self, state):
        return super().cost(state) + self.fees @ state.x

    def cost_difference(self, state, transition):
        return super().cost_difference(state, transition) + self.fees[transition] * (1 - 2 * state.x[transition])


def fees_like(slopes):
    """Return fees that vary as much as the slopes of the cost do, so that neither part settles the answer."""
    return np.random.default_rng(0).uniform(0, 12**0.5 * slopes.std(), len(slopes))


def exact_k_pairs(options):
    for case in exact_k_cases(options):
        if 10 <= case["k"] <= 50:
            mu, sigma = moments(options.data, case["problem"])
            folded = tw.ExactKPortfolioModel(mu, sigma, case["lam"], case["k"])
            fees = fees_like(folded.random_state(np.random.default_rng(0)).gradient)
            yield case_name(case), folded, WithFees(mu + fees, sigma, case["lam"], case["k"], fees), target_of(case)


def qubo_pairs(options):
    for name in filter(re.compile(options.only).search, qubo.QUBO):
        folded, best = qubo.instance(options.data, name)
        fees = fees_like(folded.random_state(np.random.default_rng(0)).field).round()
        yield name, folded, QuboWithFees(folded.q - sparse.diags_array(fees), fees), best


def run(options):
    header("Instance", "Folded", "Subclass", "Times as long")
    means = []
    for family, pairs in ("exact K", exact_k_pairs), ("QUBO", qubo_pairs):
        ratios = []
        for name, folded, subclass, target in pairs(options):
            models = {"Folded": folded, "Subclass": subclass}
            runners = {label: ours(tw.ParallelTempering, model, target) for label, model in models.items()}
            medians = race(runners, min(options.seeds, MOST_SEEDS), LIMIT)
            ratios.append(lead(medians["Folded"], medians["Subclass"], LIMIT))
            row(name, *cells(medians, LIMIT), f"{ratios[-1]:.2f}")
        means += [f"{statistics.geometric_mean(ratios):.2f} for {family}"] if ratios else []
    if means:
        print(f"\nGeometric mean: {', '.join(means)}. A miss counts as {LIMIT:g} s.")
