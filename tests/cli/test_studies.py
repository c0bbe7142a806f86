import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from temperwalk.cli import main
from tests.study.runners import read, untimed

INLINE = ["--mu", "-0.1,0.2,0.15", "--sigma", "0.01,0,0;0,0.04,0;0,0,0.09"]
BOTH = "dataset n_assets k method lambda problem_id feasible_rate solver_status lower_bound mip_gap notes"
TRIALS = "seed objective return risk runtime_seconds selection_or_weights method_id"
SUMMARY = "seed_count best_objective mean_objective std_objective mean_return mean_risk mean_runtime_seconds"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(line, *words):
        try:
            status = main([*line.split(), *words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run_command


def test_the_comparison_command_needs_only_numpy_and_attrs(tmp_path):
    line = (
        "compare --methods parallel-tempering,anneal --asset-counts 4,8 --k 2 --seeds 0,1,2 --local-restarts 2"
        " --output results/tempering_summary.csv --trials-output results/tempering_trials.csv"
    )
    absent = "numba", "scipy", "pandas", "matplotlib", "cloudpickle", "tqdm", "distributed"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from temperwalk.cli import main; exit(main())"
    done = subprocess.run([sys.executable, "-c", code, *line.split()], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    summary, trials = (read(tmp_path / f"results/tempering_{name}.csv") for name in ("summary", "trials"))
    assert list(trials[0])[:18] == f"{BOTH} {TRIALS}".split()
    assert list(summary[0])[:20] == f"{BOTH} {SUMMARY} best_selection_or_weights method_id".split()
    titles = "Classical parallel tempering", "Classical simulated annealing"
    order = [(n, title, seed) for n in "48" for title in titles for seed in "012"]
    assert [(trial["n_assets"], trial["method"], trial["seed"]) for trial in trials] == order
    assert all(sorted(t["selection_or_weights"]) == ["0"] * (int(t["n_assets"]) - 2) + ["1"] * 2 for t in trials)
    assert done.stdout.count("3/3 [29.2, 100.0%]") == len(summary) == 4


def test_validate_writes_its_diagnostics_as_json(run):
    status, out, _ = run(
        "validate --methods descent --engine python --asset-counts 2,5 --seeds 3-4 --trials-output t.csv"
    )
    trials = read("t.csv")
    assert (status, len(trials)) == (0, 12)
    assert {(t["target_hit"], t["feasible"], t["error"]) for t in trials} == {("True", "True", "")}
    assert json.loads(trials[0]["solver_diagnostics"])["starts"] == 16
    assert "6/6" in out


@pytest.mark.parametrize("source", [[*INLINE, "--lam", "1"], ["--input", "=a\x1b$x^$.json", "--risk-aversion", "2"]])
def test_compare_takes_the_inputs_of_solve(run, source):
    Path("=a\x1b$x^$.json").write_text('{"mu": [-0.1, 0.2, 0.15], "sigma": [[0.01, 0, 0], [0, 0.04, 0], [0, 0, 0.09]]}')
    status, out, _ = run("compare --methods exhaustive --k 2 --output s.csv --plot gap.png", *source)
    (row,) = read("s.csv")
    assert (status, row["best_selection_or_weights"], float(row["best_objective"])) == (0, "011", pytest.approx(-0.22))
    assert row["dataset"] in ("inline", "'=a\x1b$x^$")
    assert "\x1b" not in out
    assert Path("gap.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("validate --seeds 1,x", "'x' isn't a whole number"),
        ("validate --seeds 0-99999999999", "at most 1,000,000"),
        ("validate --jobs 0", "jobs must"),
        ("validate --output a.csv --trials-output a.csv", "would overwrite"),
        ("compare --mu 1 --sigma 1", "give --k"),
        ("compare --mu 1 --sigma 1 --k 1 --asset-counts 4", "not allowed with"),
        ("compare --risk-aversion 3", "needs --k"),
    ],
)
def test_bad_input_gets_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_status_says_when_every_trial_failed(run):
    status, out, err = run("compare --methods exhaustive --asset-counts 60")
    assert status == 1
    assert "0/3" in out
    assert "3 of 3 trials failed" in err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and locks")
def test_a_study_survives_ctrl_c_and_a_kill(run):
    line = "validate --methods anneal --engine python --local-restarts 1 --seeds 0-5 --trials-output"
    journal, saved = Path("t.csv.journal"), []
    for how in signal.SIGINT, signal.SIGKILL:
        command = [sys.executable, "-m", "temperwalk", *line.split(), "t.csv"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while not journal.exists() or journal.read_text().count('{"trial"') < len(saved) + 3:
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(signal.SIGSTOP)
            rivals = run(line, "t.csv"), run(line, "t.csv", "--fresh")
            process.send_signal(how)
            process.send_signal(signal.SIGCONT)
            said = process.stderr.read()
        assert all("still running" in rival[2] for rival in rivals)
        assert how == signal.SIGKILL or (process.returncode, "to resume" in said) == (130, True)
        saved = [json.loads(text) for text in journal.read_text().split("\n")[:-1] if text.startswith('{"trial"')]
    assert f"Resuming: {len(saved)} of 54" in run(line, "t.csv")[2]
    trials = read("t.csv")
    assert all(float(trials[e["trial"]]["runtime_seconds"]) == e["outcome"]["runtime_seconds"] for e in saved)
    run(line, "whole.csv")
    assert untimed(trials) == untimed(read("whole.csv"))
