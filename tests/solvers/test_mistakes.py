"""A mistake in a model or an option gives an error that names it, or does no harm."""

import math

import numpy as np
import pytest

import temperwalk as tw
from tests.toys import Ring, Spins, ground_state


@pytest.fixture(params=[None, [0.5, 1.0, 3.0]], ids=["tuned", "given"])
def solve(request):
    def run(model, callback=None, **options):
        solver = tw.ParallelTempering(model, temperatures=request.param, engine="python", **options)
        return solver.solve(max_sweeps=40, callback=callback)

    return run


class NewCost(Spins):
    def cost_difference(self, state, transition):
        return self.cost(state) + super().cost_difference(state, transition)


class WrongSign(Spins):
    def cost_difference(self, state, transition):
        return -super().cost_difference(state, transition)


class SlightlyOff(Spins):
    def cost_difference(self, state, transition):
        return 1.0001 * super().cost_difference(state, transition)


class AlwaysZero(Spins):
    def cost_difference(self, state, transition):
        return 0.0


class MovesWhileScoring(Spins):
    def cost_difference(self, state, transition):
        before = self.cost(state)
        self.apply_transition(state, transition)
        return self.cost(state) - before


class MovesACopy(Spins):
    def apply_transition(self, state, transition):
        state = state.copy()
        super().apply_transition(state, transition)
        return state


@pytest.mark.parametrize("mistake", [NewCost, WrongSign, SlightlyOff, AlwaysZero, MovesWhileScoring, MovesACopy])
def test_differences_that_do_not_add_up_are_named_and_never_reported(solve, mistake):
    def check(best):
        assert best.cost == model.cost(best.state)

    model = mistake()
    with pytest.raises(tw.ModelError, match="apply_transition" if mistake is MovesACopy else "cost_difference"):
        solve(model, check)


@pytest.mark.parametrize("refilled", [False, True])
def test_one_shared_starting_array_does_no_harm(solve, refilled):
    class Shared(Spins):
        def random_state(self, rng):
            if refilled:
                array[:] = super().random_state(rng)
            return array

    array, model = np.ones(8), Shared(8)
    result = solve(model, runs=2)
    assert (result.state.tolist(), result.cost) == (ground_state(model).tolist(), model.cost(result.state))
    assert refilled or array.tolist() == [1] * 8


@pytest.mark.parametrize(
    ("method", "value"),
    [
        *(("cost", value) for value in (math.nan, math.inf, -math.inf, None)),
        *(("cost_difference", value) for value in (math.nan, -math.inf, None)),
        *(("log_proposal_ratio", value) for value in (math.nan, None)),
        ("random_state", None),
    ],
)
def test_a_method_that_returns_no_usable_value_is_named(solve, method, value):
    model = type("Faulty", (Spins,), {method: lambda self, *_: value})()
    with pytest.raises((tw.ModelError, TypeError), match=rf"\b{method}\b"):
        solve(model)


@pytest.mark.parametrize("bad", [math.nan, -math.inf])
def test_a_nonfinite_cost_met_on_the_way_is_named(solve, bad):
    class FromSiteZero(Ring):
        def random_state(self, rng):
            return np.array([0])

    with pytest.raises(tw.ModelError, match="cost_difference"):
        solve(FromSiteZero([3, 2, 1, bad, 1, 2]))


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="temperature"):
        tw.ParallelTempering(Ring(), temperature=[1, 2])
    with pytest.raises(TypeError, match="timelimit"):
        tw.ParallelTempering(Ring()).solve(timelimit=1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", Ring),
        ("engine", "numba"),
        ("seed", -1),
        ("seed", 1.5),
        ("runs", 0),
        ("workers", 0),
        ("walker", "metropolis"),
        ("walker", Ring),
        ("scheduler", tw.ExchangeScheduler),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        tw.ParallelTempering(**{"model": Ring(), "engine": "python", name: value}).solve(max_sweeps=1)


def test_a_callback_must_be_callable(solve):
    with pytest.raises(TypeError, match="callback"):
        solve(Ring(), callback=[])
