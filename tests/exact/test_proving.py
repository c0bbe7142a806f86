"""Bounds and proofs as `select_portfolio` gives them."""

import itertools
import logging

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk.engine import Engine, binding, cache, has_numba
from temperwalk.portfolio import selection
from temperwalk.portfolio.exact.proof import Proof
from temperwalk.portfolio.options import Options
from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.search import proving
from temperwalk.portfolio.search.clock import Clock
from temperwalk.portfolio.search.oscillation import FundSearch
from temperwalk.portfolio.search.outcome import Outcome
from temperwalk.portfolio.search.proving import Effort
from temperwalk.runtime.results import NoFeasibleStateError
from tests.exact.problems import Case, moments

N, K = 40, 8
MU, SIGMA, _ = moments(np.random.default_rng(0), N, "plain")
ENGINE = "compiled" if has_numba() else "python"


class NotFirstTwo(tw.Constraint):
    def violation(self, members):
        return (0 in members) and (1 in members)


def select(**options):
    return tw.select_portfolio(MU, SIGMA, K, **{"risk_aversion": 1.0, "engine": "python", "max_sweeps": 2} | options)


def test_a_short_search_pays_for_a_proof_only_if_asked(caplog):
    with caplog.at_level(logging.INFO, "temperwalk.proof"):
        proven, first = select(prove=True), select()
    assert proven.optimal
    assert 0 <= proven.gap <= 1e-6 * abs(proven.objective)
    assert not first.optimal
    assert first.lower_bound == select(prove="never").lower_bound < proven.lower_bound
    assert "gap" in caplog.text


@pytest.mark.parametrize("limits", [{}, {"groups": np.arange(N) % 4, "max_per_group": 2, "include": [3]}])
def test_a_proof_of_equal_weights_starts_from_a_descent(limits):
    seen = []
    proven = select(prove=True, max_sweeps=None, callback=seen.append, top=2, **limits)
    searched = select(prove=True, top=2, **limits)
    assert (proven.method, searched.method) == ("branch and bound", "tempering")
    assert proven.optimal
    assert (proven.selected, proven.runners_up[0].selected) == (searched.selected, searched.runners_up[0].selected)
    assert seen[-1].cost == pytest.approx(proven.objective)


def test_prove_is_checked():
    with pytest.raises(ValueError, match="prove must be True, False or 'never', not 'yes'"):
        select(prove="yes")


def test_a_constraint_of_the_users_own_gets_no_bound():
    with pytest.warns(UserWarning, match="a constraint of your own has no bound"):
        result = select(prove=True, constraints=[NotFirstTwo()])
    assert (result.lower_bound, result.gap, result.optimal) == (None, None, False)


def test_a_fresh_seed_is_drawn_once_for_all_searches(monkeypatch):
    seeds, honest = [], FundSearch.__call__
    monkeypatch.setattr(FundSearch, "__call__", lambda self, given: seeds.append(given.seed) or honest(self, given))
    monkeypatch.setattr(proving, "DEFAULT_WORK", 0)
    assert [select(seed=None, costs=0.0, max_sweeps=None, time_limit=0.05).seed] * 2 == seeds


@pytest.mark.filterwarnings("ignore:.*indefinite")
@pytest.mark.parametrize("seed", range(24))
def test_the_tree_gets_the_problem_that_the_set_models_solve(monkeypatch, seed):
    """Those models enumerate at this size. The tree starts from nothing, on the same problem."""
    rng, problems, solve = np.random.default_rng(seed), [], selection.solve
    mu, sigma, _ = moments(rng, 9, "indefinite" if seed % 4 == 0 else "plain")
    options = {"min_variance": True} if seed % 3 == 0 else {"lam": rng.uniform(0.1, 3)}
    options |= {"min_weight": 0.1, "max_weight": 0.5} if seed % 4 == 1 else {}
    limits = [
        {"groups": np.arange(9) % 3, "max_per_group": 2, "min_per_group": seed % 2},
        {"include": [0], "exclude": [8]},
        {"holdings": [0, 1, 2, 3, 4][: 3 + seed % 3], "max_replacements": 2},
    ]
    options |= {name: value for limit in limits if rng.random() < 0.6 for name, value in limit.items()}
    monkeypatch.setattr(selection, "solve", lambda problem, *rest: problems.append(problem) or solve(problem, *rest))
    result = tw.select_portfolio(mu, sigma, 4, top=3, engine="python", **options)
    proof = Proof.of(problems[0], [], 3)
    proof.close(ENGINE)
    assert result.method == "enumeration"
    assert proof.optimal
    expected = [each.objective for each in (result, *result.runners_up)]
    assert [entry.cost for entry in proof.best.entries] == pytest.approx(expected, rel=2e-6)


def test_the_tree_refutes_a_mandate_whose_relaxation_is_feasible():
    """Two scores of 0 or 2 have no mean near 0.5."""
    n = 80
    mu, sigma, _ = moments(np.random.default_rng(1), n, "plain")
    limit = tw.Exposure(np.arange(n) % 2 * 2.0, 0.4, 0.6)
    problem = tw.fund_problem(mu, sigma, 2, constraints=[limit])
    with pytest.raises(NoFeasibleStateError, match="This is certain") as caught:
        effort(problem, nothing).spend()
    assert caught.value.certain


def nothing(options):
    raise NoFeasibleStateError("no feasible set was found")


def effort(problem: Problem, search, **keywords):
    options = Options(k=problem.most, engine=ENGINE, **keywords)
    return Effort(problem, options, search, Clock(options.time_limit))


def small():
    case = Case("plain", {"mu": MU[:12], "sigma": SIGMA[:12, :12], "k": 4, "risk_aversion": 30.0}, SIGMA[:12, :12], [])
    return (problem := case.problem()), *case.ranking(problem)


def test_the_tree_finds_a_portfolio_where_the_search_finds_none():
    (problem, costs, weights), seen = small(), []
    outcome = effort(problem, nothing, callback=seen.append, top=3).spend()
    assert np.array_equal(outcome.weights, weights[:3])
    assert (outcome.method, outcome.stop_reason) == ("branch and bound", "optimal")
    assert all(later.cost < earlier.cost for earlier, later in itertools.pairwise(seen))
    assert all(each.cost == pytest.approx(problem.objective(each.state.x / 4)) for each in seen)
    assert seen[-1].cost == pytest.approx(costs[0])


def test_both_searches_get_starts_that_can_be_read_only_once(monkeypatch):
    given = []
    monkeypatch.setattr(proving, "DEFAULT_WORK", 1)

    def search(options):
        given.append(list(options.starts))
        nothing(options)

    assert effort(small()[0], search, prove=True, starts=iter([[0, 1, 2, 3]])).spend().stop_reason == "optimal"
    assert given == [[[0, 1, 2, 3]]] * 2


@pytest.mark.parametrize("ending", ["time_limit", "interrupted"])
def test_a_proof_that_is_cut_short_says_why_and_keeps_a_valid_bound(ending):
    problem, costs, weights = small()

    def search(options):
        return Outcome([weights[-1]], "tempering", "max_sweeps")

    def interrupt(improvement):
        raise KeyboardInterrupt

    options = {"time_limit": 1e-9} if ending == "time_limit" else {"callback": interrupt}
    outcome = effort(problem, search, prove=True, max_sweeps=1, **options).spend()
    assert outcome.stop_reason == ending
    assert outcome.lower_bound <= costs[0]


def test_fixed_work_gives_one_result():
    problem = tw.fund_problem(MU, SIGMA, K, risk_aversion=3000)
    proofs = [Proof.of(problem, []) for _ in range(3)]
    for proof in proofs:
        proof.close(ENGINE, 8e6)
    assert not proofs[0].optimal
    assert len({(proof.bound, proof.nodes, proof.best.threshold) for proof in proofs}) == 1


@pytest.mark.skipif(not has_numba(), reason="needs Numba")
def test_fixed_work_gives_the_same_result_before_the_tree_is_compiled(monkeypatch):
    problem = tw.fund_problem(MU, SIGMA, K, risk_aversion=3000)
    warm = Proof.of(problem, [])
    warm.close("compiled", 8e6)
    build = binding.build

    def build_from_an_empty_cache(root, method, may_compile):
        plan, packed = build(root, method, may_compile)
        return attrs.evolve(plan, entry=None), packed

    monkeypatch.setattr(binding, "find_compiled", lambda *_: None)
    monkeypatch.setattr(binding, "build", build_from_an_empty_cache)
    monkeypatch.setattr(Engine, "_compile", lambda *_, may_fork: None)
    monkeypatch.setattr(cache, "add_ticks", lambda *_: None)
    cold = Proof.of(problem, [])
    cold.close("auto", 8e6)
    assert (warm.engine, cold.engine) == ("compiled", "python")
    assert cold.nodes == warm.nodes > 1
    assert (cold.bound, cold.best.threshold) == pytest.approx((warm.bound, warm.best.threshold))


def test_both_engines_prove_the_same_optimum_of_enough_assets_to_vectorise():
    problem = tw.fund_problem(MU, SIGMA, K, risk_aversion=300)
    proofs = {engine: Proof.of(problem, []) for engine in ("python", ENGINE)}
    for engine, proof in proofs.items():
        proof.close(engine)
        assert proof.optimal
    assert proofs[ENGINE].best.threshold == pytest.approx(proofs["python"].best.threshold)
