"""First drafts compile and agree with Python, or are told what to change."""

import os

import numpy as np
import pytest

import temperwalk as tw
from tests.engine import drafts
from tests.engine.support import run

STEPS = 20
SLOW = pytest.mark.skipif("TEMPERWALK_ALL_DRAFTS" not in os.environ, reason="slow; set TEMPERWALK_ALL_DRAFTS=1")


class Walk:
    def __init__(self, model):
        self.model, self.rng, self.seen = model, np.random.default_rng(5), np.zeros((STEPS, 2))
        self.state = model.random_state(self.rng)
        self.move = model.random_transition(self.state, self.rng)

    def advance(self, steps):
        for step in range(steps):
            move = self.model.random_transition(self.state, self.rng)
            self.seen[step, 0] = self.model.cost_difference(self.state, move)
            self.model.apply_transition(self.state, move)
            self.seen[step, 1] = self.model.cost(self.state)
        return steps


class OneMove(Walk):
    def advance(self, steps):
        self.model.apply_transition(self.state, self.move)
        return steps


@pytest.mark.parametrize(
    "name",
    [
        *("Ising", "Clustering", "Protein"),
        *(
            pytest.param(name, marks=SLOW)
            for name in ("Routing", "BinPacking", "Sudoku", "Sensors", "Features", "Hypercube")
        ),
    ],
)
def test_a_draft_with_an_array_for_a_state_compiles(name):
    python, compiled = Walk(getattr(drafts, name)()), Walk(getattr(drafts, name)())
    run(python, "python", STEPS)
    assert run(compiled, "compiled", STEPS) == "compiled"
    assert np.nanstd(python.seen[np.isfinite(python.seen)]) > 0
    np.testing.assert_allclose(compiled.seen, python.seen, atol=1e-9)
    assert compiled.state.tolist() == python.state.tolist()


@pytest.mark.parametrize("name", ["Timetable", "Colouring", "JobShop", "Seating"])
def test_a_draft_with_a_list_or_dict_for_a_state_is_told_to_use_an_array(name):
    with pytest.raises(tw.CompileError, match=rf"{name}\.apply_transition .* make it a NumPy array .* random_state"):
        run(OneMove(getattr(drafts, name)()), "compiled")


def keep(out, values):
    """Note the shape and the values."""
    for axis, length in enumerate(values.shape):
        out[axis] = length
    for index, value in enumerate(values.flat):
        out[4 + index] = value


class Axes:
    def __init__(self, axis):
        self.cube, self.axis = np.random.default_rng(0).integers(-9, 9, (2, 3, 4)), axis
        self.near, self.seen = {3: 1.5, 1: 2.5}, np.zeros((7, 28))

    def max(self, axis):
        return axis + 1

    def advance(self, steps):
        cube, axis, seen = self.cube, self.axis, self.seen
        keep(seen[0], np.linalg.norm(cube, 1, axis))
        keep(seen[1], np.std(cube, axis=axis, ddof=1))
        keep(seen[2], cube.mean((0, -1), keepdims=True))
        keep(seen[3], cube.max(axis=axis).astype(float))
        keep(seen[4], np.roll(cube, (-5, 1), axis=(axis, 0)).astype(float))
        keep(seen[5], np.diff(cube, axis=axis).astype(float))
        for place, (key, value) in enumerate(self.near.items()):
            seen[6, place] = key * value + self.max(axis=axis)
        return steps


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_axes_are_those_of_numpy(axis):
    python, compiled = Axes(axis), Axes(axis)
    run(python, "python")
    run(compiled, "compiled")
    np.testing.assert_allclose(compiled.seen, python.seen, rtol=1e-13)


@pytest.mark.parametrize("axis", [3, -4])
@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_an_axis_that_is_not_there_is_refused(axis, engine):
    with pytest.raises(IndexError, match="out of bounds"):
        run(Axes(axis), engine)


def test_a_median_keeps_nan_a_mesh_takes_masks_and_reversed_sees_changes():
    class Gaps:
        def __init__(self):
            self.table, self.seen = np.array([[np.nan, 1, 2], [3, 4, 5], [6, 8, 7]]), np.zeros(4)

        def advance(self, steps):
            large = self.table[1] > 3
            self.seen[:3], self.seen[3] = np.median(self.table, axis=0), self.table[np.ix_(large, large)].sum()
            for value in reversed(self.table[2]):
                self.seen[3] += value
                self.table[2, 0] = 100
            return steps

    run(root := Gaps(), "compiled")
    np.testing.assert_array_equal(root.seen, [np.nan, 4, 5, 24 + 7 + 8 + 100])


def test_slices_of_arrays_of_two_shapes_can_be_assigned():
    class Shifts:
        def __init__(self):
            self.table, self.line = np.arange(9.0).reshape(3, 3), np.arange(3)

        def advance(self, steps):
            self.line[:2] = self.line[1:].copy()
            self.table[0] = self.table[1].copy()
            self.table[:2] = self.table[1:].copy()
            return steps

    assert run(root := Shifts(), "compiled") == "compiled"
    assert (root.line.tolist(), root.table[:, 0].tolist()) == ([1, 2, 2], [3, 6, 6])
