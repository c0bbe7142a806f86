import csv
import json
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest

import temperwalk as tw
from temperwalk.cli import main
from temperwalk.portfolio.frontiers import frontier as frontiers

MU, SIGMA = {"$A$": 0.3, "B\x1b[31m": 0.2, "=C": 0.1, "D": 0.15}, np.diag([0.09, 0.04, 0.01, 0.03])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "moments.json").write_text(json.dumps({"mu": MU, "sigma": SIGMA.tolist()}))

    def run(*flags):
        status = main(["frontier", "--input", "moments.json", "--k", "2", *flags])
        return status, *capsys.readouterr()

    return run


def test_it_writes_the_functions_frontier_and_a_plot(command, tmp_path):
    status, out, _ = command("--points", "5", "--min-weight", "10%", "--output", "a/f.csv", "--plot", "b/f.png")
    assert status == 0
    assert (tmp_path / "a" / "f.csv").read_bytes() == tw.frontier(MU, SIGMA, 2, 5, min_weight=0.1).as_file("f.csv")
    assert plt.imread(tmp_path / "b" / "f.png").std() > 0
    assert "$A$ 90%, B\\x1b[31m 10%" in out
    assert "\x1b" not in out


def test_json_has_no_infinity(command):
    _, out, _ = command("--risk-aversions", "inf,0", "--exclude", "D", "--json")
    boldest, safest = json.loads(out, parse_constant=pytest.fail)["points"]
    assert (boldest["risk_aversion"], boldest["weights"]) == (0, [0.5, 0.5, 0, 0])
    assert (safest["risk_aversion"], safest["min_variance"], safest["weights"]) == (None, True, [0, 0.5, 0.5, 0])


def test_ctrl_c_keeps_the_points_so_far(command, tmp_path, monkeypatch):
    def select(*problem, **options):
        if len(options["starts"]) == 2:
            raise KeyboardInterrupt
        return tw.select_portfolio(*problem, **options)

    monkeypatch.setattr(frontiers, "select_portfolio", select)
    status, out, _ = command("--output", "f.csv")
    rows = csv.DictReader((tmp_path / "f.csv").read_text().splitlines())
    assert (status, [float(row["risk_aversion"]) for row in rows]) == (130, [0, math.inf])
    assert "2 before the interruption" in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot", "f.gif"], "must end in"),
        (["--output", "./moments.json"], "would overwrite the --input file"),
        (["--output", "f.png", "--plot", "f.png"], "would overwrite the --output file"),
        (["--output", "moments.json/f.csv"], "moments.json/f.csv"),
        (["--output", "f.csv", "--plot", "f.png", "--max-weight", "0.3"], "max_weight 0.3"),
        (["--risk-aversions", "-1,2"], "at least 0"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(command, tmp_path, flags, message):
    status, _, err = command(*flags)
    assert (status, [path.name for path in tmp_path.iterdir()]) == (2, ["moments.json"])
    assert message in err


def test_the_plot_shows_each_frontier_under_its_own_name():
    frontier = tw.frontier(MU, SIGMA, 2, 4)
    ax = tw.plots.frontier({"$K$ = 2": frontier})
    (text,) = ax.get_legend().get_texts()
    assert (text.get_text(), text.get_parse_math()) == ("$K$ = 2", False)
    assert ([frontier.volatilities, frontier.expected_returns] == ax.lines[0].get_xydata().T).all()
    plt.close(ax.figure)
