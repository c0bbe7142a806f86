"""Polynomials against their terms, multiplied out as they were written."""

import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.markov.forms import form_of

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
    assert form_of(tw.PolynomialModel({(0, 1, 2): 1})) is None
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
