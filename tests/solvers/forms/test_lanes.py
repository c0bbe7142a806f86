"""Elimination and the sweeps of 64 replicas, against enumeration and the model's own cost."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.engine import lanes
from temperwalk.heuristics.annealers import multispin
from temperwalk.heuristics.annealers.base import NOISE_SIZE
from temperwalk.heuristics.annealers.elimination import SpinGraph
from temperwalk.heuristics.annealers.rounding import narrowest
from temperwalk.heuristics.forms import form_of
from tests.solvers.forms.support import annealer_for, couplings, polynomial, records, spin_glass, start_at_once


def cost_of(model, variables):
    return model.cost(model.make_state(variables))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 9), st.integers(0, 20), st.sampled_from([0, 1, 5]), st.sampled_from("hjq"), st.integers(0, 999))
def test_elimination_keeps_the_least_cost_for_each_choice_of_the_other_spins(n, edges, largest, kind, seed):
    rng = np.random.default_rng(seed)
    matrix = couplings(n, edges, rng, largest)
    model = tw.QuboModel(matrix) if kind == "q" else tw.IsingModel(rng.normal(size=n) * (kind == "h"), matrix)
    graph = SpinGraph.of(model.as_quadratic_form())
    for _ in range(seed % 4):
        graph.eliminate(rng)
    kept = np.setdiff1d(np.arange(n), [spin for spins, *_ in graph.removed for spin in spins])
    states = np.array(list(itertools.product([-1, 1], repeat=n)))
    costs, constants = np.array([cost_of(model, state > 0) for state in states]), []
    for values in itertools.product([-1, 1], repeat=len(kept)):
        spins = np.r_[graph.completed(kept, np.array(values, int)), 1]
        least = costs[(states[:, kept] == values).all(1)].min()
        assert cost_of(model, spins[:-1] > 0) == pytest.approx(least, abs=1e-9)
        constants.append(least - graph.weights @ (spins[graph.tails] * spins[graph.heads]))
    assert np.ptp(constants) < 1e-9


def test_a_tree_with_fields_is_solved_by_elimination_alone():
    rng = np.random.default_rng(0)
    j, h = np.zeros((300, 300)), rng.normal(size=300)
    parents = [rng.integers(child) for child in range(1, 300)]
    j[parents, range(1, 300)] = rng.normal(size=299)
    least = np.outer(h, [-1, 1])  # of each subtree, for each value of its root
    for child in range(299, 0, -1):
        weight = j[parents[child - 1], child] * np.outer([-1, 1], [-1, 1])
        least[parents[child - 1]] += (weight + least[child]).min(1)
    ((variables, _),) = records(annealer_for(model := tw.IsingModel(h, j)), 3)
    assert cost_of(model, variables) == pytest.approx(least[0].min())


@pytest.mark.parametrize(
    ("values", "reach", "unit", "kind"),
    [
        ([3, 5, -9], 127, 1, np.int8),
        ([0.3, -0.9, 1.5], 38.4, 0.3, np.int16),
        ([4e-12, 6e-12], 1e-11, 2e-12, np.int8),
        ([1, np.pi], 10, 20 / (2**31 - 1), np.int32),
    ],
)
def test_couplings_take_the_narrowest_type_that_is_exact(values, reach, unit, kind):
    found = narrowest(np.array(values, float), reach, (np.int8, np.int16, np.int32))
    assert found == (pytest.approx(unit, rel=1e-9, abs=0), kind)


@pytest.mark.parametrize(
    "model",
    [
        *(spin_glass(12, 70, largest=largest, field=1) for largest in (1, 100, 0)),
        polynomial(12, 50, [3]),
        polynomial(12, 50, [1, 2, 3, 6], largest=0),
        polynomial(12, 50, [1, 2, 3, 4], spins=False, largest=0),
    ],
)
def test_the_vector_loop_and_numpy_flip_what_the_model_says_is_under_the_threshold(model):
    rng = np.random.default_rng(1)
    graph = multispin.Adjacency.of(SpinGraph.of(form_of(model)), rng)
    words = graph.all_words(rng.integers(-(1 << 63), 1 << 63, 12))
    thresholds = np.full(NOISE_SIZE + lanes.LANES, 1.25 // graph.unit, graph.weights.dtype)
    expected = lanes.bits_of(words[:12]).T.copy()
    for bits in expected:
        state = model.make_state(bits[graph.spins.argsort()] == 0)
        for place, spin in enumerate(graph.spins):
            if model.cost_difference(state, spin) / 2 <= 1.25:
                model.apply_transition(state, spin)
                bits[place] ^= 1
    for sweep in multispin.sweep, multispin._sweep_loop:
        sweep(swept := words.copy(), graph, thresholds, 12345, 0, 12)
        assert (expected == lanes.bits_of(swept[:12]).T).all()
    costs = [cost_of(model, bits[graph.spins.argsort()] == 0) for bits in expected]
    for add_cuts in multispin.add_cuts, multispin._cuts_loop:
        add_cuts(cuts := np.zeros(lanes.LANES, np.int64), swept, graph, 0, 12)
        assert np.ptp(costs + 2 * graph.unit * cuts) < 1e-6 < np.ptp(costs)


def test_resampling_gives_each_parent_its_copies():
    rng = np.random.default_rng(0)
    words, parents = rng.integers(-(1 << 63), 1 << 63, 40), rng.integers(64, size=64)
    before = lanes.bits_of(words).T[parents].tolist()
    assert lanes.bits_of(multispin.copied_replicas(words, parents)).T.tolist() == before


@pytest.mark.parametrize(("largest", "kind"), [(1, np.int8), (100, np.int16), (0, np.int32)])
def test_both_engines_take_one_course_wherever_they_pause(largest, kind, monkeypatch):
    pytest.importorskip("numba")
    start_at_once(monkeypatch)
    model = spin_glass(40, 400, largest=largest, field=1)
    python, compiled = annealer_for(model), annealer_for(model)
    assert python.adjacency.weights.dtype == kind
    ends = 0.3 * max(largest, 1), 4.0 * max(largest, 1)
    found = records(python, 11, ends=ends), records(compiled, 11, "compiled", 200, ends)
    assert [cost for _, cost in found[0]] == [cost for _, cost in found[1]] != []
    assert python.words.tolist() == compiled.words.tolist()
    assert (python.proposals, python.anneals) == (compiled.proposals, 2)
