import itertools
import math

import numpy as np
import pytest

import temperwalk as tw
from tests.toys import Ring, Spins, boltzmann

COSTS = [0.0, 0.5, 1.5]


def walker_at(cost, temperature):
    walker = tw.Metropolis(Ring([cost]), np.random.default_rng(0), temperature)
    walker.init()
    return walker


def imbalance(scheduler, cold, hot, draws=4000):
    """The largest gap between the flow of probability through an exchange and the flow back, in standard errors."""
    rng, weights = np.random.default_rng(0), np.outer(boltzmann(COSTS, cold), boltzmann(COSTS, hot))
    rates = np.zeros_like(weights)
    for i, j in itertools.permutations(range(len(COSTS)), 2):
        log_ratio = scheduler.log_ratio(walker_at(COSTS[i], cold), walker_at(COSTS[j], hot))
        rates[i, j] = np.mean([scheduler.accept(log_ratio, rng) for _ in range(draws)])
    assert rates.any()
    flows, variances = weights * rates, weights**2 * rates * (1 - rates) / draws
    return (np.abs(flows - flows.T) / np.sqrt(variances + variances.T + 1e-30)).max()


@pytest.mark.parametrize(("cold", "hot"), [(0.3, 0.6), (0.5, 2.0), (2.0, 50.0)])
def test_exchanges_are_in_detailed_balance(cold, hot):
    assert imbalance(tw.ExchangeScheduler(), cold, hot) < 4


class WrongSign(tw.ExchangeScheduler):
    def log_ratio(self, cold, hot):
        return -super().log_ratio(cold, hot)


class ColdSideOnly(tw.ExchangeScheduler):
    def log_ratio(self, cold, hot):
        return (cold.cost() - hot.cost()) * cold.beta


class Always(tw.ExchangeScheduler):
    def accept(self, log_ratio, rng):
        return True


class Never(tw.ExchangeScheduler):
    def accept(self, log_ratio, rng):
        return False


@pytest.mark.parametrize("broken", [WrongSign, ColdSideOnly, Always])
def test_a_broken_rule_is_out_of_balance(broken):
    assert imbalance(broken(), 0.5, 2.0) > 8


@pytest.mark.parametrize(("cold", "hot", "expected"), [(1, 1, 0), (2, 1, math.inf), (1, 2, -math.inf), (4e-320, 0, 2)])
def test_the_ratio_survives_tiny_temperatures(cold, hot, expected):
    assert tw.ExchangeScheduler().log_ratio(walker_at(cold, 1e-320), walker_at(hot, 2e-320)) == pytest.approx(expected)


def test_an_exchange_that_loses_nothing_draws_nothing():
    rng = np.random.default_rng(0)
    assert all(tw.ExchangeScheduler().accept(log_ratio, rng) for log_ratio in (0.0, -0.0, 1.0, math.inf))
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize(
    ("n_edges", "even", "odd"), [(0, [], []), (1, [0], [0]), (2, [0], [1]), (5, [0, 2, 4], [1, 3])]
)
def test_even_and_odd_edges_alternate(n_edges, even, odd):
    assert [list(tw.ExchangeScheduler().edges(index, n_edges)) for index in range(4)] == [even, odd, even, odd]


@pytest.mark.parametrize("interval", [0, -1, 1.5, True])
def test_a_bad_interval_is_named(interval):
    with pytest.raises(ValueError, match="interval"):
        tw.ExchangeScheduler(interval)


def test_an_exchange_moves_states_with_their_costs_and_leaves_the_temperatures():
    def slots(scheduler):
        solver = tw.ParallelTempering(Spins(), temperatures=[5, 9], scheduler=scheduler, engine="python")
        solver.solve(max_sweeps=3)
        assert [walker.temperature for walker in solver.walkers] == [5, 9]
        return [(walker.state().tolist(), walker.cost()) for walker in solver.walkers]

    cold, hot = slots(Never())
    assert cold != hot
    assert slots(Always(interval=4)) == [cold, hot]
    assert slots(Always(interval=3)) == [hot, cold]
