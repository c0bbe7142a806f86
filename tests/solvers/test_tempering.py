import json
import math

import numpy as np
import pytest

import temperwalk as tw
from tests.toys import Ring, Spins, ground_state, random_terms, subset_costs


def solver(model, **options):
    return tw.ParallelTempering(model, engine="python", **options)


def ladder(result):
    return np.array(result.diagnostics["temperatures"])


@pytest.mark.parametrize("given", [[0.7], [1e-9, 1e-8], [0.1, 0.11, 500.0]], ids=str)
def test_given_temperatures_are_never_changed(given):
    class Logging(tw.Metropolis):
        def accept(self, cost_diff):
            used.add(self.temperature)
            return super().accept(cost_diff)

    used, array = set(), np.array(given)
    tempering = solver(Spins(), temperatures=array, walker=Logging)
    result = tempering.solve(max_sweeps=100)
    assert sorted(used) == ladder(result).tolist() == array.tolist() == given
    assert [walker.temperature for walker in tempering.walkers] == given


@pytest.mark.parametrize(
    "temperatures", [[], [0, 1], [-1, 1], [2, 1], [1, 1], [1, math.inf], [math.nan], ["1"], [[1, 2]], 1.0], ids=str
)
def test_a_bad_ladder_is_named(temperatures):
    with pytest.raises(ValueError, match="temperatures"):
        solver(Ring(), temperatures=temperatures)


def test_the_result_is_the_best_state_visited_and_not_the_last():
    model = Spins(6)
    tempering = solver(model, temperatures=[100, 200])
    result = tempering.solve(max_sweeps=100)
    assert result.state.tolist() == ground_state(model).tolist()
    assert result.cost == model.cost(result.state) < min(walker.cost() for walker in tempering.walkers)


def test_the_callback_gets_its_own_copy_of_each_strict_improvement():
    def note(best):
        assert best.cost == model.cost(best.state)
        seen.append((best.cost, best.proposals))
        best.state[:] = 0

    model, seen = Spins(20), []
    result, unwatched = solver(model).solve(max_sweeps=20, callback=note), solver(model).solve(max_sweeps=20)
    costs, proposals = np.transpose(seen)
    assert len(seen) > 1
    assert (np.diff(costs) < 0).all()
    assert (np.diff(proposals) >= 0).all()
    assert costs[-1] == result.cost
    assert (result.state.tolist(), result.diagnostics) == (unwatched.state.tolist(), unwatched.diagnostics)


@pytest.mark.parametrize("seed", [7, 2**63, None, np.random.default_rng(1)], ids=["small", "large", "none", "rng"])
def test_the_recorded_seed_repeats_the_search(seed):
    first = solver(Spins(), seed=seed).solve(max_sweeps=10)
    again, other = (solver(Spins(), seed=first.seed + step).solve(max_sweeps=10) for step in (0, 1))
    assert json.loads(json.dumps(first.diagnostics)) == again.diagnostics != other.diagnostics


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1e-100, 0), (1e100, 0), (1, 1e6), (1, -1e6)])
def test_units_and_offsets_change_neither_the_optimum_nor_the_ladder(scale, shift):
    plain, result = (solver(model).solve(max_sweeps=40) for model in (Spins(), Spins(scale=scale, shift=shift)))
    assert result.state.tolist() == ground_state(Spins()).tolist()
    assert ladder(result)[[0, -1]] / scale == pytest.approx(ladder(plain)[[0, -1]], rel=0.5)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1e6)])
def test_an_exact_k_search_stops_by_itself_at_the_optimum_in_any_units(scale, shift):
    quadratic, linear = random_terms(10)
    costs = subset_costs(quadratic, linear, 4)
    result = solver(tw.ExactKQuadraticModel(scale * quadratic, scale * linear + shift, k=4)).solve()
    assert (result.stop_reason, tuple(np.flatnonzero(result.state.x))) == ("converged", min(costs, key=costs.get))


@pytest.mark.parametrize("tiny", [0, 1e-15, 1e-300])
def test_one_negligible_term_does_not_freeze_the_ladder(tiny):
    model = Spins()
    model.couplings[0] = model.couplings[:, 0] = 0
    model.fields[0] = tiny
    result = solver(model).solve(max_sweeps=100)
    assert result.cost == pytest.approx(model.cost(ground_state(model)))
    assert 1e-3 < ladder(result)[0] < ladder(result)[-1] < 100


@pytest.mark.parametrize(
    "model",
    [Ring([3, 3, 3]), Ring([3, math.inf]), tw.ExactKQuadraticModel(np.zeros((6, 6)), np.ones(6), k=3)],
    ids=["flat", "every move forbidden", "flat exact-K"],
)
@pytest.mark.filterwarnings("error")
def test_a_cost_with_no_scale_ends_soon_on_a_valid_ladder(model):
    result = solver(model).solve()
    assert (result.cost, result.stop_reason) == (3, "converged")
    assert result.proposals < 200_000
    assert (np.diff([0, *ladder(result), math.inf]) > 0).all()


@pytest.mark.parametrize("limits", [{}, {"time_limit": 1e9}, {"max_sweeps": 10**12}], ids=str)
@pytest.mark.parametrize("temperatures", [None, [1, 2]], ids=str)
@pytest.mark.parametrize("k", [0, 5])
def test_a_lone_state_is_returned_at_once(k, temperatures, limits):
    result = solver(tw.ExactKQuadraticModel(np.eye(5), np.ones(5), k=k), temperatures=temperatures).solve(**limits)
    assert (result.stop_reason, result.proposals, result.cost, result.state.x.sum()) == ("trivial", 0, 2 * k, k)
