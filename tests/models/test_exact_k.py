import copy
import itertools

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from tests.toys import random_terms

quick = settings(derandomize=True, max_examples=40, deadline=None)


@st.composite
def problems(draw):
    """A model, the Q and c that it stands for, a random generator, and the size of rounding errors."""
    n, seed = draw(st.integers(2, 12)), draw(st.integers(0, 10**6))
    k, scale = draw(st.integers(1, n - 1)), draw(st.sampled_from([1e-8, 1.0, 1e8]))
    quadratic, linear = (scale * term for term in random_terms(n, seed))
    if draw(st.booleans()):
        model = tw.ExactKQuadraticModel(quadratic, linear, k=k)
    else:
        lam, sigma = draw(st.sampled_from([0, 0.4, 4.0])), quadratic @ quadratic.T / scale
        model, quadratic = tw.ExactKPortfolioModel(-linear, sigma, lam=lam, k=k), lam * sigma
    return model, quadratic, linear, np.random.default_rng(seed), 1e-10 * scale


def formula(quadratic, linear, x):
    return x @ quadratic @ x + linear @ x


def swaps(model):
    return itertools.product(range(model.k), range(model.n - model.k))


@quick
@given(problems())
def test_cost_gradient_and_members_stay_right_along_a_walk(problem):
    model, quadratic, linear, rng, rounding = problem
    state = model.random_state(rng)
    for _ in range(15):
        assert model.cost(state) == pytest.approx(formula(quadratic, linear, state.x), abs=rounding)
        assert state.gradient == pytest.approx((quadratic + quadratic.T) @ state.x + linear, abs=rounding)
        assert sorted(state.x) == [0] * (model.n - model.k) + [1] * model.k
        assert state.members.tolist() == sorted(state.selected) == np.flatnonzero(state.x).tolist()
        assert sorted(state.unselected) == np.flatnonzero(state.x == 0).tolist()
        model.apply_transition(state, model.random_transition(state, rng))


@quick
@given(problems())
def test_every_swap_cost_matches_the_formula(problem):
    model, quadratic, linear, rng, rounding = problem
    state, changes = model.random_state(rng), []
    model.apply_transition(state, model.random_transition(state, rng))
    for out, into in swaps(model):
        x = state.x.copy()
        x[state.selected[out]], x[state.unselected[into]] = 0, 1
        changes.append(formula(quadratic, linear, x) - formula(quadratic, linear, state.x))
    assert [model.cost_difference(state, swap) for swap in swaps(model)] == pytest.approx(changes, abs=rounding)
    assert model.largest_swap_cost(state) == pytest.approx(np.abs(changes).max(), abs=rounding)


@quick
@given(problems())
def test_the_cost_depends_on_the_set_alone_to_the_last_bit(problem):
    model, _, _, rng, _ = problem
    walked = model.random_state(rng)
    for _ in range(15):
        model.apply_transition(walked, model.random_transition(walked, rng))
    fresh = model.make_state(rng.permutation(walked.selected))
    assert model.cost(fresh) == model.cost(walked)
    assert model.same_state(fresh, walked)
    model.apply_transition(fresh, (0, 0))
    assert not model.same_state(fresh, walked)


def test_a_large_selection_matches_the_formula():
    quadratic, linear = random_terms(1100)
    model = tw.ExactKQuadraticModel(quadratic, linear, k=1000)
    state = model.random_state(np.random.default_rng(0))
    assert model.cost(state) == pytest.approx(formula(quadratic, linear, state.x))
    assert state.gradient == pytest.approx((quadratic + quadratic.T) @ state.x + linear)


def test_a_swap_writes_each_item_into_the_others_position():
    model = tw.ExactKQuadraticModel(*random_terms(5), k=2)
    state = model.make_state([3, 1])
    model.apply_transition(state, (0, 2))
    assert (state.selected.tolist(), state.unselected.tolist()) == ([4, 3], [0, 2, 1])


@pytest.mark.parametrize("k", [0, 4])
def test_with_one_possible_state_a_walker_stays_put(k):
    quadratic, linear = random_terms(4)
    walker = tw.Metropolis(tw.ExactKQuadraticModel(quadratic, linear, k=k), np.random.default_rng(0))
    walker.init()
    walker.make_step()
    assert walker.cost() == pytest.approx(formula(quadratic, linear, np.full(4, k // 4)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("diagonal", "linear"),
    [([0, 0], [-1e308, 1e308]), ([0, 0], [1e308, -1e308]), ([1e308, 1e308], [0, 0])],
    ids=["+inf", "-inf", "nan"],
)
def test_a_swap_cost_that_overflows_raises(diagonal, linear):
    model = tw.ExactKQuadraticModel(np.diag(diagonal), linear, k=1)
    walker = tw.Metropolis(model, np.random.default_rng(0))
    walker.init([0])
    with pytest.raises(ValueError, match="swap cost is not finite"):
        walker.make_step()
    with pytest.raises(ValueError, match="swap cost is not finite"):
        model.largest_swap_cost(walker.state())


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_nonfinite_coefficient_is_named(bad):
    matrix = np.array([[1, 0], [bad, 1]])
    with pytest.raises(ValueError, match=r"quadratic\[1, 0\]"):
        tw.ExactKQuadraticModel(matrix, [0, 0], k=1)
    with pytest.raises(ValueError, match=r"linear\[1\]"):
        tw.ExactKQuadraticModel(np.eye(2), [0, bad], k=1)
    with pytest.raises(ValueError, match="lam"):
        tw.ExactKPortfolioModel([0, 0], np.eye(2), lam=bad, k=1)


@pytest.mark.parametrize("k", [-1, 4, 1.5, True, "2", None])
def test_a_bad_k_is_named(k):
    with pytest.raises(ValueError, match="k must"):
        tw.ExactKQuadraticModel(*random_terms(3), k=k)


def test_the_callers_arrays_and_the_model_are_independent():
    mu, sigma = np.array([0.1, 0.2, 0.3]), np.eye(3)
    model = tw.ExactKPortfolioModel(mu, sigma, lam=1, k=2)
    assert (mu.tolist(), sigma.tolist()) == ([0.1, 0.2, 0.3], np.eye(3).tolist())
    mu[:], sigma[:] = 7, 7
    assert model.cost(model.make_state([0, 2])) == pytest.approx(1.6)


@pytest.mark.parametrize("name", ["mu", "sigma", "lam", "k", "quadratic"])
def test_a_field_that_others_derive_from_cannot_be_replaced(name):
    model = tw.ExactKPortfolioModel([0.1, 0.2], np.eye(2), lam=1, k=1)
    with pytest.raises(AttributeError, match=name):
        setattr(model, name, 2 * getattr(model, name))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("temperatures", [None, [1, 2]], ids=["tuned", "given"])
def test_a_search_raises_on_a_swap_cost_that_overflows(temperatures):
    class FromTheFirst(tw.ExactKQuadraticModel):
        def random_state(self, rng):
            return self.make_state([0])

    model = FromTheFirst(np.zeros((2, 2)), [-1e308, 1e308], k=1)
    with pytest.raises(ValueError, match="swap cost is not finite"):
        tw.ParallelTempering(model, temperatures=temperatures, engine="python").solve(max_sweeps=10)


def test_a_slotted_subclass_survives_copying():
    @attrs.define
    class Slotted(tw.ExactKQuadraticModel):
        fee: float = 0.0

    twin = copy.deepcopy(Slotted(np.diag([1.0, 2.0]), {"a": 0.0, "b": 0.0}, 1))
    assert (twin.labels, twin.diagonal.tolist()) == (("a", "b"), [1, 2])
