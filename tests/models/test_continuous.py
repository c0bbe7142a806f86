"""`ContinuousModel`: searches, tuned steps, and the user's own methods."""

import math

import numpy as np
import pytest

import temperwalk as tw
from tests.densities import LennardJones, Mixture

pytestmark = pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")


class Bowl(tw.ContinuousModel):
    def __init__(self, centre=(0.3, -0.2), scale=1.0):
        self.centre, self.scale = np.array(centre), scale

    def random_state(self, rng):
        return rng.uniform(-1, 1, 2)

    def cost(self, x):
        return self.scale * ((x[0] - self.centre[0]) ** 2 + 10 * (x[1] - self.centre[1]) ** 2)


class Rate(tw.ContinuousModel):
    """Three events in one unit of time, under an exponential prior, give a gamma posterior of shape 4 and rate 2."""

    def random_state(self, rng):
        return rng.exponential(size=1)

    def log_prior(self, x):
        return -x[0] if x[0] > 0 else -math.inf

    def cost(self, x):
        return x[0] - 3 * math.log(x[0])


@pytest.mark.parametrize("solver", [tw.ParallelTempering, tw.SimulatedAnnealing, tw.PopulationAnnealing, tw.TabuSearch])
@pytest.mark.parametrize(("centre", "scale"), [((0.3, -0.2), 1e-12), ((40, -7), 1e9)])
def test_every_solver_finds_the_bottom_in_any_units(solver, centre, scale):
    sweeps = 3 if solver is tw.PopulationAnnealing else 200
    result = solver(Bowl(centre, scale), engine="python").solve(max_sweeps=sweeps)
    assert result.state == pytest.approx(centre, abs=1e-3)


@pytest.mark.parametrize(("atoms", "least"), [(7, -16.505384), (13, -44.326801)])
def test_clusters_reach_their_known_minima_on_a_sane_ladder(atoms, least):
    result = tw.ParallelTempering(LennardJones(atoms), engine="compiled").solve(target_cost=least + 1e-5)
    assert result.stop_reason == "target_cost"
    assert max(result.diagnostics["temperatures"], default=0) < 100
    assert result.diagnostics["shortcuts"] == ["descent", "tuned steps"]


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_doesnt_wreck_the_ladder_of_a_plain_model(seed):
    class Plain(tw.Model):
        atoms, side, cost, random_state = 5, 1.0, LennardJones.cost, LennardJones.random_state

        def random_transition(self, state, rng):
            return rng.integers(5), 0.1 * rng.standard_normal(3)

        def cost_difference(self, state, transition):
            moved = state.copy()
            self.apply_transition(moved, transition)
            return self.cost(moved) - self.cost(state)

        def apply_transition(self, state, transition):
            state[transition[0]] += transition[1]

    result = tw.ParallelTempering(Plain(), seed=seed, engine="python").solve(max_sweeps=60)
    assert max(result.diagnostics["temperatures"]) < 10 and result.cost < -7


def test_a_default_search_converges():
    result = tw.ParallelTempering(Bowl(), engine="python").solve()
    assert (result.stop_reason, result.diagnostics["runs_agree"]) == ("converged", True)


class OwnDifference(Rate):
    calls = 0

    def cost_difference(self, state, transition):
        self.calls += 1
        return super().cost_difference(state, transition)


class OwnMoves(Rate):
    """Multiplies the state, which needs a Hastings term beside the prior."""

    def random_transition(self, state, rng):
        return 0, state[0] * math.expm1(rng.standard_normal())

    def log_proposal_ratio(self, state, transition):
        return math.log1p(transition[1] / state[0])


class Uncorrected(OwnMoves):
    def log_proposal_ratio(self, state, transition):
        return 0.0


@pytest.mark.parametrize(
    ("model", "walker"),
    [(Rate(), tw.Metropolis), (Rate(), tw.RescoringMetropolis), (OwnDifference(), tw.Metropolis)]
    + [(model, tw.Metropolis) for model in (OwnMoves(), Uncorrected())],
)
def test_the_prior_counts_whoever_makes_the_moves(model, walker):
    samples = tw.ParallelTempering(model, temperatures=[1, 4], walker=walker, engine="python").sample(2000)
    for slot, mean in enumerate([4 / 2, 1.75 / 1.25]):
        value, error = samples.mean("state", slot=slot)
        assert (abs(value - mean) < 4 * error < 0.3) != isinstance(model, Uncorrected)
    assert getattr(model, "calls", math.inf) > 2000


def test_steps_fit_each_slot_and_then_stay_fixed():
    model = Mixture([[0, 0]], [1e-3], [1])
    short, long = (tw.ParallelTempering(model, engine="compiled") for _ in range(2))
    short.sample(1, burn_in=1000)
    samples = long.sample(3000, burn_in=1000)
    sizes = [np.array([walker._sweep.sizes for walker in solver.walkers]) for solver in (short, long)]
    assert (sizes[0] == sizes[1]).all()
    assert samples.acceptance_rates.min() > 0.2 and samples.acceptance_rates.max() < 0.7
    assert samples.effective_sample_size[0] > 500


def test_both_engines_take_one_course():
    slow, fast = (
        tw.ParallelTempering(Mixture(), engine=name).sample(20, burn_in=64) for name in ("python", "compiled")
    )
    assert slow.costs == pytest.approx(fast.costs, rel=1e-6)


@pytest.mark.parametrize("solver", [tw.ParallelTempering, tw.SimulatedAnnealing])
def test_a_resumed_search_takes_the_same_course(solver, tmp_path):
    def solve(sweeps, **options):
        return solver(LennardJones(3), engine="python").solve(max_sweeps=sweeps, **options)

    solve(20, checkpoint=tmp_path / "search")
    resumed, whole = solve(70, checkpoint=tmp_path / "search"), solve(70)
    assert (resumed.state == whole.state).all() and resumed.proposals == whole.proposals


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"random_state": lambda self, rng: rng.random()}, "array of floats"),
        ({"random_state": lambda self, rng: np.arange(2)}, "array of floats"),
        ({"log_prior": lambda self, x: -(x**2)}, "one number"),
        ({"log_prior": lambda self, x: math.nan if abs(x[0]) > 1 else 0.0}, "log_prior returned nan for the state"),
        ({"cost": lambda self, x: math.nan if x[0] > 1 else -x[0]}, "cost returned nan for the state"),
    ],
)
def test_a_broken_method_is_named(methods, cause):
    with pytest.raises(tw.ModelError, match=cause):
        tw.ParallelTempering(type("Broken", (Bowl,), methods)(), engine="python").sample(100)


def test_it_passes_the_check_of_models():
    tw.testing.check_model(Rate())
