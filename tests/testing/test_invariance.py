"""check_invariance passes right walkers and fails broken ones."""

import math

import numpy as np
import pytest

import temperwalk as tw
from examples.custom_acceptance import Barker
from examples.uncompiled_model import CLASHES, Timetable
from temperwalk.testing import check_invariance
from temperwalk.testing.state_space import StateSpace
from tests.toys import AlwaysAccept, Anywhere, DriftingRing, Ring, Spins, random_terms


class Scaled(tw.Metropolis):
    def __init__(self, factor):
        self.factor = factor

    def accept(self, cost_diff):
        return super().accept(self.factor * cost_diff)


class Threshold(tw.Walker):
    def accept(self, cost_diff):
        return cost_diff < self.temperature


class SweepsUntilItMoves(tw.Metropolis):
    def make_sweep(self):
        accepts = self.acceptance.accepts
        while self.acceptance.accepts == accepts:
            self.make_step()


class Frozen(tw.Walker):
    def accept(self, cost_diff):
        return False


class NoHastings(DriftingRing):
    def log_proposal_ratio(self, state, transition):
        return 0.0


@pytest.mark.parametrize(
    ("model", "walker"),
    [
        (DriftingRing(), tw.Metropolis),
        (Ring([0, 1, math.inf, 2]), tw.RescoringMetropolis),
        (Anywhere([math.inf] * 9 + [0, 1]), tw.Metropolis),
        (Spins(4), Barker),
        (Spins(4, scale=1e-9, shift=1.0), Scaled(1.0)),
        (tw.ExactKQuadraticModel(*random_terms(5), 2), tw.Metropolis),
        (Timetable(CLASHES[:3], "AB"), tw.Metropolis),
    ],
)
def test_right_walkers_pass(model, walker):
    check_invariance(model, walker, draws=1500)


@pytest.mark.parametrize(
    ("model", "walker"),
    [
        (Spins(5), Scaled(1.5)),
        (Ring(), Scaled(0.7)),
        (Ring(), AlwaysAccept),
        (tw.QuboModel(random_terms(4)[0]), AlwaysAccept),
        (Ring(), Threshold),
        (Ring(), SweepsUntilItMoves),
        (Spins(4), tw.Tabu),
        (NoHastings(), tw.Metropolis),
    ],
)
def test_broken_walkers_fail(model, walker):
    with pytest.raises(AssertionError, match="doesn't keep the Boltzmann distribution"):
        check_invariance(model, walker)


def test_a_walker_that_never_moves_fails():
    with pytest.raises(AssertionError, match="never moved"):
        check_invariance(Ring(), Frozen, draws=10)


def test_given_states_must_be_all_of_them():
    model = Ring([0, 1, math.inf, 2])
    check_invariance(model, states=model.all_states() * 2, temperature=1.0, draws=500)
    with pytest.raises(AssertionError, match="missing"):
        check_invariance(model, states=model.all_states()[:2], temperature=1.0)


def test_walking_finds_every_state():
    model, rng = tw.ExactKQuadraticModel(*random_terms(7), 3), np.random.default_rng(0)
    space = StateSpace(model)
    space.explore(model.random_state(rng), rng)
    assert len(space.states) == math.comb(7, 3)


def test_a_state_that_walking_missed_is_no_false_alarm():
    class RareJump(Ring):
        def random_transition(self, state, rng):
            return 1 if rng.random() < 0.002 else 0

    check_invariance(RareJump([0, 0]), draws=1000)


@pytest.mark.parametrize("option", [{"draws": 0}, {"false_alarm_rate": 1}, {"temperature": 0}, {"states": []}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        check_invariance(Ring(), **option)


def test_a_large_model_is_refused():
    with pytest.raises(ValueError, match="smaller"):
        check_invariance(Spins(40))
