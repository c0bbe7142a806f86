"""A 16 × 16 ferromagnet on a torus, against Kaufman's partition function (1949)."""

import itertools
import math

import numpy as np
import pytest

import temperwalk as tw

pytestmark = pytest.mark.slow

SIDE, TEMPERATURE = 16, 2.3


def exact_log_z(beta, side):
    angles = np.pi * np.arange(2 * side) / side
    gamma = np.arccosh(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(angles))
    gamma[0] = 2 * beta + math.log(math.tanh(beta))
    products = sum(np.prod(2 * wave(side * gamma[start::2] / 2)) for wave in (np.cosh, np.sinh) for start in (0, 1))
    return side**2 / 2 * math.log(2 * math.sinh(2 * beta)) + math.log(products / 2)


def exact_moments(temperature, step=1e-4):
    below, at, above = (exact_log_z(1 / temperature + shift, SIDE) for shift in (-step, 0, step))
    return (below - above) / (2 * step), (below - 2 * at + above) / step**2


def ferromagnet(side):
    sites = np.arange(side**2).reshape(side, side)
    couplings = np.zeros((side**2, side**2))
    for axis in 0, 1:
        couplings[sites, np.roll(sites, 1, axis)] = -1
    return tw.IsingModel(np.zeros(side**2), couplings)


def test_the_formula_agrees_with_enumeration():
    model = ferromagnet(3)
    costs = np.array([model.cost(model.make_state(np.array(s))) for s in itertools.product((-1, 1), repeat=9)])
    assert exact_log_z(0.4, 3) == pytest.approx(math.log(np.exp(-0.4 * costs).sum()))


def deviations(samples, temperature):
    """Return by how many standard errors the energy, and the variance behind the specific heat, are off."""
    energy, variance = exact_moments(temperature)
    found = (samples.mean(values, temperature=temperature) for values in ("cost", (samples.costs - energy) ** 2))
    return [abs(value - exact) / error for (value, error), exact in zip(found, (energy, variance), strict=True)]


@pytest.mark.filterwarnings("error::temperwalk.ConvergenceWarning")
def test_the_energy_the_specific_heat_and_log_z_near_the_critical_point():
    samples = tw.ParallelTempering(ferromagnet(SIDE), engine="compiled").sample(
        10_000, temperature=TEMPERATURE, keep_states=False
    )
    for temperature in TEMPERATURE, samples.temperatures[:2].mean():
        assert max(deviations(samples, temperature)) < 4
    assert samples.mean().error < 0.01 * SIDE**2
    log_z_ratio = exact_log_z(1 / TEMPERATURE, SIDE) - SIDE**2 * math.log(2)
    assert abs(samples.log_z_ratio - log_z_ratio) < 4 * samples.log_z_error < 0.5


@pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
def test_exchanges_that_always_succeed_fail_that_test():
    class Careless(tw.ExchangeScheduler):
        def log_ratio(self, cold, hot):
            return 0.0

    solver = tw.ParallelTempering(ferromagnet(SIDE), temperatures=[2.3, 2.6, 3], scheduler=Careless(), engine="python")
    assert max(deviations(solver.sample(200, burn_in=50, keep_states=False), TEMPERATURE)) > 4
