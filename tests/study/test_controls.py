import collections

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.study import Request, get_method
from tests.study.subclasses import Fees, objective, portfolio, selections


def run(method, model, engine="python", **options):
    return get_method(method).run(model, Request(engine=engine, **options))


class Unlisted(tw.ExactKQuadraticModel):
    def cost_difference(self, state, transition):
        return super().cost_difference(state, transition)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 12), st.integers(0, 10**6), st.sampled_from([1e-8, 1, 1e8]), st.booleans())
def test_one_descent_ends_at_a_local_minimum(n, seed, scale, listed):
    rng, cls = np.random.default_rng(seed), tw.ExactKQuadraticModel if listed else Unlisted
    model = cls(scale * rng.integers(-3, 4, (n, n)) / 10, scale * rng.integers(-3, 4, n) / 10, int(rng.integers(1, n)))
    result = run("descent", model, seed=seed, restarts=1)
    neighbours = [x for x in selections(model) if x @ result.candidate == model.k - 1]
    assert min(objective(model, x) for x in neighbours) >= result.objective - 1e-9 * scale
    assert result.diagnostics["starts"] == 1


def test_random_picks_are_uniform():
    counts = collections.Counter()

    class Counting(tw.ExactKPortfolioModel):
        def assign(self, state, indices):
            counts[frozenset(indices.tolist())] += 1
            super().assign(state, indices)

    def chi_square(observed):
        return ((observed - observed.mean()) ** 2).sum() / observed.mean()

    assert run("random", portfolio(6, 2, Counting), restarts=3).diagnostics["starts"] == 3000
    observed = np.array(list(counts.values()))
    assert len(observed) == 15
    assert chi_square(observed) < 36.1 < chi_square(observed * np.linspace(0.7, 1.3, 15))  # p = 0.001


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("random", portfolio(30, 8)),
        ("descent", portfolio(30, 8)),
        ("descent", portfolio(12, 4, Fees, fees=np.linspace(0, 0.1, 12))),
    ],
)
def test_compiled_controls_take_the_same_course(method, model):
    slow, fast = (run(method, model, engine, seed=2, max_sweeps=30) for engine in ("python", "compiled"))
    assert (slow.candidate.tolist(), slow.diagnostics) == (fast.candidate.tolist(), fast.diagnostics)


@pytest.mark.parametrize("method", ["random", "descent", "tabu"])
def test_a_control_uses_all_its_time(method):
    assert run(method, portfolio(5, 2), time_limit=0.05).status == "time_limit"


def test_exhaustive_search_claims_nothing_when_cut_short():
    result = run("exhaustive", portfolio(30, 10), time_limit=1e-6)
    assert (result.status, result.lower_bound) == ("time_limit", None)


def test_exhaustive_search_refuses_too_many_selections():
    with pytest.raises(ValueError, match="limit of 200,000,000"):
        run("exhaustive", portfolio(40, 20))
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        run("exhaustive", portfolio(30, 10, Fees, fees=np.ones(30)))


@pytest.mark.parametrize("method", ["random", "descent", "tabu", "exhaustive"])
def test_a_cost_of_infinity_is_infeasible(method):
    class Apart(tw.ExactKPortfolioModel):
        """Holds no two neighbours."""

        def cost(self, state):
            return np.inf if (np.diff(state.members) == 1).any() else super().cost(state)

        def cost_difference(self, state, transition):
            others = np.delete(state.selected, transition[0])
            if (abs(others - state.unselected[transition[1]]) == 1).any():
                return np.inf
            return super().cost_difference(state, transition)

    model = portfolio(8, 3, Apart)
    best = min(objective(model, x) for x in selections(model) if not (x[1:] & x[:-1]).any())
    assert best > min(objective(model, x) for x in selections(model))
    assert run(method, model, max_sweeps=40).objective == pytest.approx(best)
