"""The commands use the cores that are available."""

import json
import threading
from pathlib import Path

import pytest

from temperwalk.cli import flags, main
from temperwalk.runtime import loop
from temperwalk.runtime.runner import ChunkedRunner

EXAMPLES = Path(__file__).parents[2] / "examples"
PRICES = "--prices", EXAMPLES / "synthetic_prices.csv"
SEARCH = "search", EXAMPLES / "petersen.txt"


@pytest.fixture
def command(capsys, monkeypatch):
    """Return a command's report on a machine with so many cores, its runs, and those that a thread advanced."""
    advance = ChunkedRunner.advance

    def run(cores, *words, engine="python"):
        runs, threaded = set(), set()

        def watched(runner):
            runs.add(runner.run)
            if threading.current_thread() is not threading.main_thread():
                threaded.add(runner.run)
            advance(runner)

        monkeypatch.setattr(ChunkedRunner, "advance", watched)
        monkeypatch.setattr(flags, "usable_cores", lambda: cores)
        monkeypatch.setattr(loop, "_THREADS_AFTER", 0.0)
        monkeypatch.setattr(loop, "_ADDING_SHARE", 100.0)  # A busy machine is slow to set up runs.
        assert main([*map(str, words), "--engine", engine, "--json"]) == 0
        out, err = capsys.readouterr()
        assert "no effect" not in err
        return json.loads(out), len(runs), len(threaded)

    return run


def test_without_a_time_limit_the_cores_change_nothing(command):
    alone, _, alone_threaded = command(1, *SEARCH, engine="compiled")
    shared, runs, threaded = command(7, *SEARCH, engine="compiled")
    assert (alone_threaded, runs, threaded) == (0, 4, 4)
    assert all(alone[key] == shared[key] for key in ("configuration", "proposals", "stop_reason"))


def test_with_a_time_limit_each_core_gets_a_run(command):
    assert command(3, *SEARCH, "--time-limit", 0.5, engine="compiled")[1:] == (3, 3)
    assert command(3, *SEARCH, "--time-limit", 0.05, "--workers", 1, engine="compiled")[1:] == (1, 0)


def test_python_keeps_all_the_time_for_one_run(command):
    assert command(8, *SEARCH, "--time-limit", 0.05)[1:] == (1, 0)


def test_a_checkpoint_resumes_on_other_cores(command, tmp_path):
    words = *SEARCH, "--time-limit", 0.4, "--checkpoint", tmp_path / "search.npz"
    reports, runs, _ = zip(*(command(cores, *words, engine="compiled") for cores in (2, 1, 3)), strict=True)
    assert runs[0] == 2 and runs[1] <= 2 and runs[2] == 3
    assert reports[0]["proposals"] < reports[1]["proposals"] < reports[2]["proposals"]


@pytest.mark.parametrize(
    "words",
    [
        (*SEARCH, "--max-sweeps", 2),
        ("solve", *PRICES, "--k", 2),
        ("solve", *PRICES, "--k", 10, "--time-limit", 0.05),
        ("frontier", *PRICES, "--k", 2, "--points", 2),
    ],
)
def test_idle_cores_cause_no_warning(command, words):
    assert command(8, *words)[2] == 0
