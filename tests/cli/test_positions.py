"""The flags for shorts, concentration, trades and relative limits give what the keywords do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import temperwalk as tw
from tests.cli.test_funds import ATTRIBUTES, NAMES, RETURNS, run, solve  # noqa: F401

MU, SIGMA = 52 * RETURNS[NAMES].mean(), 52 * RETURNS[NAMES].cov()
BOUNDED = "--min-weight 5% --max-weight 90%"
SHORT = "--short-k 1 --short-total 10%-30% --short-min-weight 5% --short-max-weight 25% --borrow-cost Cost"
SIDE = tw.ShortSide(1, (0.1, 0.3), 0.05, 0.25, ATTRIBUTES["Cost (bps)"] / 1e4)
INDEX = ATTRIBUTES.Size / 1000
HELD = {"holdings": {"AAA": 0.5, "BBB": 0.3, "FFF": 0.2}}


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        (SHORT, {"short": SIDE}),
        (f"{SHORT} --budget 0", {"short": SIDE, "budget": 0}),
        ("--budget 90%", {"budget": 0.9}),
        ("--concentration 30%,45%", {"constraints": tw.Concentration(0.3, 0.45)}),
        ("--holdings AAA=50%,BBB=30%,FFF=20% --min-trade 25%", HELD | {"min_trade": 0.25}),
        ("--holdings AAA=50%,BBB=30%,FFF=20% --max-trades 2", HELD | {"max_trades": 2}),
        (
            "--benchmark Size --min-relative-group-weight Sector=-1% --max-relative-exposure ESG=-5",
            {
                "benchmark": INDEX,
                "constraints": [
                    tw.GroupWeight(ATTRIBUTES.Sector, -0.01, relative=True),
                    tw.Exposure(ATTRIBUTES.ESG, upper=-5, relative=True),
                ],
            },
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_flags_give_what_keywords_do(solve, flags, keywords):  # noqa: F811
    result = solve(f"--k 3 --risk-aversion 5 {BOUNDED} --attributes a.csv {flags}")
    shared = {"risk_aversion": 5, "min_weight": 0.05, "max_weight": 0.9}
    expected = tw.select_portfolio(MU, SIGMA, 3, **shared, **keywords)
    free = tw.select_portfolio(MU, SIGMA, 3, **shared, benchmark=keywords.get("benchmark"))
    assert pd.Series(result["weights"]).reindex(NAMES, fill_value=0).to_numpy() == pytest.approx(expected.weights)
    assert not np.allclose(expected.weights, free.weights)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--borrow-cost 1%", "--borrow-cost needs --short-k"),
        ("--budget 0", "give --short-k"),
        ("--short-k 1 --short-total 30%-10%", "must start with the least"),
        ("--concentration 5%", "a threshold and a total"),
        ("--concentration 5,40", "0.05 means 5%"),
        ("--attributes a.csv --max-relative-exposure ESG=1", "needs the weights of a --benchmark"),
    ],
)
def test_flags_that_make_no_sense_are_refused(run, flags, words):  # noqa: F811
    status, _, err = run(f"--k 3 {flags}")
    assert (status, words in err) == (2, True), err


def test_a_frontier_has_signed_weights_and_pays_for_borrowing(run, solve):  # noqa: F811
    line = f"--k 2 {BOUNDED} --attributes a.csv {SHORT} --budget 0 --points 4"
    points = solve(f"{line} --output f.csv", "--prices p.csv", "frontier")["points"]
    weights = np.array([point["weights"] for point in points])
    assert weights.sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert ((weights < 0).sum(axis=1) == 1).all()
    table = pd.read_csv("f.csv")
    assert table.filter(like="weight:").min(axis=1).to_numpy() == pytest.approx(weights.min(axis=1))
    net = weights @ MU + np.minimum(weights, 0) @ SIDE.borrow_cost
    assert table.net_return.to_numpy() == pytest.approx(net)
    free = tw.ShortSide(1, (0.1, 0.3), 0.05, 0.25)
    safest = tw.select_portfolio(MU, SIGMA, 2, min_variance=True, min_weight=0.05, short=free, budget=0)
    assert weights[-1] == pytest.approx(safest.weights)
    assert " -25%" in run(line, "--prices p.csv", "frontier")[1]


def test_a_holdout_measures_signed_weights(solve):  # noqa: F811
    line = f"--k 2 {BOUNDED} --attributes a.csv {SHORT} --holdout 2023-03"
    result = solve(line)
    later = RETURNS.loc["2023-03":, list(result["weights"])] @ pd.Series(result["weights"])
    assert min(result["weights"].values()) < 0
    assert result["holdout"]["volatility"] == pytest.approx(later.std() * 52**0.5)
    refitted = solve(f"{line} --out new.csv")
    assert refitted["holdout"]["volatility"] == pytest.approx(result["holdout"]["volatility"])
    assert pd.read_csv(Path("new.csv")).weight.tolist() == pytest.approx(list(refitted["weights"].values()))
    assert solve(f"{line} --holdings new.csv")["turnover"] == pytest.approx(0, abs=1e-6)
