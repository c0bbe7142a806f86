"""Why and when a search stops. Time comes from a clock that only the model moves."""

import math
import time

import numpy as np
import pytest

import temperwalk as tw
from tests.toys import Ring, Spins, ground_state

LADDERS = pytest.mark.parametrize("temperatures", [None, [0.5, 1.0, 3.0]], ids=["tuned", "given"])


class Slow(Spins):
    """Takes a set time for each full cost and each difference."""

    def __init__(self, n, cost_seconds, step_seconds):
        super().__init__(n)
        self.cost_seconds, self.step_seconds, self.now = cost_seconds, step_seconds, 0.0

    def cost(self, state):
        self.now += self.cost_seconds
        return super().cost(state)

    def cost_difference(self, state, transition):
        self.now += self.step_seconds
        assert self.now < 100, "the time limit was ignored"
        return super().cost_difference(state, transition)


@pytest.fixture
def slow(monkeypatch):
    def make(*arguments):
        model = Slow(*arguments)
        monkeypatch.setattr(time, "perf_counter", lambda: model.now)
        return model

    return make


def solve(model, temperatures=None, runs=None, **limits):
    return tw.ParallelTempering(model, temperatures=temperatures, runs=runs, engine="python").solve(**limits)


@LADDERS
@pytest.mark.parametrize("others", [{}, {"max_sweeps": 10**30}, {"target_cost": -1e9}], ids=str)
@pytest.mark.parametrize(
    "speed", [(8, 0, 1e-4), (8, 0.01, 0.01), (300, 0, 0.01)], ids=["quick", "slow cost", "long sweep"]
)
def test_the_time_limit_holds_with_tuning_included(slow, speed, temperatures, others):
    model = slow(*speed)
    result = solve(model, temperatures, time_limit=0.2, **others)
    assert result.stop_reason == "time_limit"
    assert 0.2 <= result.seconds <= model.now < 0.28
    assert result.proposals > 0
    assert result.cost == model.cost(result.state)


@pytest.mark.parametrize("options", [{"runs": 16}, {"temperatures": np.geomspace(0.1, 10, 64)}], ids=["runs", "slots"])
def test_the_time_limit_holds_while_many_walkers_are_set_up(slow, options):
    model = slow(8, 0.01, 0.01)
    assert solve(model, time_limit=0.2, **options).stop_reason == "time_limit"
    assert model.now < 0.4


def test_a_limit_shorter_than_one_cost_still_gives_a_state(slow):
    model = slow(8, 0.01, 0.01)
    result = solve(model, time_limit=1e-6)
    assert (result.stop_reason, result.cost) == ("time_limit", model.cost(result.state))


@LADDERS
def test_the_search_stops_at_the_very_move_that_meets_the_target(temperatures):
    class Logged(Spins):
        def apply_transition(self, state, transition):
            super().apply_transition(state, transition)
            visited.append(self.cost(state))

    visited, model = [], Logged(10)
    target = model.cost(ground_state(model))
    result = solve(model, temperatures, target_cost=target, max_sweeps=10_000)
    assert (result.stop_reason, result.cost) == ("target_cost", target)
    assert visited.index(target) == len(visited) - 1


@LADDERS
@pytest.mark.parametrize("target", [0, 0.0, 1e9])
def test_a_target_met_by_the_start_takes_no_steps(temperatures, target):
    result = solve(Ring([0, 0, 0]), temperatures, target_cost=target)
    assert (result.stop_reason, result.proposals) == ("target_cost", 0)


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("sweeps", [1, 8, 21])
def test_the_work_limit_is_exact(sweeps, runs):
    result = solve(Spins(8), [0.5, 1.0, 3.0], runs, max_sweeps=sweeps, target_cost=-1e9, time_limit=1e9)
    assert (result.stop_reason, result.proposals) == ("max_sweeps", runs * sweeps * 3 * 8)


def test_proposals_count_every_step_including_tuning(slow):
    model = slow(8, 0, 2**-20)
    result = solve(model, max_sweeps=30)
    assert (result.stop_reason, result.diagnostics["sweeps"]) == ("max_sweeps", 30)
    assert result.proposals == model.now * 2**20


@pytest.mark.parametrize("limits", [{}, {"max_sweeps": 30}], ids=str)
def test_without_a_time_limit_the_clock_has_no_say(slow, limits):
    quick, slower = (solve(slow(8, 0, seconds), **limits) for seconds in (1e-7, 2e-4))
    assert (quick.cost, quick.proposals, quick.diagnostics) == (slower.cost, slower.proposals, slower.diagnostics)


@LADDERS
def test_with_no_limit_runs_that_agree_have_converged(temperatures):
    model = Spins()
    result = solve(model, temperatures)
    assert (result.stop_reason, result.state.tolist()) == ("converged", ground_state(model).tolist())
    assert result.diagnostics["run_costs"] == pytest.approx([result.cost] * result.diagnostics["runs"])


def test_a_lone_run_has_none_to_agree_with_and_stalls():
    model = Ring()
    model.sweep_size = 100
    result = solve(model, [1.0], runs=1)
    assert (result.stop_reason, result.cost) == ("stalled", 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("time_limit", value) for value in (0, -1, math.nan, "1", True)),
        *(("target_cost", value) for value in (math.nan, "1")),
        *(("max_sweeps", value) for value in (0, -1, 1.5, True)),
    ],
)
def test_a_bad_limit_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        solve(Ring(), **{name: value})
