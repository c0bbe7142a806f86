"""An option that can have no effect gives one warning, and one that can gives none."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.cli import main
from temperwalk.integrations.skfolio import ExactKOptimization
from tests.portfolio.support import market, use_method

GROUPS = list("aabbcc")
TYPED = "--mu 1,2,3 --sigma 1,0,0;0,1,0;0,0,1 --k 2"


def warned(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(("function", "more"), [(tw.select_portfolio, ()), (tw.frontier, (4,))])
@pytest.mark.parametrize("options", [{"groups": GROUPS}, {"max_sweeps": 2}, {"runs": 2}, {"workers": 2}], ids=str)
def test_one_warning_names_the_option(function, more, options):
    (message,) = warned(function, *market(6), 2, *more, **options)
    assert message.startswith(f"{next(iter(options))} has no effect")


def test_the_warning_points_at_the_call():
    with ThreadPoolExecutor(1) as pool, pytest.warns(UserWarning, match="(target_cost|executor) has no") as caught:
        tw.select_portfolio(*market(6), 2, target_cost=0, executor=pool)
    assert [each.filename for each in caught] == [__file__] * 2


def test_the_same_options_are_silent_where_they_act(monkeypatch):
    use_method("tempering", monkeypatch)
    options = {"groups": GROUPS, "max_per_group": 1, "max_sweeps": 2, "runs": 2, "engine": "python"}
    assert warned(tw.select_portfolio, *market(6), 2, **options) == []


def test_a_universe_needs_names_to_check():
    returns = np.random.default_rng(0).normal(0, 0.01, (30, 4))
    assert warned(ExactKOptimization(2, universe=range(5)).fit, returns) == [
        "universe has no effect, because nothing is excluded"
    ]
    assert warned(ExactKOptimization(2, universe=range(5), exclude=[4]).fit, returns) == []


@pytest.mark.parametrize(
    ("command", "idle"),
    [
        (f"solve {TYPED} --holdings 0,1 --holdings-column Held", "--holdings-column"),
        (f"solve {TYPED} --groups-sheet Sectors", "--groups-sheet"),
        (f"solve {TYPED} --dropped 7", "--dropped"),
        (f"solve {TYPED} --decimal ,", "--decimal"),
        (f"solve {TYPED} --encoding cp1251", "--encoding"),
        (f"solve {TYPED} --encoding cp1251 --groups groups.csv --groups-column Sector", None),
        (f"frontier {TYPED} --groups groups.csv", "groups"),
        (f"frontier {TYPED} --holdings 0,1", "--holdings"),
        (f"frontier {TYPED} --holdings 0,1 --max-replacements 1", None),
        ("compare --methods exhaustive --start 2020", "--start"),
        ("compare --methods exhaustive --max-sweeps 5", "max_sweeps"),
        ("compare --methods exhaustive --local-restarts 5", "local_restarts"),
        (f"compare --methods exhaustive {TYPED} --reference 1", "reference"),
        (f"compare --methods exhaustive,descent {TYPED} --max-sweeps 1 --engine python", None),
    ],
)
def test_the_command_line_warns_and_goes_on(command, idle, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("groups.csv").write_text("Ticker,Sector\n0,a\n1,a\n2,b\n")
    assert main(command.split()) == 0
    notices = [line.partition(" has no effect")[0] for line in capsys.readouterr().err.splitlines()]
    assert notices == ([f"temperwalk: warning: {idle}"] if idle else [])
