"""The examples run as scripts, and their models agree with enumeration."""

import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import temperwalk as tw
from examples import (
    custom_acceptance,
    cvar,
    index_tracker,
    quadratic_assignment,
    quarterly_rebalance,
    travelling_salesman,
    uncompiled_model,
)
from examples.quadratic_assignment import QuadraticAssignment, read_qaplib
from examples.travelling_salesman import TravellingSalesman, distances_between, read_tsplib
from temperwalk.cli import main

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TSPLIB = (
    "NAME: box\nDIMENSION : 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n3 2.5 6\n2 2.5 0\n4 0 6e0\nEOF\n"
)
QAPLIB = "2\n\n1 2\n3 4\n\n5 6\n8 7\n"


@pytest.mark.parametrize(("example", "start"), [(travelling_salesman, "length"), (quadratic_assignment, "cost")])
def test_scripts_run_on_their_own_data(example, start):
    command = [sys.executable, example.__file__, "--seconds", "0.05"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.startswith(start)


@pytest.mark.parametrize(
    ("example", "text", "answer"),
    [(travelling_salesman, TSPLIB, "length 18"), (quadratic_assignment, QAPLIB, "cost 61")],
)
def test_scripts_take_a_file(example, text, answer, tmp_path, capsys):
    path = tmp_path / "instance"
    path.write_text(text.lower(), encoding="utf-8-sig", newline="\r\n")
    example.main([str(path), "--seconds", "0.05"])
    assert capsys.readouterr().out.splitlines()[0] == answer
    path.write_text(text[:-8])
    with pytest.raises(SystemExit):
        example.main([str(path)])
    assert " hold" in capsys.readouterr().err


def test_other_kinds_of_distance_are_refused(tmp_path):
    (tmp_path / "globe.tsp").write_text(TSPLIB.replace("EUC_2D", "GEO"))
    with pytest.raises(ValueError, match="EUC_2D, not 'GEO'"):
        read_tsplib(tmp_path / "globe.tsp")
    with pytest.raises(ValueError, match="symmetric"):
        TravellingSalesman(np.arange(9).reshape(3, 3))


def test_public_files_are_read(shared):
    folder = Path(shared, "data", "perm")
    assert read_tsplib(folder / "berlin52.tsp")[0, 1] == 666
    assert read_tsplib(folder / "kroA100.tsp").shape == (100, 100)
    assert np.shape(read_qaplib(folder / "nug30.txt")) == (2, 30, 30)


def test_the_shortest_tour_is_found():
    d = distances_between(np.random.default_rng(1).random((7, 2)))
    least = min(sum(d[tour[i - 1], tour[i]] for i in range(7)) for tour in itertools.permutations(range(7)))
    result = tw.ParallelTempering(TravellingSalesman(d), engine="python").solve(max_sweeps=60)
    assert result.cost == pytest.approx(least)


def test_the_cheapest_asymmetric_assignment_is_found():
    f, d = np.random.default_rng(1).normal(size=(2, 5, 5))
    pairs = list(itertools.product(range(5), repeat=2))
    least = min(sum(f[a, b] * d[p[a], p[b]] for a, b in pairs) for p in itertools.permutations(range(5)))
    result = tw.ParallelTempering(QuadraticAssignment(f, d), engine="python").solve(max_sweeps=60)
    assert result.cost == pytest.approx(least)


def test_barkers_rule_finds_the_ground_state_in_every_solver():
    j = custom_acceptance.spin_glass().j
    least = min(s @ j @ s for s in np.array(list(itertools.product([-1, 1], repeat=len(j)))))
    done = subprocess.run([sys.executable, custom_acceptance.__file__], capture_output=True, text=True, check=True)
    assert [float(line.split()[1]) for line in done.stdout.splitlines()] == pytest.approx([least] * 3)


def test_the_timetable_runs_without_compiling():
    done = subprocess.run([sys.executable, uncompiled_model.__file__], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("0 clashes, on the python engine")
    with pytest.raises(tw.CompileError):
        model = uncompiled_model.Timetable(uncompiled_model.CLASHES, "ABC")
        tw.ParallelTempering(model, engine="compiled").solve(max_sweeps=1)


def test_the_tracker_keeps_its_mandate_and_reports_its_true_error(capsys):
    weights = index_tracker.main().weights
    prices = tw.read_prices(index_tracker.PRICES).iloc[:105]
    stocks, held = weights[:80], weights[weights > 0]
    assert weights[80] == 0
    assert 10 <= len(held) <= 15
    assert 0.03 - 1e-9 < held.min() < held.max() < 0.12 + 1e-9
    assert abs(stocks.reshape(10, 8).sum(axis=0) - 0.12).max() < 0.04 + 1e-9
    error = (prices.pct_change() @ stocks - prices.mean(axis=1).pct_change()).std() * 52**0.5
    assert f"Tracking error: {error:.2%} on the fitted" in capsys.readouterr().out


def test_each_rebalance_trades_from_the_drifted_weights_within_its_limit():
    portfolios, prices = quarterly_rebalance.main(), tw.read_prices(quarterly_rebalance.PRICES).to_numpy()
    assert len(portfolios) == 4
    for week, (before, after) in zip((104, 117, 130), itertools.pairwise(portfolios), strict=True):
        grown = before.weights * prices[week + 13] / prices[week]
        traded = abs(after.weights - grown / grown.sum()).sum()
        assert 0 < traded < 0.3 + 1e-9
        assert after.trading_cost == pytest.approx(0.004 * traded)


def test_the_cvar_model_finds_the_best_of_all_sets(capsys):
    returns = np.random.default_rng(2).standard_t(3, (50, 9)) * 0.02

    def objective(members):
        """By Rockafellar and Uryasev's formula, whose minimum lies at one of the losses."""
        losses = -returns[:, members].mean(axis=1)
        return losses.mean() + 0.5 * min(z + np.maximum(losses - z, 0).mean() / 0.05 for z in losses)

    best = min(itertools.combinations(range(9), 3), key=objective)
    result = tw.ParallelTempering(cvar.MeanCVaR(returns, 3, 0.5), engine="python").solve(max_sweeps=20)
    assert (tuple(result.state.members), result.cost) == (best, pytest.approx(objective(best)))
    assert set(best) != set(returns.mean(axis=0).argsort()[-3:])
    cvar.main(engine="python", seconds=0.05)
    assert capsys.readouterr().out.count("SYN") == 8


def test_the_long_short_book_keeps_its_mandate(capsys):
    briefly = "--engine", "python", "--time-limit", "2"  # Any portfolio that is found has to keep the limits.
    assert main(["solve", "--config", str(EXAMPLES / "long_short_fund.toml"), *briefly, "--json"]) == 0
    stocks = pd.read_csv(EXAMPLES / "synthetic_attributes.csv", index_col=0, comment="#")
    weights = pd.Series(json.loads(capsys.readouterr().out)["weights"]).reindex(stocks.index, fill_value=0.0)
    longs, shorts = weights[weights > 0], -weights[weights < 0]
    assert (len(longs), len(shorts)) == (15, 6)
    assert (longs.sum(), shorts.sum()) == pytest.approx((1.3, 0.3))
    assert longs.between(0.02 - 1e-9, 0.12 + 1e-9).all()
    assert shorts.between(0.02 - 1e-9, 0.06 + 1e-9).all()
    assert abs(stocks.Beta @ weights - 1) < 0.05 + 1e-9
    assert weights.groupby(stocks.Sector).sum().between(-1e-9, 0.25 + 1e-9).all()


def test_the_ucits_orders_lead_to_shares_that_keep_the_rule(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples")
    assert main(["solve", "--config", str(folder / "ucits_fund.toml")]) == 0
    prices = tw.read_prices(folder / "synthetic_prices.csv").iloc[-1]
    held = pd.read_csv(folder / "synthetic_holdings.csv", index_col=0, comment="#").Quantity
    orders = pd.read_csv(folder / "ucits_orders.csv", index_col="asset")
    values = (orders.shares_after.combine_first(held) * prices).dropna()
    weights = values / (held * prices).sum()
    assert 16 <= (weights > 0).sum() <= 20
    assert 0.99 < weights.sum() <= 1
    assert weights.max() <= 0.1
    assert weights[weights > 0.05].sum() <= 0.4
