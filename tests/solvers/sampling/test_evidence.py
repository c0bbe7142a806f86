"""Mode weights and evidence against quadrature and closed forms, and error bars against their own claim."""

import math

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.models.continuous import random_walk
from temperwalk.solvers import population
from temperwalk.solvers.sampling import chains
from temperwalk.solvers.tempering.deep_starts import DeepStarts
from tests.densities import Mixture, Wells, quadrature
from tests.toys import Ring

pytestmark = pytest.mark.slow

SEEDS, EVIDENCE_SEEDS = 100, 25
LOG_Z, WEIGHTS, MEAN_COST = quadrature(Mixture())


def sample(kind, model, size=20_000, **options):
    if kind == "population":
        return tw.PopulationAnnealing(model, size // 4, **{"engine": "compiled"} | options).sample(1.0)
    return tw.ParallelTempering(model, **{"engine": "compiled"} | options).sample(size, temperature=1.0)


def weights_of(samples):
    states = np.asarray(samples.states)
    return np.bincount(Mixture().nearest(states if states.ndim == 2 else states[:, 0]), minlength=3) / len(states)


@pytest.mark.parametrize("kind", ["tempering", "population"])
@pytest.mark.parametrize("wall", [-math.inf, 0.0])
def test_a_mixture_has_its_weights_and_evidence(kind, wall):
    log_z, weights, _ = quadrature(Mixture(wall=wall))
    samples = sample(kind, Mixture(wall=wall))
    assert weights_of(samples) == pytest.approx(weights, abs=0.03)
    assert abs(samples.log_z_ratio - log_z) < 4 * samples.log_z_error < 0.15


def test_proposals_from_the_fitted_mixture_need_their_hastings_term(monkeypatch):
    def error():
        model = Mixture([[0, 0]], [0.5], [1])
        value, error = tw.ParallelTempering(model, temperatures=[1], engine="python").sample(1000).mean()
        return abs(value - quadrature(model, reach=25, cells=500)[2]) / error

    assert error() < 4
    monkeypatch.setattr("temperwalk.models.continuous.mixture.Mixture.log_density", lambda self, state: 0.0)
    monkeypatch.setattr(random_walk, "_LEAST_FIT", 0)
    assert error() > 4


def test_a_tempered_prior_fails_that_test(monkeypatch):
    monkeypatch.setattr(population, "_CHECKED_STATES", 200)

    class Folded(Mixture):
        def log_prior(self, x):
            return 0.0

        def cost(self, x):
            return super().cost(x) + 2 * ((x / self.prior_width) ** 2).sum()

    assert weights_of(sample("tempering", Folded(), 600, engine="python")) != pytest.approx(WEIGHTS, abs=0.06)
    with pytest.raises(ValueError, match="log_prior that matches"):
        sample("population", Folded(), engine="python")


def covered(estimates, truth):
    return np.mean([abs(value - truth) < 1.96 * error for value, error in estimates])


@pytest.fixture
def brief_drift_check(monkeypatch):
    monkeypatch.setattr(population, "_CHECKED_STATES", 16)


@pytest.fixture(scope="module")
def repeats():
    """Chains that are long enough to tell their autocorrelation."""
    return [sample("tempering", Mixture(), 2000, seed=seed) for seed in range(SEEDS)]


@pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
def test_the_error_bars_of_tempering_cover_the_truth(repeats, brief_drift_check):
    in_first_mode = [Mixture().nearest(np.asarray(samples.states)) == 0 for samples in repeats]
    shares = [
        covered([each.mean(values) for each, values in zip(repeats, in_first_mode, strict=True)], WEIGHTS[0]),
        covered([each.mean() for each in repeats], MEAN_COST),
        covered([each.mean(temperature=1.3) for each in repeats], quadrature(Mixture(), 1.3)[2]),
        covered([(each.log_z_ratio, each.log_z_error) for each in repeats[:EVIDENCE_SEEDS]], LOG_Z),
    ]
    assert min(shares) >= 0.88 and 0.92 <= np.mean(shares) <= 0.985


@pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
def test_error_bars_that_ignore_autocorrelation_fail_that_test(monkeypatch):
    def estimates():
        return [each.mean(Mixture().nearest(np.asarray(each.states)) == 0) for each in repeats]

    for name in "_LEAST_FIT", "_GOOD_FIT":  # The fitted mixture leaves hardly any autocorrelation.
        monkeypatch.setattr(random_walk, name, 2)
    monkeypatch.setattr(DeepStarts, "prepare_jumps", lambda *arguments: None)  # So do jumps between the modes.
    repeats = [sample("tempering", Mixture(), 2000, seed=seed) for seed in range(30)]
    assert covered(estimates(), WEIGHTS[0]) > 0.8
    monkeypatch.setattr(chains, "autocorrelation_time", lambda series: 1.0)
    assert covered(estimates(), WEIGHTS[0]) < 0.8


def test_the_error_bars_of_a_population_cover_the_truth(brief_drift_check):
    repeats = [sample("population", Mixture(), 1200, seed=seed) for seed in range(SEEDS)]
    shares = [
        covered([(each.log_z_ratio, each.log_z_error) for each in repeats], LOG_Z),
        covered([each.mean() for each in repeats], MEAN_COST),
    ]
    assert min(shares) >= 0.88 and np.mean(shares) <= 0.99
    assert covered([(each.log_z_ratio, each.log_z_error / 2) for each in repeats], LOG_Z) < 0.85


@pytest.mark.parametrize("shares_history", [True, False])
@pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
def test_the_evidence_in_many_dimensions_is_biased_only_if_members_follow_their_own_past(
    shares_history, monkeypatch, brief_drift_check
):
    if not shares_history:
        monkeypatch.setattr(population, "SplitGeneration", population.Generation)
    model = Mixture([[1.0] * 40], [0.5], [1.0], prior_width=1.0)
    samples = tw.PopulationAnnealing(model, 300, sweeps=3, effective_share=0.9, engine="compiled").sample(1.0)
    truth = -20 * (1 / 1.25 + math.log(2 * math.pi * 1.25))
    assert (abs(samples.log_z_ratio - truth) < 3 * samples.log_z_error < math.inf) == shares_history


class NormalDraws(Wells):
    def random_state(self, rng):
        return rng.standard_normal(1)

    def energy(self, x):
        return x**2 / 2 + (3 - x) ** 2 / 2 + math.log(2 * math.pi)


class Lopsided(Ring):
    def random_state(self, rng):
        return np.array([rng.integers(5) * (rng.random() < 0.7)])


@pytest.mark.parametrize("kind", ["tempering", "population"])
@pytest.mark.parametrize("model", [NormalDraws(), NormalDraws(step=0.1), Lopsided()], ids=["long", "short", "ring"])
@pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
def test_random_states_that_arent_those_of_infinite_temperature_are_refused(kind, model):
    with pytest.raises(ValueError, match="ContinuousModel"):
        _ = sample(kind, model, 100, engine="python").log_z_ratio


def test_the_same_integral_as_a_continuous_model():
    class Posterior(tw.ContinuousModel):
        def random_state(self, rng):
            return rng.standard_normal(1)

        def log_prior(self, x):
            return -(x[0] ** 2) / 2

        def cost(self, x):
            return (3 - x[0]) ** 2 / 2 + math.log(2 * math.pi) / 2

    samples = tw.PopulationAnnealing(Posterior(), 500, sweeps=1, engine="python").sample(1.0)
    assert abs(samples.log_z_ratio - (-9 / 4 - math.log(4 * math.pi) / 2)) < 3 * samples.log_z_error < 0.3


def test_a_population_of_few_families_is_reported():
    with pytest.warns(tw.ConvergenceWarning, match="raise population"):
        tw.PopulationAnnealing(Ring(), 10, engine="python").sample(0.5)
