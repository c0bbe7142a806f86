"""Shorts, concentration and limits on trades, against SCIP. TEMPERWALK_POSITION_CASES sets the number of mandates."""

import math
import os

import pytest

import temperwalk as tw
from temperwalk.portfolio.exact import enumeration
from temperwalk.portfolio.problem.relaxation import is_refuted, relax
from temperwalk.portfolio.search import solving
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
