"""Annealers beside the ladder: what they may change, and when they stay out."""

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.engine.building import find_compiled
from temperwalk.heuristics.annealers.choice import compile_annealers
from temperwalk.runtime.limits import StoppingRule
from tests.solvers.forms.support import annealer_for, diversity, polynomial, records, spin_glass, start_at_once

NAMES = {"lane annealing", "exact-K annealing"}
MODELS = {
    "spins": lambda **options: spin_glass(200, 330, **options),
    "products": lambda **options: polynomial(200, 150, [2, 3, 4], **options),
    "sets": lambda **options: diversity(24, 12, **options),
}
SWEEPS = 60


@pytest.fixture(autouse=True)
def _no_lead_in(monkeypatch):
    start_at_once(monkeypatch)


def solve(model, sweeps=SWEEPS, checkpoint=None, **options):
    solver = tw.ParallelTempering(model, engine="python", **options)
    return solver, solver.solve(max_sweeps=sweeps, checkpoint=checkpoint)


def used(result):
    return NAMES.intersection(result.diagnostics["shortcuts"])


@pytest.mark.parametrize("name", MODELS)
def test_a_resumed_search_takes_the_same_course_and_stays_within_its_sweeps(name, tmp_path):
    model = MODELS[name]()
    solver, whole = solve(model, 2 * SWEEPS)
    assert used(whole)
    assert whole.cost == pytest.approx(model.cost(whole.state))
    assert whole.diagnostics["sweeps"] == 2 * SWEEPS
    if name == "sets":
        assert {walker.state().x.sum() for walker in solver.walkers} == {whole.state.x.sum()} == {12}
    for sweeps in *range(5, 2 * SWEEPS, 17), 2 * SWEEPS:
        resumed = solve(model, sweeps, tmp_path / "search.npz")[1]
    assert (resumed.cost, resumed.proposals, resumed.diagnostics) == (whole.cost, whole.proposals, whole.diagnostics)


@pytest.mark.parametrize(("name", "base"), [("spins", tw.IsingModel), ("sets", tw.ExactKQuadraticModel)])
def test_it_stays_out_wherever_it_would_bypass_the_callers_code(name, base):
    class Fee(base):
        def cost(self, state):
            return super().cost(state) + 3.0 * state.x[0]

    class Moves(base):
        def random_transition(self, state, rng):
            return super().random_transition(state, rng)

    class Cautious(tw.Metropolis):
        def accept(self, cost_diff):
            return super().accept(2 * cost_diff)

    for kind in Fee, Moves:
        assert tw.heuristics.forms.form_of(MODELS[name](kind=kind)) is None
    assert tw.heuristics.forms.form_of(MODELS[name](kind=type("Named", (base,), {}))) is not None
    for options in {"polish": False}, {"walker": Cautious}, {"temperatures": [0.5, 1.0]}:
        assert not used(solve(MODELS[name](), 60, **options)[1])


def test_the_stopping_rule_is_asked_whenever_a_slice_doubles_the_work(monkeypatch):
    judge, works = StoppingRule.judge, []
    monkeypatch.setattr(StoppingRule, "judge", lambda *given: works.append(given[3]) or judge(*given))
    solver, _ = solve(MODELS["spins"](), None, runs=2)
    assert max(run.heuristics.members[0].share for run in solver._runs) >= 16
    assert max(np.divide(works[1:], works[:-1])) < 6


def test_constraints_switch_it_off():
    model = diversity(24, 12)
    limit = tw.GroupCount(np.arange(24) % 3, None, 5)
    assert tw.ExactKQuadraticModel(model.quadratic, model.linear, 12, constraints=[limit]).as_quadratic_form() is None


class Ring(tw.Model):
    """Neighbours on a ring should differ, and `form` says what the solver is told."""

    def __init__(self, form):
        self.form = form

    def random_state(self, rng):
        return rng.choice([-1, 1], 200)

    def cost(self, s):
        return float(s @ np.roll(s, 1))

    def random_transition(self, s, rng):
        return rng.integers(200)

    def cost_difference(self, s, i):
        return -2.0 * s[i] * (s[i - 1] + s[(i + 1) % 200])

    def apply_transition(self, s, i):
        s[i] = -s[i]

    def as_quadratic_form(self):
        return self.form


def ring_form(weight):
    sites = np.arange(200)
    return tw.QuadraticForm((np.full(200, weight), (sites, np.roll(sites, 1))), np.zeros(200), spins=True)


def test_a_model_of_ones_own_gains_from_its_form_and_a_wrong_form_changes_no_cost():
    assert solve(Ring(ring_form(1.0)), 20)[1].cost == -200 < solve(Ring(None), 20)[1].cost
    misled = solve(model := Ring(ring_form(-1.0)), 20)[1]
    assert used(misled)
    assert misled.cost == model.cost(misled.state) < 0


def test_a_malformed_form_is_named():
    class Short(tw.IsingModel):
        def as_quadratic_form(self):
            return tw.QuadraticForm(np.ones((3, 3)), np.zeros(3), spins=True)

    with pytest.raises(tw.ModelError, match=r"Short\.as_quadratic_form has 3 variables"):
        solve(MODELS["spins"](kind=Short), 20)
    with pytest.raises(tw.ModelError, match=r"Ring\.as_quadratic_form must return"):
        solve(Ring(np.eye(200)), 20)
    with pytest.raises(ValueError, match="a matrix of its size"):
        tw.QuadraticForm(np.eye(3), np.zeros(4))
    with pytest.raises(ValueError, match="with k"):
        tw.QuadraticForm(np.eye(3), np.zeros(3), spins=True, k=1)
    with pytest.raises(ValueError, match="from 0 to 2"):
        tw.QuadraticForm(([1.0], ([0], [3])), np.zeros(3)).entries()


@pytest.mark.parametrize("name", MODELS)
def test_compiling_ahead_covers_a_model_of_any_size(name):
    pytest.importorskip("numba")
    compile_annealers(MODELS[name]())
    for largest in 1, 1000, 0:
        records(annealer := annealer_for(MODELS[name](largest=largest)), 1)
        assert find_compiled(annealer, "advance") is not None
