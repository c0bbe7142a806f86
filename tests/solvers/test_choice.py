"""A search with no solver named."""

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.solvers.choice import solver_for
from tests.solvers.forms.support import couplings, diversity, spin_glass


class Tilted(tw.IsingModel):
    def cost(self, state):
        return super().cost(state) + state.s[0]


@pytest.mark.parametrize(
    ("make", "solver"),
    [
        (lambda: diversity(1200, 600), tw.ParallelTempering),
        (lambda: spin_glass(2000, 4000), tw.ParallelTempering),
        (lambda: spin_glass(200_000, 400_000), tw.SimulatedAnnealing),
        (lambda: spin_glass(2000, 4000, kind=Tilted), tw.SimulatedAnnealing),
        (lambda: spin_glass(100, 200, kind=Tilted), tw.ParallelTempering),
        (lambda: tw.PottsModel(couplings(2000, 4000, np.random.default_rng(0)), 3), tw.SimulatedAnnealing),
        (
            lambda: tw.FundModel(tw.fund_problem(np.arange(6.0), np.eye(6), (2, 3), min_weight=0.1)),
            tw.StrategicOscillation,
        ),
    ],
)
def test_large_models_are_annealed_unless_tempering_has_help(make, solver):
    assert solver_for(make()) is solver


def test_options_reach_the_solver_and_its_search():
    model, options = spin_glass(20, 60), {"seed": 3, "runs": 1, "engine": "python"}
    found, named = (
        tw.search(model, None, None, 9, top=2, **options),
        tw.ParallelTempering(model, **options).solve(max_sweeps=9, top=2),
    )
    assert (found.proposals, [each.cost for each in found.top]) == (named.proposals, [each.cost for each in named.top])
    assert found.diagnostics["solver"] == "ParallelTempering"
    with pytest.raises(TypeError, match="time_limt"):
        tw.search(model, time_limt=1)
    with pytest.raises(TypeError, match=r"instance of a temperwalk\.Model"):
        tw.search(np.eye(3))


@pytest.mark.parametrize(("last", "solver"), [(1.0, tw.SimulatedAnnealing), (np.inf, tw.ParallelTempering)])
def test_large_maxsat_is_annealed_unless_it_has_hard_clauses(last, solver):
    assert solver_for(tw.MaxSatModel([[v, -v - 1] for v in range(1, 3001)], [1.0] * 2999 + [last])) is solver


def test_runs_on_maxsat_have_to_agree_for_longer():
    result = tw.ParallelTempering(tw.MaxSatModel([[1, 2], [-1], [-2], [3, 4]]), engine="python", runs=2).solve()
    assert (result.cost, result.stop_reason) == (1, "converged")
    assert result.diagnostics["sweeps"] >= 512
