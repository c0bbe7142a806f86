import json
import pickle
import signal

import attrs
import numpy as np
import pytest

import temperwalk as tw
from examples.basin_hopping import BasinHopping
from examples.nurse_roster import roster_model
from temperwalk.markov import penalties
from temperwalk.markov.sweep_size import sweep_size_of
from temperwalk.solvers.annealing import TimedSchedule
from temperwalk.solvers.choice import solver_for
from tests.constrained import Bins, Knapsack, QuickKnapsack, feasible_costs

pytestmark = pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")

SOLVERS = {
    "annealing": lambda model, **options: tw.SimulatedAnnealing(model, engine="python", **options),
    "tempering": lambda model, **options: tw.ParallelTempering(model, engine="python", **options),
    "population": lambda model, **options: tw.PopulationAnnealing(model, 12, engine="python", **options),
    "tabu": lambda model, **options: tw.TabuSearch(model, engine="python", **options),
}


class Barker(tw.Walker):
    def accept(self, cost_diff):
        return cost_diff < self.temperature * self.rng.logistic()


class OwnSteps(tw.Metropolis):
    def make_step(self):
        transition = self.model.random_transition(self.state(), self.rng)
        cost_diff = self.evaluate_transition(transition)
        if self.accept(cost_diff):
            self.move(transition, cost_diff)


class Budget(tw.Constraint):
    def violation(self, members):
        return members.sum() - 3


def assert_finds_the_optimum(solver):
    model = solver.model
    best = feasible_costs(model).min()
    result = solver.solve(target_cost=best, max_sweeps=2000, top=3)
    assert result.cost == pytest.approx(best)
    assert all(model.violation(each.state) <= 0 and each.cost == model.cost(each.state) for each in result.top)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("model", [Knapsack(), QuickKnapsack(), Bins()], ids=["plain", "quick", "parts"])
def test_every_solver_returns_the_best_feasible_state(name, model):
    assert_finds_the_optimum(SOLVERS[name](model))


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_units_of_a_violation_do_not_matter(unit):
    assert_finds_the_optimum(SOLVERS["annealing"](QuickKnapsack(unit=unit)))


@pytest.mark.parametrize("walker", [Barker, OwnSteps, tw.RescoringMetropolis])
def test_other_walkers_see_the_penalty(walker):
    assert_finds_the_optimum(SOLVERS["annealing"](Bins(), walker=walker))


def test_a_subclass_may_change_the_whole_cost():
    class Reversed(Bins):
        def cost(self, state):
            return super().cost(state) + 5.0 * (state.bins[0] != 2)

    assert_finds_the_optimum(SOLVERS["annealing"](Reversed()))


def test_a_built_in_model_may_state_a_violation():
    class Few(tw.QuboModel, tw.ConstrainedModel):
        def violation(self, state):
            return state.x.sum() - 3.0

    result = tw.search(Few(-np.diag(np.arange(8.0))), max_sweeps=100, engine="python")
    assert result.cost == -(5 + 6 + 7)


def test_an_infeasible_start_is_not_a_result():
    model = Knapsack()
    result = SOLVERS["annealing"](model).solve(max_sweeps=20, starts=[np.ones(10, int)])
    assert model.violation(result.state) <= 0


@pytest.mark.parametrize("name", SOLVERS)
def test_with_no_feasible_state_the_error_has_the_least_violating(name):
    model = QuickKnapsack(6, share=-0.1)
    with pytest.raises(tw.NoFeasibleStateError, match="least violation") as caught:
        SOLVERS[name](model).solve(max_sweeps=30)
    error = pickle.loads(pickle.dumps(caught.value))
    assert not error.state.any()
    assert error.violation == -model.capacity


def test_a_state_on_the_boundary_is_judged_from_scratch():
    model = QuickKnapsack(6)
    model.sizes = np.array([0.1, 0.2, 0.3, 0.7, 0.6, 0.4])
    model.capacity = 0.6
    walker = tw.Metropolis(model, np.random.default_rng(0), 100.0)
    walker.init()
    seen = set()
    for _ in range(4000):
        walker.make_step()
        seen.add(tuple(walker.state()))
    assert seen == {tuple(state) for state in model.all_states() if model.violation(state) <= 0}


@pytest.mark.parametrize("model", [QuickKnapsack(5, 0.5), Bins(3, (1, 2, 9))], ids=["plain", "parts"])
def test_sampling_is_exact(model, monkeypatch):
    tw.testing.check_invariance(model, draws=300)
    monkeypatch.setattr(penalties, "_PROHIBITIVE_WEIGHT", 0.1)
    with pytest.raises(AssertionError):
        tw.testing.check_invariance(model, draws=300, states=model.all_states())


def test_a_sampler_searches_for_a_start_where_no_draw_is_feasible():
    class Full(QuickKnapsack):
        def random_state(self, rng):
            return np.ones(len(self.values), int)

    model = Full(6, 0.4)
    samples = SOLVERS["tempering"](model).sample(1500, temperature=4.0, burn_in=50)
    costs = feasible_costs(model)
    assert np.isin(samples.costs.round(6), costs.round(6)).all()
    assert samples.costs[..., 0].mean() == pytest.approx(np.average(costs, weights=np.exp(-costs / 4)), abs=0.6)
    with pytest.raises(ValueError, match="uniformly"):
        SOLVERS["population"](model).sample(4.0)


def test_the_diagnostics_name_the_useful_moves_and_the_hard_constraints():
    class More(Bins):
        extra_moves = ("<first item>",)

        def extra_transition(self, state, rng, kind):
            return 0, rng.integers(3)

    result = tw.SimulatedAnnealing(More(), temperatures=[0.5], sweeps=1500, restarts=1, engine="python").solve()
    moves = json.loads(json.dumps(result.diagnostics))["moves"]
    assert sum(each["share"] for each in moves.values()) == pytest.approx(1)
    assert moves["same bin"]["share"] < 0.75 * moves["any bin"]["share"]
    assert moves["same bin"]["acceptance"] == moves["same bin"]["gain"] == 0 < moves["<first item>"]["gain"]
    names = [each["name"] for each in result.diagnostics["hardest_constraints"]]
    assert names[0] == "constraint 0"
    assert "constraint 2" not in names
    assert all(text in str(result) for text in ("<first item>", "constraint 0", f"{result.cost:.10g}"))
    assert "&lt;first item&gt;" in result._repr_html_()


def test_the_diagnostics_cover_the_anneals_before_the_last():
    result = SOLVERS["annealing"](Bins(), temperatures=[0.5], sweeps=100).solve(max_sweeps=100)
    assert sum(each["share"] for each in result.diagnostics["moves"].values()) == pytest.approx(1)
    assert result.diagnostics["hardest_constraints"]


@pytest.mark.parametrize("name", SOLVERS)
def test_a_resumed_search_takes_the_same_course(name, tmp_path):
    whole = SOLVERS[name](Bins()).solve(max_sweeps=8)
    SOLVERS[name](Bins()).solve(max_sweeps=3, checkpoint=tmp_path / "saved")
    resumed = SOLVERS[name](Bins()).solve(max_sweeps=8, checkpoint=tmp_path / "saved")
    assert resumed.diagnostics == whole.diagnostics


def test_threads_and_engines_take_the_same_course():
    model = QuickKnapsack(12)
    options = {"temperatures": [2.0, 0.5], "runs": 2}
    python = tw.SimulatedAnnealing(model, engine="python", **options).solve(max_sweeps=100)
    compiled = tw.SimulatedAnnealing(model, engine="compiled", **options).solve(max_sweeps=100)
    assert compiled.diagnostics["feasible_share"] == python.diagnostics["feasible_share"]
    one, two = (
        tw.SimulatedAnnealing(model, engine="compiled", workers=workers, sweeps=10_000, **options).solve(
            max_sweeps=50_000
        )
        for workers in (1, 2)
    )
    assert one.diagnostics == two.diagnostics


def test_a_time_limit_gives_one_anneal_that_ends_cold(tmp_path):
    solver = SOLVERS["annealing"](Bins(30, (5, 10, 99)))
    figures = solver.solve(time_limit=1.0, checkpoint=tmp_path / "saved").diagnostics
    assert figures["anneals"] == 1
    assert figures["temperatures"][-1] < max(figures["temperatures"]) / 2
    later = solver.solve(max_sweeps=figures["sweeps"] + 5, checkpoint=tmp_path / "saved").diagnostics
    assert later["sweeps"] == figures["sweeps"] + 5


def test_an_interrupted_anneal_is_carried_on(tmp_path, monkeypatch):
    next_slice = TimedSchedule.next_slice

    def interrupt(schedule, stage, seconds_left):
        next_slice(schedule, stage, seconds_left)
        if len(schedule.temperatures) == 4:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(TimedSchedule, "next_slice", interrupt)
    solver = SOLVERS["annealing"](Bins())
    first = solver.solve(time_limit=20, checkpoint=tmp_path / "saved")
    later = solver.solve(time_limit=0.2, checkpoint=tmp_path / "saved").diagnostics
    assert first.stop_reason == "interrupted"
    assert later["anneals"] == 1
    assert later["temperatures"][:4] == first.diagnostics["temperatures"]


class WrongDifference(QuickKnapsack):
    def violation_difference(self, x, item):
        return -self.sizes[item]


class NoViolation(Knapsack):
    def violation(self, x):
        pass


def test_mistakes_in_violations_are_named():
    for model in Knapsack(), QuickKnapsack(), Bins():
        tw.testing.check_model(model, steps=30)
    for model, method in (WrongDifference(), "violation_difference"), (NoViolation(), "violation returned None"):
        with pytest.raises(AssertionError, match=method):
            tw.testing.check_model(model, steps=30)
        with pytest.raises(tw.ModelError, match=method):
            tw.search(model, max_sweeps=20, engine="python")


def test_a_constraint_that_the_model_would_ignore_is_an_error():
    class Reading(Knapsack):
        def violation(self, x):
            return sum(each.violation(x) for each in self.constraints)

    class Shadowed(tw.ExactKQuadraticModel):
        constraints = (Budget(),)

    reading = Reading()
    ignoring = [Knapsack(), tw.QuboModel(np.eye(3))]
    for model in reading, *ignoring:
        model.constraints = [Budget()]
    assert tw.search(reading, max_sweeps=20, engine="python").state.sum() <= 3
    for model in *ignoring, Shadowed(np.eye(4), np.ones(4), 2):
        with pytest.raises(TypeError, match="holds a Budget"):
            tw.search(model, max_sweeps=1)


@pytest.mark.parametrize("cache_is_first", [False, True])
@pytest.mark.parametrize("bins", [3, 30])
@pytest.mark.parametrize("width", [1, 40])
def test_a_cache_that_the_cost_reads_changes_neither_the_sweep_nor_the_solver(cache_is_first, bins, width):
    step = -1 if cache_is_first else 1

    class Loads(tw.Model):
        def random_state(self, rng):
            x = rng.integers(bins, size=40)
            return (x, np.bincount(x, minlength=bins).repeat(width).reshape(bins, width))[::step]

        def cost(self, state):
            return (state[::step][1] ** 2).sum()

        def random_transition(self, state, rng):
            return rng.integers(40), rng.integers(bins)

        def apply_transition(self, state, transition):
            x, loads = state[::step]
            item, new = transition
            loads[x[item]] -= 1
            loads[new] += 1
            x[item] = new

    model = Loads()
    assert sweep_size_of(model, model.random_state(np.random.default_rng(1))) == 40
    assert solver_for(model) is tw.ParallelTempering


def test_the_essence_sets_the_sweep():
    class Made(Knapsack):
        def essence(self, state):
            return state[1]

    assert sweep_size_of(Made(), (np.zeros(900), np.zeros(40))) == 40


@pytest.mark.parametrize("read", [lambda x: x.sum(), np.sum, lambda x: np.count_nonzero(x == 1), lambda x: 2 * x[0]])
@pytest.mark.parametrize("cache", [np.zeros(3), np.zeros((40, 40))])
def test_a_cache_may_come_first(read, cache):
    @attrs.define
    class Cached:
        cache: np.ndarray
        x: np.ndarray

    class Made(Knapsack):
        def cost(self, state):
            return 0.0

        def violation(self, state):
            return read(state[1] if isinstance(state, tuple) else state.x)

    x = np.zeros(40, int)
    assert sweep_size_of(Made(), Cached(cache, x)) == sweep_size_of(Made(), (cache, x)) == 40


@pytest.mark.parametrize("solver", SOLVERS)
def test_rounding_in_a_violation_difference_lets_no_infeasible_state_through(solver):
    class Tenths(Knapsack):
        def violation(self, x):
            return max(super().violation(x), 0.0)

        def violation_difference(self, x, item):
            excess = super().violation(x)
            return round(max(excess + self.sizes[item] * (1 - 2 * x[item]), 0) - max(excess, 0), 12)

    model = Tenths(3)
    model.values = model.sizes = np.array([0.1, 0.2, 0.25])
    model.capacity = 0.3  # 0.1 + 0.2 is a little more.
    assert SOLVERS[solver](model, seed=0).solve(max_sweeps=100).cost == -0.25


@pytest.mark.parametrize("seed", range(3))
def test_a_solver_that_only_descends_finds_feasible_states(seed):
    roster = roster_model(np.random.default_rng(seed).random((4, 5)) < 0.5, [1, 1, 1], 4)
    for model in roster, Knapsack(share=0.15):
        result = BasinHopping(model, seed=seed, runs=1, engine="python").solve(max_sweeps=300)
        assert model.violation(result.state) <= 0


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("cost_unit", "violation_unit"), [(1, 1e-12), (1e12, 1)])
def test_costs_may_be_far_larger_than_violations(solver, cost_unit, violation_unit):
    model = Knapsack(share=0.1, unit=violation_unit)
    model.values *= cost_unit
    result = SOLVERS[solver](model, seed=0, runs=1).solve(max_sweeps=300, starts=[np.ones(10, int)])
    assert result.cost == pytest.approx(feasible_costs(model).min())


def test_a_wrong_violation_difference_in_small_units_is_not_reported_as_infeasibility():
    class Halved(QuickKnapsack):
        def violation_difference(self, x, item):
            return super().violation_difference(x, item) / 2

    with pytest.raises(tw.ModelError, match="violation_difference"):
        SOLVERS["tabu"](Halved(unit=1e-10), seed=0, runs=1).solve(max_sweeps=100, starts=[np.ones(10, int)])


def test_short_anneals_that_find_nothing_feasible_are_followed_by_a_long_one(monkeypatch):
    monkeypatch.setattr("temperwalk.solvers.annealing._RESTARTING_EFFORT", 1)
    monkeypatch.setattr("temperwalk.solvers.annealing._LONG_ANNEAL_EFFORT", 2e4)

    def diagnostics():
        with pytest.raises(tw.NoFeasibleStateError) as caught:
            tw.search(Bins(capacities=(1, 1, 1)), runs=1, engine="python", max_sweeps=150)
        return caught.value.diagnostics

    first = diagnostics()
    assert len(first["temperatures"]) > 32  # A short anneal has no more.
    assert first == diagnostics()
