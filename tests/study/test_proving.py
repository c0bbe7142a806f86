"""Branch and bound as a method, and as the oracle of a study."""

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.baselines import ClassicalResult
from temperwalk.study import compare, comparison_model, validate
from temperwalk.study.methods import Method, Request, get_method

EXACT, QUICK = get_method("branch-and-bound"), {"engine": "python", "max_sweeps": 1}


@pytest.mark.parametrize("indefinite", [False, True])
def test_it_proves_what_exhaustive_search_finds(indefinite):
    model = comparison_model(24, k=12)
    if indefinite:
        model = tw.ExactKQuadraticModel(model.quadratic - 0.2 * np.eye(24), model.linear, 12)
    found, best = EXACT.run(model, Request(**QUICK)), get_method("exhaustive").run(model)
    assert found.status == "optimal" and "nodes" in found.diagnostics
    assert found.objective == pytest.approx(best.objective, rel=1e-6)
    assert best.objective - 1e-5 * abs(best.objective) <= found.lower_bound <= best.objective + 1e-12


def test_a_subclass_never_gets_its_parents_bound():
    class Rebated(tw.ExactKQuadraticModel):
        def cost(self, state):
            return super().cost(state) - 100.0

    plain = comparison_model(30, k=12)
    study = compare(Rebated(plain.quadratic, plain.linear, 12), [EXACT], seeds=[0], **QUICK)
    (trial,) = study.trials
    assert trial["feasible"] and trial["lower_bound"] is None and trial["reference_kind"] == "best found"


def test_only_our_own_proof_makes_an_optimum():
    boaster = Method("boaster", "Boaster", lambda model, _: ClassicalResult(np.arange(30) < 12, 0.0, "optimal"))
    for methods, kind in ([boaster], "best found"), ([boaster, EXACT], "optimum"):
        trial = compare(comparison_model(30, k=12), methods, seeds=[0], **QUICK).trials[0]
        assert trial["reference_kind"] == kind and trial["target_hit"] == (kind == "best found")


def test_validate_goes_beyond_enumeration_with_it():
    study = validate(["descent", EXACT.id], asset_counts=[30], instance_seeds=[1], seeds=[0], **QUICK)
    assert [trial["reference_kind"] for trial in study.trials] == ["optimum"] * 2
