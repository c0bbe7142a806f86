"""Users' models, and their overrides in each built-in class, give one trajectory on both engines."""

import dataclasses
import math
import signal

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk.markov.archive import Archive
from tests.engine.support import run


@attrs.define
class Route:
    order: np.ndarray
    reversals: int = 0
    span: float = 0


@dataclasses.dataclass
class Tour(tw.Model):
    distance: np.ndarray
    bias: float = 0.0
    asked: int = 0

    def random_state(self, rng):
        return Route(rng.permutation(len(self.distance)))

    def cost(self, route):
        return self.distance[route.order, np.roll(route.order, 1)].sum()

    def random_transition(self, route, random):
        first = random.integers(1, len(route.order) - 1)
        return first, random.integers(first + 1, len(route.order))

    def cost_difference(self, route, move):
        self.asked += 1
        (i, j), order, d = move, route.order, self.distance
        a, b, c, e = order[i - 1], order[i], order[j], order[(j + 1) % len(order)]
        return d[a, c] + d[b, e] - d[a, b] - d[c, e] + self.bias

    def apply_transition(self, route, move):
        i, j = move
        route.order[i : j + 1] = route.order[i : j + 1][::-1]
        route.reversals += 1
        route.span += (j - i) / 2


class Threshold(tw.Walker):
    def __init__(self, slack=1):
        self.slack, self.refusals = slack, 0

    def accept(self, change):
        self.refusals += change >= self.slack * self.temperature
        return change < self.slack * self.temperature


def tour(bias=0.0):
    points = np.random.default_rng(0).random((12, 2))
    return Tour(np.linalg.norm(points[:, None] - points, axis=2), bias)


class Chain:
    def __init__(self, walker, model):
        self.walker = walker
        walker.set_model(model)
        walker.set_rng(np.random.default_rng(1))
        walker.set_temperature(0.2)
        walker.init()
        walker.join(Archive.like(model, walker.state()))

    def advance(self, steps):
        made = 0
        while made < steps:
            made += self.walker.continue_sweep(steps - made)
        return made


def test_a_plain_model_and_walker_take_one_course_for_any_chunk_size():
    def course(engine, *chunks):
        chain = Chain(Threshold(), tour())
        assert run(chain, engine, *chunks) == engine
        walker = chain.walker
        routes = walker.state(), walker.archive.ranked()[0].state
        states = [(route.order.tolist(), route.reversals, route.span) for route in routes]
        return states, walker.cost(), walker.refusals, walker.model.asked, walker.rng.random()

    python = course("python", 500)
    assert python[0][0][1] + python[2] == python[3] == 500
    assert course("compiled", 500) == course("compiled", *[1] * 500) == course("compiled", 7, 493) == python


def test_a_wrong_cost_difference_is_named():
    with pytest.raises(tw.ModelError, match=r"Tour\.cost_difference"):
        tw.ParallelTempering(tour(bias=-0.01), temperatures=[0.1, 1], engine="python").solve(max_sweeps=20)


def fee(item):
    return 100.0 if item == 0 else 0.0


class Charged(tw.ExactKQuadraticModel):
    bias = 0.0

    def cost(self, state):
        return super().cost(state) + fee(state.members[0])

    def cost_difference(self, chosen, swap):
        change = fee(chosen.unselected[swap[1]]) - fee(chosen.selected[swap[0]])
        return super().cost_difference(transition=swap, state=chosen) + change + self.bias


class Counted(tw.ExactKPortfolioModel, Charged):
    """Its super() is the other subclass."""

    applied = 0

    def apply_transition(self, state, transition):
        self.applied += 1
        super().apply_transition(state, transition)


@attrs.define
class Glauber(tw.Metropolis):
    decisions: int = 0

    @property
    def beta(self):
        return 2 * super().beta

    def accept(self, delta):
        self.decisions += 1
        return super().accept(cost_diff=delta) and self.rng.random() < 1 / (1 + math.exp(self.beta * delta))


class LowestEdge(tw.ExchangeScheduler):
    def edges(self, turn, count):
        return range(1)

    def accept(self, log_ratio, rng):
        return True


class Warmer(tw.ParallelTempering):
    def new_walker(self, model, rng, temperature, state=None):
        return super().new_walker(model, rng, 2 * temperature, state)


def solve(engine, bias=0.0, max_sweeps=40, callback=None):
    model = Counted(np.linspace(5, 1, 10), np.eye(10), lam=1.0, k=3)
    model.bias = bias
    solver = Warmer(model, temperatures=[0.5, 1, 2], walker=Glauber, scheduler=LowestEdge(), engine=engine)
    return solver, solver.solve(max_sweeps=max_sweeps, callback=callback)


@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_an_override_in_each_built_in_class_counts(engine):
    solver, result = solve(engine)
    assert result.engine == engine
    assert result.state.members.tolist() == [1, 2, 3]  # Without the fee it would be 0, 1 and 2.
    assert solver.model.applied == sum(walker.acceptance.accepts for walker in solver.walkers) > 0
    assert [walker.decisions for walker in solver.walkers] == [800] * 3
    assert result.diagnostics["exchange_rates"] == [1, None]
    assert result.diagnostics["temperatures"] == [1, 2, 4]
    assert result.diagnostics == solve("python")[1].diagnostics
    with pytest.raises(tw.ModelError, match=r"Counted\.cost_difference"):
        solve(engine, bias=-0.01)


def test_ctrl_c_ends_compiled_code_with_the_objects_up_to_date():
    def interrupt_at_the_optimum(improvement):
        if improvement.state.members.tolist() == [1, 2, 3]:
            signal.raise_signal(signal.SIGINT)

    solver, result = solve("compiled", max_sweeps=10**8, callback=interrupt_at_the_optimum)
    assert (result.engine, result.stop_reason) == ("compiled", "interrupted")
    assert sum(walker.decisions for walker in solver.walkers) == result.proposals > 0
