import itertools

import numpy as np
import pytest

import temperwalk as tw
from tests.solvers.checkpoints.support import outcome
from tests.toys import random_terms


def swaps(cls=tw.ExactKQuadraticModel):
    return cls(*random_terms(70), 4)


def flips():
    return tw.QuboModel(random_terms(70)[0])


def polish_moves(model, **options):
    return tw.ParallelTempering(model, engine="python", **options).solve(max_sweeps=1).diagnostics["polish_moves"]


def test_a_polished_search_finds_the_enumerated_optimum():
    model = swaps()
    subsets = np.array(list(itertools.combinations(range(70), 4)))
    costs = sum(model.quadratic[subsets[:, a], subsets[:, b]] for a in range(4) for b in range(4))
    result = tw.ParallelTempering(model, engine="python").solve(max_sweeps=20)
    assert result.diagnostics["polish_moves"] > 0
    assert result.cost == pytest.approx((costs + model.linear[subsets].sum(1)).min())


def test_nothing_polishes_beside_the_callers_own_code_or_ladder():
    class OwnMoves(tw.ExactKQuadraticModel):
        def random_transition(self, state, rng):
            return 0, rng.integers(self.n - self.k)

    class OwnWalker(tw.Metropolis):
        pass

    assert polish_moves(swaps()) > 0
    assert polish_moves(swaps(OwnMoves)) == 0
    for options in {"polish": False}, {"temperatures": [1, 2]}, {"walker": OwnWalker}:
        assert polish_moves(swaps(), **options) == 0


def test_a_walker_with_a_method_set_on_it_is_not_bypassed():
    walker = tw.Metropolis()
    walker.next_cost = lambda cost_diff: 0.0
    with pytest.warns(UserWarning, match="bypass the walker"):
        tw.ParallelTempering(swaps(), walker=walker, polish=True)


@pytest.mark.parametrize("walker", [tw.Metropolis(), lambda: tw.Metropolis()], ids=["instance", "factory"])
def test_the_default_walker_is_the_same_however_it_is_given(walker):
    solvers = (tw.ParallelTempering(flips(), walker=each, engine="python") for each in (walker, tw.Metropolis))
    given, default = (solver.solve(max_sweeps=2) for solver in solvers)
    assert outcome(given) == outcome(default)
    assert given.diagnostics["shortcuts"] == ["listing", "scan", "tabu polishing", "vectorised rows"]


def test_a_subclass_with_a_cost_of_its_own_is_polished_through_that_cost():
    quadratic, fees = random_terms(64)

    class WithFees(tw.QuboModel):
        def cost(self, state):
            return super().cost(state) + 5 * fees @ state.x

        def cost_difference(self, state, transition):
            return super().cost_difference(state, transition) + 5 * fees[transition] * (
                -1 if state.x[transition] else 1
            )

    own, folded = WithFees(quadratic), tw.QuboModel(quadratic + 5 * np.diag(fees))
    own, folded = (tw.ParallelTempering(model, engine="python").solve(max_sweeps=1) for model in (own, folded))
    assert own.diagnostics["shortcuts"] == ["listing", "scan", "tabu polishing"]
    assert own.cost == pytest.approx(folded.cost)


def test_a_subset_model_with_a_cost_of_its_own_is_polished_too():
    class Doubled(tw.ExactKQuadraticModel):
        def cost(self, state):
            return 2 * super().cost(state)

        def cost_difference(self, state, transition):
            return 2 * super().cost_difference(state, transition)

    own, plain = (tw.ParallelTempering(m, engine="python").solve(max_sweeps=1) for m in (swaps(Doubled), swaps()))
    assert own.diagnostics["shortcuts"] == ["listing", "scan", "tabu polishing"]
    assert own.cost == pytest.approx(2 * plain.cost)


@pytest.mark.parametrize("model", [swaps, flips])
def test_both_engines_polish_alike(model):
    solvers = (tw.ParallelTempering(model(), engine=engine) for engine in ("python", "compiled"))
    python, compiled = (outcome(solver.solve(max_sweeps=16, top=3)) for solver in solvers)
    assert python == compiled


def test_a_checkpoint_carries_on_through_a_burst(tmp_path):
    solver = tw.ParallelTempering(flips(), engine="python")
    for sweeps in 3, 14, 16:  # The first round ends after 14.
        resumed = solver.solve(max_sweeps=sweeps, checkpoint=tmp_path / "search")
    assert outcome(resumed) == outcome(solver.solve(max_sweeps=16))
