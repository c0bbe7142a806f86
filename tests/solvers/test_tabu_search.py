import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from tests.solvers.checkpoints.support import outcome
from tests.toys import Ring, Spins, ground_state, random_terms, subset_costs


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 9), st.data())
def test_it_finds_the_enumerated_optimum_of_listed_moves(n, data):
    k, terms = data.draw(st.integers(0, n)), random_terms(n, data.draw(st.integers(0, 1000)))
    result = tw.TabuSearch(tw.ExactKQuadraticModel(*terms, k), engine="python").solve(max_sweeps=15)
    assert result.cost == pytest.approx(min(subset_costs(*terms, k).values()))
    assert ("listing" in result.diagnostics["shortcuts"]) == (0 < k < n)


def test_it_samples_the_moves_of_any_other_model_and_stops_by_itself():
    result = tw.TabuSearch(Spins(6), engine="python").solve()
    assert (result.state.tolist(), result.stop_reason) == (ground_state(Spins(6)).tolist(), "converged")
    assert result.diagnostics["shortcuts"] == []


def test_restarts_reach_states_that_no_move_leads_to():
    model = Ring([3.0, 2.0, math.inf, 0.0, 1.0, math.inf])
    starts = model.all_states()[:1]
    assert tw.TabuSearch(model, engine="python").solve(max_sweeps=30, starts=starts).cost == 2
    assert tw.TabuSearch(model, engine="python").solve(target_cost=0, starts=starts).cost == 0


def test_options_reach_the_walker_either_way():
    def course(**options):
        solver = tw.TabuSearch(tw.QuboModel(random_terms(20)[0]), engine="python", **options)
        return outcome(solver.solve(max_sweeps=3, top=40))

    assert course(tenure=7, patience=9) == course(walker=tw.Tabu(tenure=7, patience=9)) != course()


def test_a_checkpoint_carries_on_through_restarts(tmp_path):
    solver = tw.TabuSearch(Ring(), engine="python")
    for sweeps in 3, 32, 256, 270:
        resumed = solver.solve(max_sweeps=sweeps, top=3, checkpoint=tmp_path / "search")
    whole = solver.solve(max_sweeps=270, top=3)
    assert outcome(resumed) == outcome(whole)
    assert solver._runs[0].stage.walker.acceptance.proposals == 32 * (270 - 256)
