"""Default sampling finds every mode with its weight, or says that it hasn't."""

import math
import warnings

import numpy as np
import pytest

import temperwalk as tw
from tests.densities import Wells

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::temperwalk.ConvergenceWarning")]


def right_share(samples):
    return (np.asarray(samples.states[:, 0]) > 0).mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("width", "temperature"), [(1.0, None), (1.0, 1.0), (0.25, 1.0), (0.25, 0.1)])
def test_wells_are_weighted_by_their_width(width, temperature, seed):
    solver = tw.ParallelTempering(Wells(width), seed=seed, engine="compiled")
    samples = solver.sample(20_000, temperature=temperature)
    assert right_share(samples) == pytest.approx(width / (1 + width), abs=0.05)
    assert temperature is None or samples.temperatures[0] == temperature
    assert samples.r_hat.max() < 1.05


def test_a_ladder_that_stays_cold_fails_that_test_and_says_so():
    solver = tw.ParallelTempering(Wells(0.25), temperatures=[0.5, 0.6, 0.7, 0.8, 0.9, 1], engine="compiled")
    with pytest.warns(tw.ConvergenceWarning, match="own mode.*raise the hottest"):
        samples = solver.sample(20_000, starts=[[8.0], [-8.0]])
    assert right_share(samples) > 0.2 + 0.05


def test_chains_in_different_modes_are_reported():
    solver = tw.ParallelTempering(Wells(), temperatures=[1], runs=8, engine="python")
    with pytest.warns(tw.ConvergenceWarning, match="chains disagree on 'state'.*raise n_samples"):
        samples = solver.sample(200, burn_in=50)
    assert (samples.chains, samples.costs.shape) == (8, (1600, 1))
    assert samples.r_hat[0] > 3


def test_a_chain_that_is_too_short_has_infinite_errors():
    with pytest.warns(tw.ConvergenceWarning, match="errors are infinite: raise n_samples"):
        samples = tw.ParallelTempering(Wells(), engine="python").sample(20, temperature=1, burn_in=64)
    assert samples.mean("state").error == math.inf


def test_the_hot_end_leaves_a_well_that_random_states_miss():
    class Hole(Wells):
        def energy(self, x):
            return math.inf if abs(x) > 10 else -300.0 * (abs(x) < 0.02)

    with warnings.catch_warnings(action="ignore"):
        samples = tw.ParallelTempering(Hole(), engine="python").sample(200, temperature=1, starts=[[0.0]])
    assert (samples.costs[:, -1] == 0).mean() > 0.25
    assert (samples.costs[:, 0] == -300).all()


def test_chains_share_a_ladder_and_dont_depend_on_threads():
    one, three, threaded = (
        tw.ParallelTempering(Wells(), engine="compiled", **options).sample(20_000, temperature=1)
        for options in ({}, {"runs": 3}, {"runs": 3, "workers": 2})
    )
    first, second, _ = np.asarray(three.states).reshape(3, 20_000, -1)
    assert (three.temperatures == one.temperatures).all()
    assert (three.costs[:20_000] == one.costs).all()
    assert (three.costs == threaded.costs).all()
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.1
    assert Wells().cost(three.states[-1, 2]) == pytest.approx(three.costs[-1, 2])


@pytest.mark.parametrize(
    ("ladder", "temperature", "cause"),
    [(None, 0, "temperature must"), (None, math.inf, "temperature must"), ([1, 2], 1.5, "pass only one")],
)
def test_a_bad_temperature_is_refused(ladder, temperature, cause):
    with pytest.raises(ValueError, match=cause):
        tw.ParallelTempering(Wells(), temperatures=ladder).sample(10, temperature=temperature)
