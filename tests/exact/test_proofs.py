"""Bounds and proofs against enumeration."""

import itertools
import math
import sys

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk.engine import has_numba
from temperwalk.portfolio.exact import proof as proofs
from temperwalk.portfolio.exact.bounds import closed_gap, tangent_bound
from temperwalk.portfolio.exact.diagonal import leaves_convex, positive_diagonal, raised, safe_diagonal
from temperwalk.portfolio.exact.proof import Proof
from temperwalk.portfolio.exact.tree import Tree
from temperwalk.portfolio.problem.relaxation import relax
from tests.exact.problems import KINDS, Case, faults, moments, started, trial

ENGINE, SHARE = ("compiled", 1) if has_numba() else ("python", 20)


def failures(seeds, equal, engine=ENGINE, n=None):
    return {seed: found for seed in seeds if (found := trial(seed, equal, engine, n))}


@pytest.mark.parametrize("first", [0, 500, 1000, 1500])
def test_equal_weights_agree_with_enumeration(first):
    assert not failures(range(first, first + 500 // SHARE), True)


def test_chosen_weights_agree_with_enumeration():
    assert not failures(range(56 // SHARE), False)


def test_weights_are_best_where_rounding_has_made_a_singular_matrix_concave():
    assert not failures([163, 459, 499], False)


def test_names_that_are_all_alike_get_no_diagonal():
    assert not failures([13447, 20816, 24589], True)


def test_a_portfolio_with_no_risk_and_no_return_is_proven():
    assert not failures([829, 909], False)


def test_passes_with_a_rising_cutoff_agree_with_enumeration(monkeypatch):
    monkeypatch.setattr(proofs, "_FIRST_PASS_WORK", 1)
    assert not failures(range(50 // SHARE), True, n=16)
    assert not failures(range(200, 200 + 10 // SHARE), False)


def test_the_python_engine_agrees_with_enumeration():
    assert not failures(range(11), True, "python", 7)
    assert not failures(range(4), False, "python", 5)


@pytest.mark.parametrize("equal", [True, False])
def test_a_bound_that_is_slightly_too_high_is_caught(monkeypatch, equal):
    """The lift is two hundred-thousandths of the programme's unit, and two sets differ by less."""
    mu = np.array([0.2, 0.1, 0.1 - 3e-6, 0.0, -0.1])
    options = {"mu": mu, "sigma": 0.01 * np.eye(5), "k": 2, "risk_aversion": 1.0}
    case = Case("plain", options | ({} if equal else {"min_weight": 0.4}), options["sigma"], [])
    costs, weights = case.ranking(problem := case.problem())

    def found():
        proof = Proof.of(problem, [weights[1]])
        proof.close("python")
        return faults(proof, costs, weights, case.sigma)

    assert not found()
    honest = Tree._lagrangian
    monkeypatch.setattr(Tree, "_lagrangian", lambda tree: honest(tree) + 2e-5)
    assert "a false proof" in found()


def test_taking_an_indefinite_matrix_for_convex_is_caught(monkeypatch):
    monkeypatch.setattr(proofs, "safe_diagonal", lambda matrix: np.zeros(len(matrix)))
    seeds = range(KINDS.index("negative"), 1000, len(KINDS))
    assert any("a false proof" in trial(seed, True, ENGINE) for seed in seeds)


def test_mandates_agree_with_an_independent_solver():
    pytest.importorskip("cvxpy")
    from tests.portfolio.funds.oracle import mandate, optimum

    for seed in [*range(7 // SHARE), 130]:  # In the last, a leaf's warm start fails.
        if not (options := mandate(seed)).get("max_sharpe"):
            problem = tw.fund_problem(**options)
            proof, least = Proof.of(problem, []), problem.multiple * optimum(options)
            proof.close(ENGINE)
            assert proof.optimal, seed
            assert proof.best.threshold == pytest.approx(least, rel=1e-5, abs=1e-7), seed
            assert proof.lower_bound <= least + 1e-7, seed


def test_poor_weights_for_the_best_set_are_replaced():
    problem = tw.fund_problem([0.2, 0.1, -1, -1], np.eye(4), 2, risk_aversion=1, min_weight=0.1)
    proof = Proof.of(problem, [np.array([0.1, 0.9, 0, 0])], top=2)
    proof.close(ENGINE)
    assert proof.optimal
    assert proof.best.entries[0].state == pytest.approx([0.525, 0.475, 0, 0])
    assert proof.best.entries[1].state[1] == 0


def test_an_asset_that_is_not_held_does_not_widen_the_closed_gap():
    problem = tw.fund_problem(np.zeros(4), np.diag([1e-8, 2e-8, 3e-8, 1e8]), 2, min_variance=True)
    poor = np.array([0, 0.5, 0.5, 0])
    assert closed_gap(problem, poor) == pytest.approx(1e-6 * problem.objective(poor), abs=0)


def test_an_objective_of_exactly_0_is_proven():
    sigma = np.pad(moments(np.random.default_rng(0), 2, "plain")[1], (3, 0))
    trading = {"holdings": np.array([0.5, 0.5, 0, 0, 0]), "costs": 0.01, "max_trades": 2}
    proof = Proof.of(tw.fund_problem(np.zeros(5), sigma, 2, risk_aversion=1.0, min_weight=0.1, **trading), [])
    proof.close("python")
    assert proof.optimal
    assert -1e-10 < proof.lower_bound <= 0


@pytest.mark.parametrize("equal", [True, False])
def test_ctrl_c_at_any_line_leaves_a_valid_bound(equal):
    def interrupting(lines):
        def trace(frame, event, _):
            if "exact" not in frame.f_code.co_filename or frame.f_code.co_name == "close":
                return None
            if event == "line" and next(lines) == 0:
                raise KeyboardInterrupt
            return trace

        return trace

    endings, rng, tracing = [], np.random.default_rng(0), sys.gettrace()
    for seed in range(22 if equal else 8):
        case = Case.of(seed, equal, 5)
        costs, weights = case.ranking(problem := case.problem())
        for _ in range(3):
            proof = started(problem, weights, rng)
            sys.settrace(interrupting(itertools.count(-int(10 ** rng.uniform(1.7, 4)))))
            try:
                endings.append(proof.close("python")[0])
            finally:
                sys.settrace(tracing)
            assert not faults(proof, costs, weights, case.sigma), seed
    assert endings.count("interrupted") > len(endings) / 3


def test_first_bounds_hold_at_any_portfolio():
    for seed in range(150):
        case = Case.of(seed, True)
        costs, weights = case.ranking(problem := case.problem())
        if len(costs):
            bounds = [tangent_bound(problem, each) for each in weights[[0, len(costs) // 2, -1]]]
            bounds += [tangent_bound(attrs.evolve(problem, convex=case.kind == "factors"), weights[0])]
            bounds += [relax(problem).bound] if case.kind == "factors" else []
            assert max(bounds) <= costs[0] + 1e-13 * abs(costs[0]), seed


def test_no_sharpe_ratio_is_above_its_bound():
    finite, sets = 0, np.array([x for x in itertools.product([0, 1 / 3], repeat=7) if np.count_nonzero(x) == 3])
    for seed in range(100):
        mu, sigma, given = moments(np.random.default_rng(seed), 7, ("plain", "factors", "mixed", "rounded")[seed % 4])
        problem = tw.fund_problem(mu, given, 3, max_sharpe=True, risk_free_rate=0.01)
        costs = (0.01 - sets @ mu) / np.sqrt(np.einsum("si,ij,sj->s", sets, sigma, sets).clip(1e-300))
        bounds = [tangent_bound(problem, each) for each in sets[[costs.argmin(), 0, 20]]]
        assert max(bounds) <= costs.min(), seed
        finite += max(bounds) > -math.inf
    assert finite > 30


@pytest.mark.filterwarnings("ignore:.*indefinite")
def test_a_large_matrix_is_not_taken_for_convex():
    """Its one negative direction is among names that the quick test of definiteness passes over."""
    sigma, trio = np.eye(601), np.ix_([1, 3, 5], [1, 3, 5])
    sigma[trio] = 1.501 * np.eye(3) - 0.501
    problem = tw.fund_problem(np.zeros(601), sigma, 3, min_variance=True)
    assert tangent_bound(problem, np.isin(np.arange(601), [0, 2, 4]) / 3) <= sigma[trio].sum() < 0


@pytest.mark.parametrize("kind", KINDS)
def test_diagonals_leave_the_matrix_convex(kind):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        matrix = moments(rng, 12, kind)[1]
        diagonals, size = [safe_diagonal(matrix)], np.abs(matrix).max()
        if size:
            diagonals += [raised(matrix, diagonals[0] - size / 20, rng.random(12), 1e-3 * size, positive=False)]
            if (inside := positive_diagonal(matrix, size)) is not None:
                diagonals += [inside, raised(matrix, inside, rng.random(12), 1e-3 * size, positive=True)]
                assert diagonals[-1].min() > 0
            assert not leaves_convex(matrix, np.full(12, np.linalg.eigvalsh(matrix)[0] + 1e-12 * size))
        assert all(np.linalg.eigvalsh(matrix - np.diag(each))[0] >= 0 for each in diagonals)
