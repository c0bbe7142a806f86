import csv
import json
from pathlib import Path

import pytest

from temperwalk.cli import main

PROBLEM = ["--mu", "0.08,0.12,0.10", "--sigma", "0.04,0.01,0;0.01,0.09,0.01;0,0.01,0.06", "--lam", "4", "--k", "2"]
FIELDS = {
    *("method", "problem_id", "budget_seconds", "elapsed_seconds", "overrun_seconds", "status", "candidate"),
    *("objective", "candidate_seconds", "incumbents", "solver_status", "error", "worker_exitcode"),
    *("invalid_candidates", "late_candidates", "timings", "solver_diagnostics"),
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: (main(["budget", *PROBLEM, *words.split()]), *capsys.readouterr())


def test_the_baseline_completes_on_an_empty_cache(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    status, out, _ = run("--method parallel-tempering --seed 0 --budget-seconds 10 --out new/result.json")
    result = json.loads(out)
    assert (status, set(result), result["status"], result["candidate"]) == (0, FIELDS, "completed", [1, 0, 1])
    assert result["objective"] == pytest.approx(4 * (0.04 + 0.06) - 0.18)
    assert result["solver_diagnostics"]["local_proposals"] == 16 * 1000 * 8
    assert json.loads(Path("new/result.json").read_text()) == result


def test_a_list_makes_a_study(run):
    assert run("--method exhaustive --budget-seconds 30 --seeds 3,4 --trials-output t.csv --out t.json")[0] == 0
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert set(rows[0]) >= FIELDS
    assert [(row["seed"], json.loads(row["candidate"])) for row in rows] == [("3", [1, 0, 1]), ("4", [1, 0, 1])]
    assert [row["seed"] for row in json.loads(Path("t.json").read_text())] == [3, 4]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--method aneal --budget-seconds 1", "'anneal'"),
        ("--method anneal --budget-seconds 0", "budget_seconds"),
        ("--method anneal --budget-seconds 1 --seed -1", "seed"),
        ("--method tabu --budget-seconds 1000 --out .", "directory"),
    ],
)
def test_bad_input_is_named(run, words, cause):
    status, out, err = run(words)
    assert (status, out) == (2, "")
    assert cause in err
