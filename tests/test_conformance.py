"""Every built-in model, with every walker, in every solver, on both engines.

Each compiled program costs seconds, so by default only a few are run, with each walker, each solver and each
family of models (exact-K, dense, sparse) among them. Set TEMPERWALK_FULL_GRID=1 to compile them all.
"""

import itertools
import os

import numpy as np
import pytest
from scipy import sparse

import temperwalk as tw
from examples.quadratic_assignment import QuadraticAssignment
from examples.travelling_salesman import TravellingSalesman, distances_between
from examples.uncompiled_model import CLASHES, Timetable
from tests.toys import random_terms

N, K = 7, 3
Q, C = random_terms(N, seed=3)
THIN, SIGMA = np.where(np.abs(Q) > 1, Q, 0), Q @ Q.T
BITS = np.array(list(itertools.product([0, 1], repeat=N)))
SUBSETS = BITS[BITS.sum(axis=1) == K]


def ising_cost(j):
    return lambda x: C @ (2 * x - 1) + (2 * x - 1) @ j @ (2 * x - 1)


# Each model, with its feasible 0/1 vectors and its cost written out again.
MODELS = {
    "exact_k": (tw.ExactKQuadraticModel(Q, C, K), SUBSETS, lambda x: x @ Q @ x + C @ x),
    "portfolio": (tw.ExactKPortfolioModel(C, SIGMA, lam=0.5, k=K), SUBSETS, lambda x: 0.5 * x @ SIGMA @ x - C @ x),
    "factor": (tw.FactorPortfolioModel(C, Q, np.zeros(N), 0.5, K), SUBSETS, lambda x: 0.5 * x @ SIGMA @ x - C @ x),
    "qubo": (tw.QuboModel(Q), BITS, lambda x: x @ Q @ x),
    "sparse_qubo": (tw.QuboModel(sparse.csr_array(THIN)), BITS, lambda x: x @ THIN @ x),
    "ising": (tw.IsingModel(C, Q), BITS, ising_cost(Q)),
    "sparse_ising": (tw.IsingModel(C, sparse.csr_array(THIN)), BITS, ising_cost(THIN)),
}
WALKERS = {"metropolis": tw.Metropolis, "rescoring": tw.RescoringMetropolis, "tabu": tw.Tabu}
SOLVERS = {
    "tempering": (tw.ParallelTempering, {}, 40),
    "annealing": (tw.SimulatedAnnealing, {}, 200),
    "population": (tw.PopulationAnnealing, {"population": 12}, 25),
}
GRID = list(itertools.product(MODELS, WALKERS, SOLVERS))
COVER = [
    ("portfolio", "metropolis", "population"),
    ("qubo", "rescoring", "tempering"),
    ("sparse_ising", "tabu", "annealing"),
]
COMPILED = GRID if os.environ.get("TEMPERWALK_FULL_GRID") == "1" else COVER
EXAMPLES = {
    "tour": TravellingSalesman(distances_between(Q[:, :2])),
    "shortest_tour": TravellingSalesman(distances_between(Q[:3, :2])),
    "assignment": QuadraticAssignment(Q, THIN),
    "timetable": Timetable(CLASHES, "ABC"),
}


@pytest.mark.parametrize("case", GRID, ids="-".join)
def test_conformance(case):
    (model, feasible, cost), walker, (solver, options, sweeps) = MODELS[case[0]], WALKERS[case[1]], SOLVERS[case[2]]
    outcomes = []
    for engine in ("python", "compiled") if case in COMPILED else ("python",):
        result = solver(model, walker=walker, engine=engine, **options).solve(max_sweeps=sweeps, top=3)
        assert result.engine == engine
        assert result.cost == pytest.approx(min(map(cost, feasible)))
        for found in result, *result.top:
            assert found.state.x.tolist() in feasible.tolist()
            assert found.cost == pytest.approx(cost(found.state.x))
        outcomes.append((result.cost, result.proposals, [found.state.x.tolist() for found in result.top]))
    assert outcomes[0] == outcomes[-1]


def test_the_compiled_cases_cover_every_walker_and_solver():
    assert set(COMPILED) <= set(GRID)
    assert {name for case in COMPILED for name in case} >= {*WALKERS, *SOLVERS}


@pytest.mark.parametrize("name", [*MODELS, *EXAMPLES])
def test_models_keep_the_contract(name):
    tw.testing.check_model(EXAMPLES[name] if name in EXAMPLES else MODELS[name][0], steps=100, walks=2)
