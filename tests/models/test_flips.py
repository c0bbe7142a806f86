"""Scans and listings of flips under a subclass's own cost."""

import math

import attrs
import numpy as np
import pytest

import temperwalk as tw
from tests.toys import random_terms

N = 24
Q, FEES = random_terms(N)


class Charged(tw.QuboModel):
    """Charges a fee for each variable at 1, and a penalty for each beyond the `most`."""

    most, calls = N, 0

    def cost(self, state):
        return super().cost(state) + (FEES * state.x).sum() + 3 * max(state.x.sum() - self.most, 0)

    def cost_difference(self, state, site):
        self.calls += 1
        change, excess = 1 - 2 * state.x[site], state.x.sum() - self.most
        penalty = 3 * (max(excess + change, 0) - max(excess, 0))
        return super().cost_difference(state, site) + FEES[site] * change + penalty


def charged(most):
    model = Charged(Q)
    model.most, model.calls = most, 0
    return model


def tabu_costs(model, breadth, moves=400):
    walker = tw.Tabu(model, np.random.default_rng(0), breadth=breadth)
    walker.init()
    costs = []
    for _ in range(moves):
        walker.make_step()
        costs.append(walker.cost())
    assert costs[-1] == pytest.approx(model.cost(walker.state()))
    return costs


def test_a_linear_term_is_seldom_priced_in_full_and_changes_no_move():
    model = charged(N)
    assert tabu_costs(model, breadth=3) == pytest.approx(tabu_costs(tw.QuboModel(Q + np.diag(FEES)), breadth=3))
    assert model.calls < 400 * N / 4


def test_a_term_that_keeps_changing_is_always_priced_in_full():
    class Squared(tw.QuboModel):
        def cost(self, state):
            return super().cost(state) + state.x.sum() ** 2 / 8

        def cost_difference(self, state, site):
            return super().cost_difference(state, site) + (2 * state.x.sum() * (1 - 2 * state.x[site]) + 1) / 8

    assert tabu_costs(Squared(Q), breadth=3) == pytest.approx(tabu_costs(tw.QuboModel(Q + 1 / 8), breadth=3))


@pytest.mark.parametrize("most", [4, 9, 13])
def test_a_term_that_is_linear_in_places_leads_to_the_same_best(most):
    assert min(tabu_costs(charged(most), breadth=3)) == pytest.approx(min(tabu_costs(charged(most), breadth=None)))


def test_engines_estimate_alike():
    outcomes = []
    for engine in "python", "compiled":
        solver = tw.ParallelTempering(charged(13), temperatures=[1], walker=tw.Tabu(breadth=3), engine=engine)
        solver.solve(max_sweeps=15)
        outcomes.append((solver.walkers[0].state().x.tolist(), solver.walkers[0].model.calls))
    assert outcomes[0] == outcomes[1]


@attrs.define(eq=False)
class Bare:
    values: np.ndarray
    field: np.ndarray


class ChargedOnBareStates(tw.QuboModel):
    def random_state(self, rng):
        bits = super().random_state(rng)
        return Bare(bits.values, bits.field)

    def make_state(self, start):
        return Bare(start.values.copy(), start.field.copy())

    def cost(self, state):
        return super().cost(state) + (FEES * state.values).sum()

    def cost_difference(self, state, site):
        return super().cost_difference(state, site) + FEES[site] * (1 - 2 * state.values[site])


@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_a_state_need_not_extend_bits(engine):
    result = tw.ParallelTempering(ChargedOnBareStates(Q), seed=0, engine=engine).solve(max_sweeps=200)
    folded = tw.ParallelTempering(tw.QuboModel(Q + np.diag(FEES)), seed=0, engine="python").solve(max_sweeps=200)
    assert result.cost == pytest.approx(folded.cost)


class NanAtSite5(tw.QuboModel):
    def cost_difference(self, state, site):
        return math.nan if site == 5 else super().cost_difference(state, site)


class NanInRows(NanAtSite5):
    def local_fields(self, state, first, stop):
        return np.where(np.arange(first, stop) == 5, math.nan, super().local_fields(state, first, stop))


@pytest.mark.parametrize(
    ("kind", "walker"), [(NanAtSite5, tw.Metropolis), (NanAtSite5, tw.Tabu), (NanInRows, tw.Metropolis)]
)
def test_a_nan_in_a_row_shows_its_flip(kind, walker):
    with pytest.raises(tw.ModelError, match="nan for the move 5 from the state Bits"):
        tw.ParallelTempering(kind(Q), temperatures=[1], walker=walker, engine="python").solve(max_sweeps=2)
