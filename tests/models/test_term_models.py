"""What polynomial, MaxSAT and Potts models have to do alike: compile, and resume from a checkpoint."""

import os

import numpy as np
import pytest

import temperwalk as tw
from tests.benchmarks.polynomial_cases import preferences, spin_glass


def polynomial(seed):
    terms = {key: 0.1 * order * value for order in range(1, 6) for key, value in spin_glass(9, 6, order, 0).items()}
    return tw.PolynomialModel(terms, squares=[(0.3, {0: 0.7, 1: 1 + seed, (): -1})])


def maxsat(seed):
    clauses, weights = preferences(64, 200, 0)
    return tw.MaxSatModel(clauses, [*weights[:-1], 0.1 + seed])


MODELS = {
    "polynomial": polynomial,
    "maxsat": maxsat,
    "potts": lambda seed: tw.PottsModel(np.random.default_rng(seed).normal(size=(8, 8)), 3),
}
COMPILED = MODELS if os.environ.get("TEMPERWALK_FULL_GRID") == "1" else ["maxsat"]


def course(model, sweeps, engine="python", **options):
    result = tw.ParallelTempering(model, engine=engine).solve(max_sweeps=sweeps, top=3, **options)
    return result.proposals, result.diagnostics["temperatures"], [(each.cost, *each.state.x) for each in result.top]


@pytest.mark.parametrize("name", COMPILED)
def test_both_engines_take_one_course(name):
    assert course(MODELS[name](0), 20, "compiled") == course(MODELS[name](0), 20)


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_resumes_with_the_same_model_alone(name, tmp_path):
    make, path = MODELS[name], tmp_path / "search.zip"
    course(make(0), 3, checkpoint=path)
    with pytest.raises(tw.CheckpointError, match="another model"):
        course(make(1), 8, checkpoint=path)
    assert course(make(0), 8, checkpoint=path) == course(make(0), 8)


@pytest.mark.parametrize("name", ["polynomial", "qubo", "potts"])
def test_a_penalty_that_is_never_paid_may_dwarf_the_other_terms(name):
    small, penalty = np.random.default_rng(0).random((6, 6)), np.diag([1e10, 0, 0, 0, 0], 1)
    model, start = {
        "polynomial": (tw.PolynomialModel({(0, 1, 2): 1e10} | dict(enumerate(-small[0]))), [0] * 6),
        "qubo": (tw.QuboModel(penalty + small - 0.6), [0] * 6),
        "potts": (tw.PottsModel(penalty + small, 3), [0, 1, 2] * 2),
    }[name]
    walk = tw.ParallelTempering(model, temperatures=[0.5], engine="python")
    assert walk.solve(max_sweeps=60, starts=[start]).cost < model.cost(model.make_state(start))
