"""Every solver keeps out of the states that cost +inf, whatever `random_state` draws."""

import functools
import json
import math

import numpy as np
import pytest

import temperwalk as tw
from examples.basin_hopping import BasinHopping
from temperwalk.baselines.annealing import anneal
from temperwalk.baselines.tempering import temper
from tests.toys import Ring, Spins, boltzmann, random_terms, subset_costs, total_variation

pytestmark = pytest.mark.filterwarnings("error")

SOLVERS = {
    "tempering": tw.ParallelTempering,
    "given ladder": functools.partial(tw.ParallelTempering, temperatures=[0.5, 2, 8]),
    "annealing": tw.SimulatedAnnealing,
    "population": functools.partial(tw.PopulationAnnealing, population=20),
    "given steps": functools.partial(tw.PopulationAnnealing, population=20, temperatures=[8, 2, 0.5]),
    "tabu": tw.TabuSearch,
    "hopping": BasinHopping,
}


@pytest.fixture(params=SOLVERS)
def solver(request):
    return functools.partial(SOLVERS[request.param], engine="python")


class FewUp(Spins):
    """At most two spins may be up, which rules out the cheapest states and most random ones."""

    def __init__(self, n=7):
        super().__init__(n)
        self.fields -= 2

    def cost(self, state):
        return math.inf if (state > 0).sum() > 2 else super().cost(state)

    def cost_difference(self, state, transition):
        assert (state > 0).sum() <= 2
        return math.inf if (state > 0).sum() - state[transition] > 2 else super().cost_difference(state, transition)

    def feasible(self):
        return [state for state in self.all_states() if self.cost(state) < math.inf]


class FewOnes(tw.QuboModel):
    def cost(self, state):
        return math.inf if state.x.sum() > 2 else super().cost(state)

    def cost_difference(self, state, transition):
        return (
            math.inf if state.x.sum() == 2 and not state.x[transition] else super().cost_difference(state, transition)
        )


class Without(tw.ExactKQuadraticModel):
    """Forbids the first three items."""

    def cost(self, state):
        return math.inf if state.x[:3].any() else super().cost(state)

    def cost_difference(self, state, transition):
        return math.inf if state.unselected[transition[1]] < 3 else super().cost_difference(state, transition)


def without(n, k):
    quadratic, linear = random_terms(n)
    linear[:3] -= 20
    least = min(cost for held, cost in subset_costs(quadratic, linear, k).items() if held[0] >= 3)
    return Without(quadratic, linear, k), least


def test_the_best_feasible_states_are_found(solver, tmp_path):
    model = FewUp()
    costs = sorted(map(model.cost, model.feasible()))
    assert min(Spins.cost(model, state) for state in model.all_states()) < costs[0]
    result = solver(model, runs=2).solve(max_sweeps=150, top=2, checkpoint=tmp_path / "search")
    assert [each.cost for each in result.top] == pytest.approx(costs[:2])
    assert np.isfinite(result.trace.costs).all()
    json.dumps(result.diagnostics, allow_nan=False)


def test_scans_and_listings_keep_to_feasible_states(solver):
    q = random_terms(8)[0] - 2 * np.eye(8)
    least = min(cost for k in (1, 2) for cost in subset_costs(q, np.zeros(8), k).values())
    assert solver(FewOnes(q)).solve(target_cost=least + 1e-9).cost == pytest.approx(least)
    model, least = without(9, 3)
    assert solver(model).solve(target_cost=least + 1e-9).cost == pytest.approx(least)


def test_an_infeasible_start_is_drawn_again(solver):
    model = FewUp()
    best = min(model.feasible(), key=model.cost)
    with pytest.warns(UserWarning, match=r"starts\[0\] has no effect.* infeasible"):
        assert solver(model).solve(max_sweeps=1, starts=[np.ones(7)]).cost < math.inf
    with pytest.warns(UserWarning, match=r"starts\[0\], like 3 more, has"):
        result = solver(model).solve(max_sweeps=1, starts=[np.ones(7), best, *np.ones((3, 7))])
    assert result.cost == model.cost(best)


def test_no_feasible_state_is_an_error(solver):
    class Nowhere(Spins):
        def cost(self, state):
            return math.inf

    with pytest.raises(tw.ModelError, match="no feasible start"):
        solver(Nowhere(2)).solve()


def test_a_state_with_no_allowed_move_does_no_harm(solver):
    result = solver(Ring([math.inf, 1.0, math.inf])).solve(max_sweeps=100)
    assert result.cost == 1
    json.dumps(result.diagnostics, allow_nan=False)


def test_heating_in_vain_does_not_overflow():
    solver = tw.SimulatedAnnealing(Ring([math.inf, 1.0, math.inf]), sweeps=2, restarts=2000, engine="python")
    assert np.isfinite(solver.solve().diagnostics["temperatures"]).all()


def visits(model, states):
    index = {state.tobytes(): place for place, state in enumerate(model.feasible())}
    return [index[state.tobytes()] for state in states]


def test_tempering_samples_the_feasible_states():
    model = FewUp(4)
    costs = [model.cost(state) for state in model.feasible()]
    samples = tw.ParallelTempering(model, engine="python").sample(2500)
    for slot, temperature in enumerate(samples.temperatures):
        seen = visits(model, np.asarray(samples.states)[:, slot])
        assert total_variation(seen, boltzmann(costs, temperature)) < 0.08
    assert total_variation(seen, boltzmann(costs, samples.temperatures[0])) > 0.08


def test_a_population_estimates_log_z_over_the_feasible_states():
    model = FewUp(5)
    costs = np.array([model.cost(state) for state in model.feasible()])
    samples = tw.PopulationAnnealing(model, 1500, sweeps=1, engine="python").sample(3.0)
    assert total_variation(visits(model, np.asarray(samples.states)), boltzmann(costs, 3.0)) < 0.08
    assert samples.log_z_ratio == pytest.approx(np.log(np.exp(-costs / 3).mean()), abs=0.1)  # over all: 0.69 less


def test_the_baselines_draw_again_too():
    model, least = without(9, 3)
    counts = {"restarts": 4, "max_iterations": 100, "exchange_interval": 5, "n_replicas": 3}
    assert temper(model, 0, [0.5, 2, 8], None, "python", **counts).objective == pytest.approx(least)
    assert anneal(model, 0, 6, 200, None, 0.98, None, "python").objective == pytest.approx(least)


def test_constraints_hold_under_a_cost_that_knows_nothing_of_them(solver):
    class Linear(tw.ExactKQuadraticModel):
        def cost(self, state):
            return self.linear[state.members].sum()

        def cost_difference(self, state, transition):
            return self.linear[state.unselected[transition[1]]] - self.linear[state.selected[transition[0]]]

    class NotBothOfTheBest(tw.Constraint):
        def violation(self, members):
            return 1.0 if members[0] == 0 and members[1] == 1 else 0.0

    model = Linear(np.zeros((6, 6)), np.arange(6.0), 2, constraints=[NotBothOfTheBest()])
    assert solver(model).solve(max_sweeps=100).state.members.tolist() == [0, 2]
