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
