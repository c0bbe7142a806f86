"""check_model names each planted fault, and passes models that are right."""

import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.testing import check_model
from tests.toys import Anywhere, DriftingRing, Ring, Spins


def flip(state, site):
    state[site] *= -1


def spins_with(method, body, **options):
    """Spins whose `method` is `body`, which gets the model, the right method and the arguments."""

    def replacement(self, *arguments):
        return body(self, getattr(super(kind, self), method), *arguments)

    kind = type("Planted", (Spins,), {method: replacement})
    model = kind(**options)
    model.buffer, model.own_rng = np.ones((2, 8)), np.random.default_rng(0)
    return model


def touching_the_state(model, right, state, *rest):
    result = right(state, *rest)
    flip(state, 0)
    return result


def touching_the_model(model, right, *arguments):
    model.fields[3] += 1e-6
    return right(*arguments)


def into_the_buffer(model, right, rng):
    model.buffer[0] = right(rng)
    return model.buffer[0]


SHARED = np.ones(8)
READERS = ("cost", "cost_difference", "random_transition", "ordered_transition", "log_proposal_ratio")
FAULTS = [
    ("cost_difference", lambda m, right, s, t: -right(s, t), "the cost changed"),
    ("cost_difference", lambda m, right, s, t: right(s, t) + m.cost(s), "the cost changed"),
    ("cost_difference", lambda m, right, s, t: right(s, t) * (1.00001 if t == 7 else 1), "the cost changed"),
    ("cost_difference", lambda m, right, s, t: math.nan if t == 7 else right(s, t), "nan"),
    ("cost_difference", lambda m, right, s, t: None, "None"),
    ("cost_difference", lambda m, right, s, t: -math.inf, "-inf"),
    ("cost_difference", lambda m, right, s, t: math.inf, "every move"),
    ("cost_difference", lambda m, right, s, t: right(s, t + 1), "IndexError"),
    ("cost", lambda m, right, s: math.nan, "nan"),
    ("log_proposal_ratio", lambda m, right, s, t: math.nan, "nan"),
    ("random_state", lambda m, right, rng: None, "None"),
    ("random_state", lambda m, right, rng: SHARED, "shares memory"),
    ("random_state", into_the_buffer, "shares memory"),
    ("random_state", lambda m, right, rng: right(m.own_rng), "from rng"),
    ("random_transition", lambda m, right, s, rng: np.random.randint(8), "from rng"),
    ("apply_transition", lambda m, right, s, t: right(s.copy(), t), "in place"),
    ("apply_transition", lambda m, right, s, t: np.where(np.arange(8) == t, -s, s), "in place"),
    *((method, touching_the_state, "changed the state") for method in READERS),
    *((method, touching_the_model, "changed the model") for method in (*READERS, "apply_transition", "random_state")),
]


@pytest.mark.parametrize(("method", "body", "words"), FAULTS)
def test_names_the_faulty_method(method, body, words):
    with pytest.raises(AssertionError, match=rf"^Planted\.{method} .*{words}"):
        check_model(spins_with(method, body), steps=40)


@pytest.mark.parametrize("options", [{"scale": 1e-30}, {"scale": 1e30}, {"shift": 1e9}])
def test_finds_a_small_error_at_any_scale(options):
    model = spins_with("cost_difference", lambda m, right, s, t: 1.001 * right(s, t), **options)
    with pytest.raises(AssertionError, match=r"^Planted\.cost_difference"):
        check_model(model, steps=20)
    check_model(model, steps=20, tolerance=options.get("scale", 1))


@attrs.define
class Cached:
    spins: np.ndarray
    field: np.ndarray
    couplings: np.ndarray


class CachedSpins(Spins):
    """Has a cache, a constant that states share with the model, a scratch array and a counter."""

    def __init__(self, dtype=float, stale=False, **options):
        super().__init__(**options)
        self.couplings, self.fields = self.couplings.astype(dtype), self.fields.astype(dtype)
        self.scratch, self.calls, self.stale = self.fields.copy(), 0, stale

    def random_state(self, rng):
        spins = super().random_state(rng).astype(self.fields.dtype)
        return Cached(spins, self.fields + self.couplings @ spins, self.couplings)

    def cost(self, state):
        return float(super().cost(state.spins))

    def random_transition(self, state, rng):
        return rng.integers(len(state.spins))

    def cost_difference(self, state, site):
        self.calls += 1
        self.scratch[:] = -2 * state.spins * state.field
        return float(self.scratch[site])

    def apply_transition(self, state, site):
        flip(state.spins, site)
        if not (self.stale and site == 5):
            state.field += 2 * state.spins[site] * state.couplings[site]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_finds_a_stale_cache(dtype):
    with pytest.raises(AssertionError, match=r"^CachedSpins\.cost_difference .* step [1-9].*apply_transition"):
        check_model(CachedSpins(dtype, stale=True), steps=40)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([np.float32, np.float64]), st.integers(-20, 20), st.sampled_from([0, 1e9]), st.integers(2, 60))
def test_passes_at_any_scale_and_precision(dtype, exponent, shift, n):
    check_model(CachedSpins(dtype, n=n, scale=10.0**exponent, shift=shift * 10.0**exponent), steps=60, walks=2)


@pytest.mark.parametrize(
    "model",
    [Ring([0, 1, math.inf, 2]), Ring([3, 3]), DriftingRing(), tw.ExactKQuadraticModel(np.eye(3), np.ones(3), 3)],
    ids=["forbidden", "flat", "hastings", "one state"],
)
def test_passes_edge_cases(model):
    check_model(model, steps=30)


def test_draws_an_infeasible_start_again():
    check_model(Anywhere([math.inf, 0, 1, math.inf, math.inf]), steps=30)
    with pytest.raises(AssertionError, match=r"^Anywhere\.cost .*no feasible start"):
        check_model(Anywhere([math.inf] * 2))


def test_finds_a_forbidden_move_priced_as_finite():
    class Leaky(Ring):
        def cost_difference(self, state, transition):
            return min(super().cost_difference(state, transition), 99.0)

    with pytest.raises(AssertionError, match=r"^Leaky\.cost_difference .*infinite"):
        check_model(Leaky([0, 1, math.inf]))


def test_refuses_a_class():
    with pytest.raises(TypeError, match="instance"):
        check_model(Ring)
