"""A mandate file gives what the same flags give, and forecasts take the place of mean returns."""

import itertools
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from temperwalk.cli import main
from tests.cli.test_funds import ATTRIBUTES, NAMES, PRICES, RETURNS

BASE = 'prices = "data/p.csv"\nk = 2\n'
FORECASTS = dict(zip(NAMES, [0.02, 0.11, 0.05, 0.03, 0.09, 0.04], strict=True))
TYPED = "--mu 0.1,0.3,0.2 --sigma '0.04,0,0;0,0.04,0;0,0,0.04'"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The mandate is in a folder of its own, below the working one."""
    monkeypatch.chdir(tmp_path)
    Path("fund/data").mkdir(parents=True)
    PRICES[NAMES].to_csv("fund/data/p.csv")
    RETURNS[NAMES].to_csv("r.csv")
    ATTRIBUTES.assign(View=pd.Series(FORECASTS)).to_csv("fund/a.csv")
    Path("fund/banned.txt").write_text("EEE\n")

    def run_command(line, mandate=None, command="solve", **saving):
        if mandate is not None:
            Path("fund/m.toml").write_text(mandate, **saving)
            line += " --config fund/m.toml"
        status = main([command, "--json", *shlex.split(line)])
        out, err = capsys.readouterr()
        return (json.loads(out), err) if status == 0 else (status, err)

    return run_command


def outcome(ran):
    result, err = ran
    assert isinstance(result, dict), err
    return {key: result[key] for key in ("weights", "objective", "limits", "trades")}


def test_native_values_give_what_the_flags_do(run):
    mandate = """
        prices = ["data/p.csv"]
        start = 2022-03-01
        shrinkage = true
        log-returns = false
        k = [2, 4]
        risk_aversion = 3
        attributes = "a.csv"
        exclude = ["banned.txt", "BBB"]
        holdings = { AAA = 0.5, FFF = "50%" }
        costs = { Gappy = "20bp" }
        min-exposure = { ESG = 65 }
        out = "new.csv"
        [max-group-weight]
        Sector = 0.7
        Country.UK = "30%"
    """
    flags = """--prices fund/data/p.csv --start 2022-03-01 --shrinkage --k 2-4 --risk-aversion 3 --attributes fund/a.csv
        --exclude EEE,BBB --holdings AAA=0.5,FFF=0.5 --costs Gappy=20bp --min-exposure ESG=65
        --max-group-weight Sector=0.7 Country:UK=30%"""
    expected = outcome(run(flags))
    assert outcome(run("", mandate)) == expected
    assert len(pd.read_csv("fund/new.csv")) == len(expected["weights"])
    assert outcome(run("", mandate, encoding="utf-8-sig", newline="\r\n")) == expected


@pytest.mark.parametrize(
    ("mandate", "flags", "same"),
    [
        (BASE + 'exclude = ["AAA", "EEE"]', "--k 3 --exclude BBB", "--prices fund/data/p.csv"),
        (BASE + "max-sharpe = true\nrisk-free-rate = 0.01", "--lam 9", "--prices fund/data/p.csv --k 2"),
        (BASE + "lam = 0", "--min-variance", "--prices fund/data/p.csv --k 2"),
        (BASE + "shrinkage = true", "--returns r.csv", "--k 2 --shrinkage"),
        (BASE + "shrinkage = true", TYPED, "--k 2"),
        ("mu = [0.1, 0.3]\nsigma = [[0.04, 0], [0, 0.04]]\nk = 1", "--returns r.csv", "--k 1"),
        ("mu = [0.1, 0.3, 0.2]\nsigma = [[0.04, 0, 0], [0, 0.04, 0], [0, 0, 0.04]]", "--k 1", TYPED),
        (
            BASE + 'track = "AAA"\nattributes = "a.csv"',
            "--benchmark Size",
            "--prices fund/data/p.csv --k 2 --attributes fund/a.csv",
        ),
    ],
)
def test_flags_override_the_file(run, mandate, flags, same):
    assert outcome(run(flags, mandate)) == outcome(run(f"{flags} {same}"))


def test_a_key_can_be_left_out(run):
    mandate = BASE + 'shrinkage = true\nmax_sharpe = true\nlam = 2\nout = "new.csv"'
    expected = outcome(run("--prices fund/data/p.csv --k 2 --lam 2"))
    assert outcome(run("--no-shrinkage --no-max-sharpe --no-out", mandate)) == expected
    assert not Path("fund/new.csv").exists()
    assert "has no key 'shrinkge'" in run("--no-shrinkge", mandate)[1]


@pytest.mark.parametrize(("flags", "mandate"), [("--prices r.csv --k 2 --no-repair", None), ("--repare", BASE)])
def test_an_unknown_flag_is_refused(run, capsys, flags, mandate):
    with pytest.raises(SystemExit):
        run(flags, mandate)
    assert f"unrecognized arguments: {flags.split()[-1]}" in capsys.readouterr().err


def test_a_flag_at_its_default_overrides_too(run):
    assert [run(flags, BASE + "seed = 7")[0]["seed"] for flags in ("", "--seed 0")] == [7, 0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("max_wieght = 0.5", ["'max_wieght'", "the nearest is 'max-weight'"]),
        ('config = "other.toml"', ["'config' isn't a key"]),
        ("max-weight = 5%", ["line 3", '"5%"']),
        ("max-weight = 0.6\nmax_weight = 0.7", ["the same key"]),
        ('max-weight = "lots"', ["sets max-weight"]),
        ("max_turnover = -1", ["sets max_turnover"]),
        ('seed = "one"', ["seed: invalid int"]),
        ("seed = true", ["seed: expected a number"]),
        ("seed = [1, 2]", ["seed: it takes one value"]),
        ("seed = { a = 1 }", ["seed: it takes no table"]),
        ('repair = "yes"', ["repair: it takes true or false"]),
        ('groups = "none.csv"', ["none.csv", "sets groups"]),
        ("lam = 1\nmin-variance = true", ["lam and min-variance exclude each other"]),
    ],
)
def test_an_error_names_the_key_and_the_file(run, line, words):
    status, err = run("", BASE + line)
    assert status == 2
    assert all(word in err for word in ["fund/m.toml", *words]), err


def test_the_file_is_never_overwritten(run):
    Path("fund/m.csv").write_text(text := BASE + 'out = "m.csv"')
    assert "would overwrite the --config file" in run("--config fund/m.csv")[1]
    assert Path("fund/m.csv").read_text() == text


def test_one_file_serves_both_commands(run):
    mandate = BASE + 'lam = 2\nout = "held.csv"\nrisk-aversions = [1, inf]\noutput = "points.csv"'
    assert "doesn't use 'risk-aversions', 'output'" in run("", mandate)[1]
    held = Path("fund/held.csv").read_text()
    assert "doesn't use 'lam', 'out'" in run("", mandate, "frontier")[1]
    assert list(pd.read_csv("fund/points.csv").risk_aversion) == [1, np.inf]
    assert Path("fund/held.csv").read_text() == held


@pytest.mark.parametrize(
    "line", ['mu = "mu.csv"', 'mu = "View"\nattributes = "a.csv"', 'mu = "a.csv"\nmu-column = "View"', "[mu]\n{pairs}"]
)
def test_forecasts_are_matched_by_name_and_risk_is_estimated(run, line):
    rows = [f"{name.lower()},{100 * value}" for name, value in reversed(FORECASTS.items())]
    Path("fund/mu.csv").write_text("\n".join(["Ticker,Forecast (%)", *rows, "ZZZ,50"]))
    pairs = "\n".join(f'"{name}" = {value}' for name, value in FORECASTS.items())
    mu, sigma = pd.Series(FORECASTS), 52 * RETURNS.cov()
    sets = map(list, itertools.combinations(NAMES, 2))
    least = min(4 * sigma.loc[each, each].sum().sum() - mu[each].sum() for each in sets)
    result, err = run("", BASE + line.format(pairs=pairs))
    assert (result["objective"], err) == (pytest.approx(least), "")
    assert any("from 2.00% to 11.00% a year" in note for note in result["notes"])


def test_forecasts_that_are_missing_unnamed_or_in_per_cent_are_refused(run):
    assert "no forecast for '0700', '=A1', 'EEE', 'FFF' (it has 'EE'" in run("--mu AAA=1%,BBB=2%,EE=3%", BASE)[1]
    others = "--exclude 0700,=A1,EEE,FFF"
    assert run(f"--mu AAA=1%,BBB=2% {others}", BASE)[0]["expected_return"] == pytest.approx(0.015)
    assert "from 500.00% to 800.00% a year" in run(f"--mu AAA=5,BBB=8 {others}", BASE)[1]
    assert "a file of names and forecasts" in run("--mu 0.1,0.1,0.1,0.1,0.1,0.1", BASE)[1]
