"""QUBO and Ising models against their formulas and against enumeration."""

import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import temperwalk as tw
from tests.toys import random_terms

NAMES = list("abcd")


def terms(n, density=1.0, seed=0):
    matrix, vector = random_terms(n, seed)
    return matrix * (np.random.default_rng(seed).random((n, n)) < density), vector


def model_and_formula(kind, matrix, vector, form=np.asarray):
    if kind == "qubo":
        return tw.QuboModel(form(matrix)), lambda x: x @ matrix @ x
    return tw.IsingModel(vector, form(matrix)), lambda x: vector @ (2 * x - 1) + (2 * x - 1) @ matrix @ (2 * x - 1)


def all_bits(n):
    return np.array(list(itertools.product([0, 1], repeat=n)))


def ring(n):
    return sparse.coo_array((-np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(["qubo", "ising"]),
    st.sampled_from([np.asarray, np.asfortranarray, np.ndarray.tolist, sparse.coo_matrix, sparse.csc_array]),
    st.integers(1, 14),
    st.sampled_from([0, 0.08, 1]),
    st.integers(0, 99),
)
def test_costs_and_differences_follow_the_formula(kind, form, n, density, seed):
    model, formula = model_and_formula(kind, *terms(n, density, seed), form)
    rng = np.random.default_rng(seed)
    state = model.random_state(rng)
    for _ in range(20):
        before, site = formula(state.x), model.random_transition(state, rng)
        difference = model.cost_difference(state, site)
        model.apply_transition(state, site)
        assert difference == pytest.approx(formula(state.x) - before, abs=1e-10)
        assert model.cost(state) == pytest.approx(formula(state.x), abs=1e-10)
    assert model.same_state(state, model.make_state(model.essence(state)))


@pytest.mark.parametrize("kind", ["qubo", "ising"])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_search_finds_the_optimum_in_any_units(kind, scale):
    matrix, vector = terms(10)
    model, formula = model_and_formula(kind, scale * matrix, scale * vector)
    result = tw.ParallelTempering(model, engine="python").solve(max_sweeps=40)
    assert result.state.x.tolist() == min(all_bits(10), key=formula).tolist()


@pytest.mark.parametrize("walker", [tw.Metropolis, type("Greedy", (tw.Walker,), {"accept": lambda _, d: d <= 0})])
def test_domain_walls_meet_in_ordered_sweeps(walker):
    solver = tw.SimulatedAnnealing(tw.IsingModel(0, ring(16)), temperatures=[1e-3], sweeps=1000, walker=walker)
    solver.engine = "python"
    assert solver.solve(max_sweeps=1000, target_cost=-16, starts=[np.repeat([1, -1, 1, -1], 4)]).cost == -16


@pytest.mark.parametrize("walker", [tw.Metropolis, tw.RescoringMetropolis])
def test_engines_and_layouts_share_a_trajectory(walker):
    for density in 0.05, 1:
        matrix, vector = terms(30, density)
        outcomes = set()
        for engine, form in itertools.product(["python", "compiled"], [np.asarray, sparse.csr_array]):
            model = tw.IsingModel(vector, form(matrix))
            solver = tw.ParallelTempering(model, temperatures=[0.5, 2], walker=walker, engine=engine)
            result = solver.solve(max_sweeps=20)
            outcomes.add((result.cost, *((each.cost(), each.state().s.tobytes()) for each in solver.walkers)))
        assert len(outcomes) == 1


def test_labels_are_aligned():
    matrix, vector = terms(4)
    frame = pd.DataFrame(matrix, NAMES, NAMES)
    for kind, model in (
        ("qubo", tw.QuboModel(frame[NAMES[::-1]])),
        ("ising", tw.IsingModel(pd.Series(vector, NAMES), frame.loc[NAMES[::-1]])),
        ("ising", tw.IsingModel(pd.Series(vector, NAMES), sparse.csr_array(matrix))),
    ):
        formula = model_and_formula(kind, matrix, vector)[1]
        assert model.labels == tuple(NAMES)
        assert model.cost(model.make_state(["c", "a"])) == pytest.approx(formula(np.array([1, 0, 1, 0])))


def test_forms_of_a_start_agree_and_are_left_alone():
    model, spins = tw.IsingModel(pd.Series(1.0, NAMES), np.eye(4)), np.array([1, -1, 1, -1])
    mapping = {"d": -1, "c": 1, "b": -1, "a": 1}
    for start in spins, spins > 0, [1.0, 0, 1, 0], mapping, pd.Series(mapping), {"a", "c"}, model.make_state(spins):
        state = model.make_state(start)
        assert (state.s.tolist(), state.x.tolist()) == ([1, -1, 1, -1], [1, 0, 1, 0])
        model.apply_transition(state, 0)
    assert spins.tolist() == [1, -1, 1, -1]
    assert tw.QuboModel(np.eye(3)).make_state({0, 2}).x.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ([1, 0, 10, 0], "not 10"),
        ([1, 0, -1, 0], "only -1 and 1, not 0"),
        ([1, 1, np.nan, 1], "not nan"),
        ([1, 0, 1], "length 4, not 3"),
        (["a", "z"], "'z'"),
        (["z"], "'z'"),
        ({"a": 1}, "'b'.* missing from the start"),
    ],
)
def test_bad_starts_are_refused(start, message):
    with pytest.raises(ValueError, match=message):
        tw.IsingModel(pd.Series(1.0, NAMES), np.eye(4)).make_state(start)


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize(
    ("h", "j", "message"),
    [
        ([0, 0], [[0, 1], [np.nan, 0]], r"j\[1, 0\] is nan"),
        ([0, np.inf], [[0, 1], [1, 0]], r"h\[1\] is inf"),
        ([0, 0, 0], [[0, 1], [1, 0]], "to match"),
        ([0, 0], [[0, 1, 2], [1, 0, 2]], "square"),
        ([0, 0], [[0, 1j], [1, 0]], "real"),
        ([0, 0], [[0, 1e308], [1e308, 0]], "scale them down"),
    ],
)
def test_bad_coefficients_are_named(form, h, j, message):
    with pytest.raises(ValueError, match=message):
        tw.IsingModel(h, form(np.array(j)))


def test_size_limits():
    for huge in sparse.coo_array((10**9, 10**9)), np.broadcast_to(0.0, (10**5, 10**5)):
        with pytest.raises(ValueError, match="size limit"):
            tw.QuboModel(huge)


def test_coefficients_are_read_only_copies():
    dense = np.ones((3, 3))
    for given_q in dense, sparse.csr_array(dense):
        model = tw.QuboModel(given_q)
        given_q[0, 1] = 9
        assert model.q[0, 1] == 1 and model.cost(model.make_state([1, 1, 0])) == 4
        dense[0, 1] = 1
        for array in model.linear, model.couplings.weights, model.q.data if sparse.issparse(model.q) else model.q:
            assert not array.flags.writeable
    with pytest.raises(AttributeError, match="make a new QuboModel"):
        model.q = dense


def test_repeated_sparse_entries_add_up_without_wrapping():
    model = tw.QuboModel(sparse.coo_array((np.array([100, 100], np.int8), ([0, 0], [1, 1])), shape=(9, 9)))
    assert model.cost(model.make_state({0, 1})) == 200


def test_memory_follows_the_nonzeros():
    couplings = ring(100_000)
    tracemalloc.start()
    tw.IsingModel(0, couplings).random_state(np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * couplings.nnz


def test_dense_input_needs_no_scipy():
    code = "import sys, temperwalk as tw; tw.ParallelTempering(tw.QuboModel([[1]]), engine='python').solve()\n"
    subprocess.run([sys.executable, "-c", code + "assert 'scipy' not in sys.modules"], check=True)
