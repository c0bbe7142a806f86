"""Shorts, concentration and limits on trades, against SCIP. TEMPERWALK_POSITION_CASES sets the number of mandates."""

import math
import os

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.portfolio.exact import enumeration
from temperwalk.portfolio.problem.relaxation import is_refuted, relax
from temperwalk.portfolio.search import solving
from temperwalk.runtime.checkpoints import CheckpointError
from tests.portfolio.funds.positions import least_objective, mandate

pytestmark = pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")
CASES = int(os.environ.get("TEMPERWALK_POSITION_CASES", "0"))
ACCURACY = 2e-6  # SCIP's


@pytest.fixture
def enumerated(monkeypatch):
    monkeypatch.setattr(enumeration, "_MOST_CHOSEN_FUND_SETS", 100_000)


@pytest.fixture
def searched(monkeypatch):
    monkeypatch.setattr(solving, "fund_enumeration", lambda problem, top=1: None)


def check(options, **search):
    """Compare a result, or the lack of one, with SCIP's."""
    try:
        portfolio = tw.select_portfolio(**options, **search)
    except ValueError as error:
        least = least_objective(options)
        assert least > -ACCURACY if "above risk_free_rate" in str(error) else least == math.inf
        return
    problem = tw.fund_problem(**options)
    ratio = -portfolio.objective if problem.max_sharpe else 0.0
    expected = 0.0 if problem.max_sharpe else portfolio.objective
    assert least_objective(options, ratio) == pytest.approx(expected, abs=ACCURACY * (1 + ratio))
    assert relax(problem, 4).bound <= portfolio.objective


@pytest.mark.parametrize("seed", range(CASES or 28))
def test_enumeration_finds_the_optimum(seed, enumerated):
    check(mandate(seed, n=5, own_constraint=seed % 5 == 0))


@pytest.mark.parametrize("seed", range(CASES) if CASES else [0, 1, 4, 6, 7, 8])
def test_the_search_finds_the_optimum(seed, searched):
    options = mandate(seed, n=8 if CASES else 6, own_constraint=seed % 5 == 0)
    check(options, prove="never", engine="compiled" if CASES else "python", **({} if CASES else {"max_sweeps": 30}))


@pytest.mark.parametrize(
    "limit", [{"min_trade": 0.12}, {"max_trades": 3}, {"constraints": [tw.Concentration(0.3, 0.35)]}], ids=" ".join
)
def test_every_point_of_a_frontier_is_optimal(limit, enumerated):
    is_growth = np.array([1, 1, 0, 0, 0])
    shared = {
        "mu": np.array([0.15, 0.12, 0.09, 0.05, 0.01]),
        "sigma": 0.005 + np.diag([0.09, 0.06, 0.04, 0.02, 0.01]),
        "k": (3, 5),
        "min_weight": np.full(5, 0.05),
        "max_weight": np.full(5, 0.6),
        "budget": 1.0,
        "holdings": np.array([0.3, 0.0, 0.3, 0.2, 0.2]),
        "benchmark": np.full(5, 0.2),
    }
    others = limit.get("constraints", [])
    relative = [tw.GroupWeight(is_growth, upper=0.15, relative=True)]
    absolute = [tw.Exposure(is_growth, 0.25, 0.55)]  # The benchmark has 40% in that group.
    aversions = [0, 2, 20]
    points = tw.frontier(**shared | limit | {"constraints": others + relative}, risk_aversions=aversions)

    def optima(options):
        return pytest.approx(
            [least_objective(shared | options | {"risk_aversion": a}) for a in aversions], abs=ACCURACY
        )

    objectives = [point.objective for point in points]
    assert objectives == optima(limit | {"constraints": others + absolute})
    assert objectives != optima({"constraints": absolute})
    assert objectives != optima(limit | {"constraints": others})


@pytest.mark.parametrize("seed", range(CASES or 6))
def test_no_feasible_mandate_is_refuted(seed):
    options = mandate(seed)
    if least_objective(options) < math.inf:
        assert not is_refuted(tw.fund_problem(**options))


@pytest.mark.parametrize("seed", [0, 7, 11, 14])
def test_runners_up_are_the_best_with_other_names_or_sides(seed, enumerated):
    options = mandate(seed, n=5)
    portfolio = tw.select_portfolio(**options, top=3)
    found = [portfolio, *portfolio.runners_up]
    for place in 1, 2:
        expected = least_objective(options, other_than=[each.weights for each in found[:place]])
        assert (found[place].objective if place < len(found) else math.inf) == pytest.approx(expected, abs=ACCURACY)


MU = np.array([0.14, 0.13, 0.11, 0.06, 0.01, -0.02])
SIGMA = 0.01 + np.diag([0.06, 0.05, 0.04, 0.03, 0.02, 0.03])
BOUNDS = {"risk_aversion": 2, "min_weight": 0.05, "max_weight": 0.6}
HOLDINGS = {0: 0.2, 2: 0.3, 3: 0.3, 4: 0.02, 5: 0.18}


def test_without_bounds_each_side_has_equal_weights():
    portfolio = tw.select_portfolio(MU, SIGMA, 2, risk_aversion=0.1, short=tw.ShortSide(2, 0.3))
    assert portfolio.weights == pytest.approx([0.65, 0.65, 0, 0, -0.15, -0.15])


def test_shorts_that_are_held_only_to_reach_their_k_get_a_warning():
    with pytest.warns(UserWarning, match="3 of the 3 shorts have the least size possible"):
        tw.select_portfolio(MU, SIGMA, 3, short=tw.ShortSide(3), **BOUNDS | {"risk_aversion": 20})


def test_dollar_neutral_holdings_in_per_cent_are_not_taken_for_weights():
    holdings = np.repeat([1.0, -1.0], 100)
    options = {"short": tw.ShortSide(100, 1.0), "budget": 0, "holdings": dict(enumerate(holdings)), "costs": 0.001}
    with pytest.raises(ValueError, match="not names, amounts or per cents"):
        tw.fund_problem(np.zeros(200), np.eye(200), 100, **options)


def test_a_search_is_no_worse_than_a_start_in_signed_weights(searched):
    options = {"k": 3, "short": tw.ShortSide(2, 0.3), "constraints": [tw.Concentration(0.4, 0.55)], **BOUNDS}
    start = np.array([0.5, 0.4, 0.4, 0, -0.1, -0.2])
    problem = tw.fund_problem(MU, SIGMA, **options)
    portfolio = tw.select_portfolio(MU, SIGMA, **options, starts=[start], max_sweeps=1, engine="python")
    assert portfolio.objective <= problem.objective(start)
    with pytest.raises(ValueError, match="give the start as weights"):
        tw.FundModel(problem).make_state([0, 1, 2, 4, 5])


def test_a_model_of_intervals_keeps_the_contract_of_models():
    problem = tw.fund_problem(MU[:4], SIGMA[:4, :4], (2, 3), short=tw.ShortSide((0, 1), (0, 0.2)), **BOUNDS)
    tw.testing.check_model(tw.FundModel(problem))


def test_a_resumed_search_keeps_its_intervals(tmp_path):
    def solve(sweeps, **options):
        model = tw.FundModel(tw.fund_problem(MU, SIGMA, 3, short=tw.ShortSide(2, 0.3), **BOUNDS))
        return tw.StrategicOscillation(model, engine="python").solve(max_sweeps=sweeps, top=4, **options)

    solve(2, checkpoint=tmp_path / "search")
    assert [each.cost for each in solve(4, checkpoint=tmp_path / "search").top] == [each.cost for each in solve(4).top]


@pytest.mark.parametrize(
    "change",
    [
        {"short": tw.ShortSide((0, 1), (0, 0.3))},
        {"short": tw.ShortSide((0, 1), (0, 0.2), borrow_cost=0.01)},
        {"constraints": [tw.Concentration(0.5, 0.7)]},
        {"budget": 0.99},
        {"min_trade": 0.002},
        {"max_trades": 5},
        {"max_volatility": 0.8},
        {"max_tracking_error": 0.8},
    ],
    ids=lambda change: " ".join(change),
)
def test_a_search_is_not_resumed_under_another_limit(change, tmp_path):
    options = {"short": tw.ShortSide((0, 1), (0, 0.2)), "constraints": [tw.Concentration(0.5, 0.6)], **BOUNDS}
    options |= {"holdings": HOLDINGS, "min_trade": 0.001, "max_trades": 6}
    options |= {"benchmark": np.full(6, 1 / 6), "max_volatility": 0.9, "max_tracking_error": 0.9}

    def solve(options):
        model = tw.FundModel(tw.fund_problem(MU, SIGMA, (3, 5), **options))
        tw.StrategicOscillation(model, engine="python").solve(max_sweeps=1, checkpoint=tmp_path / "search")

    solve(options)
    with pytest.raises(CheckpointError, match=r"another model \(model.problem"):
        solve(options | change)


def test_a_core_of_a_factor_model_holds_both_sides(monkeypatch, searched):
    monkeypatch.setattr("temperwalk.portfolio.problem.problem._MOST_WITHOUT_CORE", 4)
    options = mandate(0) | {"sigma": tw.FactorCovariance(np.full((6, 1), 0.1), SIGMA.diagonal())}
    options["short"] = tw.ShortSide(1, (0, 0.3), np.full(6, 0.01), np.full(6, 0.3), np.full(6, 0.01))
    check(options, max_sweeps=30, engine="python")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"holdings": HOLDINGS, "min_trade": 0.05, "exclude": [4]}, "keeps 'min_trade', 'exclude' together"),
        ({"holdings": HOLDINGS, "max_trades": 1, "k": 3}, "3 names keeps 'max_trades'"),
        ({"constraints": [tw.Concentration(0.1, 0.4)]}, "keeps 'Concentration above 10%'"),
        ({"short": tw.ShortSide(1, (0, 0.1)), "min_return": 0.2}, "'min_return'.*'short total'"),
        ({"short": tw.ShortSide(2, 0.3, max_weight=0.1)}, "short k=2 weights of at most short max_weight 0.1"),
        ({"short": tw.ShortSide(5)}, "need 8 assets"),
        ({"short": tw.ShortSide(2, 30)}, "0.3 means 30%"),
        ({"short": tw.ShortSide(0, 0.3)}, "either is 0 only if the other is"),
        ({"short": tw.ShortSide(2, 0)}, "either is 0 only if the other is"),
        ({"short": tw.ShortSide(2, 0.3), "budget": -0.5}, "leave -0.2 for the long positions"),
        (
            {"constraints": [tw.Concentration(0.3, 0.45)], "k": 3, "min_weight": None, "max_weight": None},
            "3 names in equal weights keeps 'Concentration above 30%'",
        ),
        ({"budget": 0}, "needs short positions"),
        ({"max_trades": 2}, "max_trades needs holdings"),
        ({"holdings": {0: 1.2, 1: -0.2}}, "long only unless short is given"),
        ({"holdings": HOLDINGS, "min_trade": 0.01, "min_weight": None, "max_weight": None}, "equal weights can't stay"),
    ],
)
def test_a_fault_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        tw.select_portfolio(MU, SIGMA, **{"k": (3, 5), **BOUNDS, **options})
