"""Polynomials against their terms, multiplied out as they were written."""

import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.heuristics.forms import form_of

N = 6
SITES, NUMBERS = st.integers(0, N - 1), st.integers(-9, 9)
TERMS = st.lists(st.tuples(st.lists(SITES, max_size=7).map(tuple), NUMBERS), max_size=12)
SUMS = st.dictionaries(SITES | st.tuples(SITES) | st.just(()), NUMBERS, max_size=5)


def written(terms, values):
    return sum(value * math.prod(values[np.array(key, int).ravel()]) for key, value in terms)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(TERMS, st.booleans(), st.lists(st.tuples(NUMBERS, SUMS), max_size=2), st.lists(SITES, max_size=10))
def test_costs_and_differences_follow_the_written_terms(terms, spins, squares, flips):
    def truth(values):
        return written(terms, values) + sum(scale * written(inside.items(), values) ** 2 for scale, inside in squares)

    model = tw.PolynomialModel(terms, spins, squares=squares, n=N)
    state = model.random_state(np.random.default_rng(len(terms)))
    for site in flips:
        before, difference = truth(state.values), model.cost_difference(state, site)
        assert model.cost(state) == before
        model.apply_transition(state, site)
        assert truth(state.s if spins else state.x) == before + difference
    assert model.local_fields(state, 0, N).tolist() == model.local_fields(model.make_state(state), 0, N).tolist()


@pytest.mark.parametrize("spins", [False, True])
def test_wide_terms_follow_the_written_terms(spins):
    terms, square = {tuple(range(70)): 3, tuple(range(2, 80)): -5, (0, 1, 75): 2, (1,): 1}, {0: 1, 79: 2}
    model, rng = tw.PolynomialModel(terms, spins, squares=[(2, square)]), np.random.default_rng(0)
    state = model.make_state(np.ones(80))
    assert not model.make_state(state).field[3:70].any()  # A flip has no wide term to pass over.
    for site in rng.choice([0, 1, 40, 79], 60):
        after = model.cost(state) + model.cost_difference(state, site)
        model.apply_transition(state, site)
        truth = written(terms.items(), state.values) + 2 * written(square.items(), state.values) ** 2
        assert model.cost(state) == after == truth


LONG = {tuple(range(25)): -10, tuple(range(20, 90)): -30, tuple(range(90, 110)): -1} | dict.fromkeys(range(110), 0.25)


@pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
@pytest.mark.parametrize("solver", [tw.ParallelTempering, tw.SimulatedAnnealing, tw.TabuSearch])
def test_long_products_are_found_where_they_pay(solver):
    result = solver(tw.PolynomialModel(LONG), engine="python").solve(target_cost=-17.5, max_sweeps=40)
    assert (result.cost, result.state.x.tolist()) == (-17.5, [1] * 90 + [0] * 20)


def test_several_products_of_seven_bits_are_all_found():
    model = tw.PolynomialModel({tuple(range(first, first + 7)): -1 for first in range(0, 35, 7)})
    assert tw.search(model, engine="python", seed=0).cost == -5


def test_a_long_product_is_not_reached_by_a_move_that_a_subclass_rules_out():
    class Cleared(tw.PolynomialModel):
        def random_state(self, rng):
            return self.make_state(np.zeros(self.n))

    class Pinned(Cleared):
        def random_transition(self, state, rng):
            return rng.integers(1, self.n)

    class Forbidding(Cleared):
        def cost_difference(self, state, transition):
            return math.inf if transition == 17 else super().cost_difference(state, transition)

    for kind, cost in (Cleared, -1), (Pinned, 0), (Forbidding, 0):
        assert tw.search(kind({tuple(range(30)): -1}), max_sweeps=3, engine="python").cost == cost


def test_tabu_sweeps_are_short_where_flips_are_expensive():
    rng = np.random.default_rng(0)
    terms = {tuple(rng.choice(1000, 500, replace=False).tolist()): 1 for _ in range(400)}
    walker = tw.Tabu(tw.PolynomialModel(terms, spins=True), rng)
    walker.init()
    assert walker.steps_per_sweep() * 400 * 500 < 5e7


def test_names_become_labels():
    model = tw.PolynomialModel({("b", "a", -1): 2, "long": 1}, squares=[(3, {"a": 1, (("t", 1),): 1, (): -1})])
    assert model.labels == ("b", "a", -1, "long", ("t", 1))
    assert model.cost(model.make_state({"a": 1, "b": 1, -1: 1, ("t", 1): 1, "long": 0})) == 5
    assert (tw.PolynomialModel({(4, 2): 1}).labels, tw.PolynomialModel({(4, 2): 1}).n) == (None, 5)


@pytest.mark.parametrize("spins", [False, True])
def test_a_quadratic_polynomial_has_a_form(spins):
    terms = {(0, 1): 2, (3, 1): -1, (1, 0): 1, (2,): 5, (): 4, (2, 2, 3): 7, (0, 1, 2): 1, (2, 1, 0): -1}
    model, rng = tw.PolynomialModel(terms, spins), np.random.default_rng(0)
    form = form_of(model)
    rows, columns, weights = form.entries()
    for values in (model.random_state(rng).values for _ in range(8)):
        assert written(terms.items(), values) == 4 + form.linear @ values + weights @ (values[rows] * values[columns])
    assert form.spins == spins
    assert tw.PolynomialModel({(0, 1, 2): 1}).as_quadratic_form() is None
    assert form_of(tw.PolynomialModel({}, squares=[(1, {0: 1})])) is None


def test_a_square_is_never_expanded():
    n = 100_000
    model = tw.PolynomialModel({}, squares=[(2, dict.fromkeys(range(n), 1) | {(): -3})])
    assert model.cost_difference(model.make_state(np.ones(n)), 0) == 2 * ((n - 4) ** 2 - (n - 3) ** 2)


def test_an_attrs_subclass_adds_a_cost():
    @attrs.define(eq=False, slots=False)
    class Taxed(tw.PolynomialModel):
        tax: float = 0.0

        def cost(self, state):
            return super().cost(state) + self.tax * state.x.sum()

    assert tw.search(Taxed({(0, 1): -2}, tax=1.5), max_sweeps=9, engine="python").state.x.tolist() == [0, 0]
    assert form_of(Taxed({(0, 1): -2})) is None


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ({(0, 1): math.nan}, {}, r"coefficient of \(0, 1\) in terms must be a finite number"),
        ({(0,): "1"}, {}, "must be a finite number, not '1'"),
        ({(0,): 10**400}, {}, "must be a finite number"),
        ({(0,): 1e308, (1,): 1e308}, {}, "scale them down"),
        ([1, 2], {}, "terms must be a dict"),
        ([([[0]], 1)], {}, "hashable name"),
        ({(): 1}, {}, "no variables"),
        ({(10**30,): 1}, {}, "over the size limit"),
        ({(5,): 1}, {"n": 3}, "n is 3, but the input needs 6"),
        ({"a": 1}, {"n": 3}, "the variables have names"),
        ({0: 1}, {"spins": "BINARY"}, "True or False"),
        ({0: 1}, {"squares": [{0: 1}]}, "list of pairs"),
        ({0: 1}, {"squares": [(1, {(0, 1): 1})]}, r"squares\[0\] must be linear"),
    ],
)
def test_bad_input_is_named(terms, options, message):
    with pytest.raises(ValueError, match=message):
        tw.PolynomialModel(terms, **options)
