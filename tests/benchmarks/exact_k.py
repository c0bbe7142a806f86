"""Exact K: median time to the best known value."""

import math
import statistics

import temperwalk as tw
from tests.benchmarks.instances import case_name, exact_k_cases, moments, prototype, target_of
from tests.benchmarks.measure import header, row, timed
from tests.benchmarks.peer_tuning import PEERS, tuned_peers
from tests.benchmarks.peers import Problem, Scip
from tests.benchmarks.race import cells, lead, ours, race

LIMIT = 1.0


def runners_for(options, case):
    model = tw.ExactKPortfolioModel(*moments(options.data, case["problem"]), case["lam"], case["k"])
    fused, target = prototype(options.data, "fused_tempering"), target_of(case)
    best = tw.ParallelTempering(model, seed=options.seeds).solve(60, target).state.x
    problem = Problem(model.quadratic, model.linear, 0.0, target, best, model.k)
    peers = tuned_peers(case_name(case), problem, options.retune) | {"SCIP": Scip(problem)}

    def fused_seconds(seed, limit):
        seconds, (cost, _) = timed(fused.solve, model.quadratic, model.linear, model.k, seed, target, limit)
        return seconds if cost <= target else math.inf

    fused_seconds(options.seeds, 0.01)
    runners = {"Tempering": ours(tw.ParallelTempering, model, target), "Fused loop": fused_seconds}
    return runners | {name: peer.seconds for name, peer in peers.items()}


def run(options):
    results, peers = {}, [*PEERS, "SCIP"]
    header("Instance", "temperwalk", "Fused loop", *peers, "Times sooner than the best peer")
    leads = {"the best peer": [], "the better D-Wave solver": [], "the fused loop": []}
    for case in exact_k_cases(options):
        medians = results[case_name(case)] = race(runners_for(options, case), options.seeds, LIMIT)
        rivals = peers, ["D-Wave annealing", "D-Wave tabu"], ["Fused loop"]
        for ratios, names in zip(leads.values(), rivals, strict=True):
            ratios.append(lead(medians["Tempering"], min(medians[name] for name in names), LIMIT))
        row(case_name(case), *cells(medians, LIMIT), f"{leads['the best peer'][-1]:.1f}")
    if results:
        means = (f"{statistics.geometric_mean(ratios):.1f} times sooner than {name}" for name, ratios in leads.items())
        print(f"\nGeometric mean: {', '.join(means)}.")
        options.races["Exact K"] = results
