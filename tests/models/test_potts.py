"""The Potts model against its sum over pairs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import temperwalk as tw
from tests.toys import AlwaysAccept

J = np.random.default_rng(0).normal(size=(4, 4))
RING = sparse.coo_array((np.ones(15), (np.arange(15), (np.arange(15) + 1) % 15)))


def written(j, colours):
    return sum(j[a, b] for a, b in np.ndindex(j.shape) if colours[a] == colours[b])


@pytest.mark.parametrize("j", [J, RING, RING.toarray()], ids=["dense", "sparse", "thin"])
def test_costs_are_the_sum_over_equal_pairs(j):
    model = tw.PottsModel(j, 4)
    state = model.random_state(np.random.default_rng(0))
    assert model.cost(state) == pytest.approx(written(sparse.coo_array(j).toarray(), state.colours))
    assert state.x is state.colours
    tw.testing.check_model(model, steps=24, walks=2)


@pytest.mark.parametrize("solver", [tw.ParallelTempering, tw.SimulatedAnnealing, tw.TabuSearch])
def test_an_odd_ring_takes_three_colours(solver):
    results = [solver(tw.PottsModel(RING, q), engine="python").solve(max_sweeps=30) for q in (1, 2, 3)]
    assert [result.cost for result in results] == [15, 1, 0]


def test_steps_keep_the_boltzmann_distribution():
    model = tw.PottsModel(J[:3, :3], 3)
    states = [model.make_state(colours) for colours in itertools.product(range(3), repeat=3)]
    tw.testing.check_invariance(model, tw.Metropolis, states=states, draws=400, sweeps=2)
    with pytest.raises(AssertionError, match="doesn't keep"):
        tw.testing.check_invariance(model, AlwaysAccept, states=states, draws=400, sweeps=2)


def test_starts_are_aligned_by_label():
    model = tw.PottsModel(pd.DataFrame(J, list("abcd"), list("abcd"))[list("dcba")], 3)
    state = model.make_state({"d": 2, "a": 0, "c": 0, "b": 1})
    assert (state.colours.tolist(), model.cost(state)) == ([0, 1, 0, 2], pytest.approx(written(J, [0, 1, 0, 2])))
    for start, message in ([0, 1], "each of the 4 sites"), ([0, 3, 0, 0], r"start\['b'\]"), ({"a": 0}, "missing"):
        with pytest.raises(ValueError, match=message):
            model.make_state(start)


@pytest.mark.parametrize(("q", "message"), [(0, "q must be"), (2.0, "q must be"), (10**9, "size limit")])
def test_a_bad_count_of_colours_is_refused(q, message):
    with pytest.raises(ValueError, match=message):
        tw.PottsModel(J, q)
