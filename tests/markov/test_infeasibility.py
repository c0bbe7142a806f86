"""A cost of +inf is infeasible, and any other value that isn't finite is an error that shows where it arose."""

import math

import attrs
import numpy as np
import pytest

import temperwalk as tw
from tests.toys import Anywhere, Ring

NONE = 99


class OwnStep(tw.Metropolis):
    def make_step(self):
        transition = self.model.random_transition(self.state(), self.rng)
        self.move(transition, self.model.cost_difference(self.state(), transition))


@pytest.mark.parametrize("kind", [tw.Metropolis, tw.RescoringMetropolis, tw.Tabu, OwnStep])
def test_no_walker_starts_in_or_enters_an_infeasible_state(kind):
    model, seen = Anywhere([math.inf, 1, 0, math.inf, math.inf, 2, math.inf]), set()
    for seed in range(20):
        walker = kind(model, np.random.default_rng(seed), 100.0)
        walker.init()
        for _ in range(20):
            seen.add((walker.state()[0], walker.cost()))
            walker.make_step()
    assert seen == {(1, 1), (2, 0), (5, 2)}


def test_a_start_must_be_feasible():
    with pytest.raises(tw.ModelError, match=r"array\(\[1\]\) is infeasible"):
        tw.Metropolis(Ring([0, math.inf]), np.random.default_rng(0)).init(np.array([1]))
    with pytest.raises(tw.ModelError, match="no feasible start"):
        tw.Metropolis(Anywhere([math.inf] * 2), np.random.default_rng(0)).init()


@attrs.define
class Place:
    site: np.ndarray
    weight: float = 0.5


class Faulty(tw.Model):
    """Counts upwards. Each method returns its entry of `values` for the step from 2 to 3."""

    sweep_size = 5

    def __init__(self, *values):
        self.values = np.array(values, float)

    def random_state(self, rng):
        return Place(np.array([0, 7], np.int8))

    def cost(self, state):
        return self.values[0] if state.site[0] == 3 else 0.0

    def cost_difference(self, state, transition):
        if state.site[0] != 2:
            return 0.0
        return None if self.values[1] == NONE else self.values[1]

    def log_proposal_ratio(self, state, transition):
        return self.values[2] if state.site[0] == 2 else 0.0

    def random_transition(self, state, rng):
        return 1, 0.25

    def apply_transition(self, state, transition):
        state.site[0] += transition[0]


@pytest.mark.parametrize("engine", ["python", "compiled"])
@pytest.mark.parametrize(
    ("values", "opening", "site"),
    [
        ((math.nan, 0, 0), "cost returned nan", 3),
        ((math.inf, 0, 0), "cost returned inf", 3),
        ((0, math.nan, 0), "cost_difference returned nan", 2),
        ((0, -math.inf, 0), "cost_difference returned -inf", 2),
        ((0, NONE, 0), "cost_difference returned None", 2),
        ((0, 0, math.nan), "log_proposal_ratio returned nan", 2),
    ],
)
def test_an_unusable_value_shows_the_state_and_the_move(engine, values, opening, site):
    solver = tw.SimulatedAnnealing(Faulty(*values), temperatures=[1.0], walker=tw.RescoringMetropolis, engine=engine)
    with pytest.raises(tw.ModelError, match=opening) as caught:
        solver.solve(max_sweeps=20)
    assert f"the state Place(site=array([{site}, 7], dtype=int8), weight=0.5)" in str(caught.value)
    assert "the move (1, 0.25)" in str(caught.value)


def test_a_step_of_ones_own_cannot_move_by_nan():
    walker = OwnStep(Faulty(0, math.nan, 0), np.random.default_rng(0))
    walker.init()
    with pytest.raises(tw.ModelError, match=r"nan for the move \(1, 0.25\)"):
        for _ in range(3):
            walker.make_step()
