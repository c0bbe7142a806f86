"""What the study commands do to files that are in the way, and on an early Ctrl-C."""

import json
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk import study
from temperwalk.cli import main

BUDGET = "budget --input m.json --k 1 --method exhaustive --budget-seconds 30"
MOMENTS = json.dumps({"mu": [0.1, 0.2], "sigma": [[1, 0], [0, 1]]})


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.json").write_text(MOMENTS)
    return lambda line: (main(line.split()), *capsys.readouterr())


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BUDGET} --out ./m.json", "would overwrite the --input file"),
        ("compare --input m.json --k 1 --output m.json --fresh", "would overwrite the --input file"),
        (f"{BUDGET} --out t.csv --trials-output t.csv", "would overwrite"),
        (f"{BUDGET} --out t.csv.journal --trials-output t.csv", "both need the path"),
        (f"{BUDGET} --out notes --seeds 0,1", "notes exists"),
        (f"{BUDGET} --jobs 0", "jobs must"),
    ],
)
def test_a_clash_is_refused_and_changes_nothing(run, line, message):
    Path("notes").write_text("mine")
    status, _, err = run(line)
    assert (status, message in err) == (2, True)
    assert contents() == {"m.json": MOMENTS, "notes": "mine"}


def test_one_trial_replaces_only_the_result_of_another(run):
    Path("r.json").write_text("mine")
    printed = [run(f"{BUDGET} --out r.json {more}")[1] for more in ("", "", "--fresh")]
    assert contents() == {"m.json": MOMENTS, "r.old1.json": "mine", "r.old2.json": printed[1], "r.json": printed[2]}


def test_a_study_with_only_a_json_output_resumes(run):
    run(f"{BUDGET} --seeds 3 --out t.json")
    trials = json.loads(Path("t.json").read_text())
    assert "already in t.json.journal" in run(f"{BUDGET} --seeds 3 --out t.json")[2]
    assert json.loads(Path("t.json").read_text()) == trials
    assert trials[0]["candidate"] == [0, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("command", [True, False])
def test_ctrl_c_during_the_imports_is_quiet_only_in_the_command(tmp_path, command):
    (tmp_path / "numpy.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    words = ["-m", "temperwalk", "validate"] if command else ["-c", "from temperwalk import Model", "temperwalk"]
    done = subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, check=False)
    if command:
        assert (done.returncode, done.stderr) == (130, "temperwalk: interrupted\n")
    else:
        assert "KeyboardInterrupt" in done.stderr


@pytest.mark.parametrize("pair", [(0, 149), (63, 64), (64, 64), (149, 70), (149, 149)])
def test_every_part_of_a_large_matrix_is_in_the_id(pair):
    matrix = np.zeros((150, 150))
    before = study.problem_id(tw.ExactKQuadraticModel(matrix, np.zeros(150), 3))
    matrix[pair] = 1
    assert study.problem_id(tw.ExactKQuadraticModel(matrix, np.zeros(150), 3)) != before


def test_rescoring_keeps_what_was_set_on_a_slotted_subclass():
    @attrs.define(eq=False)
    class WithFee(tw.ExactKQuadraticModel):
        def cost(self, state):
            return self.fee

    model = WithFee(np.eye(2), np.zeros(2), 1)
    model.fee = 3.0
    assert study.rescore(model, [0, 1]) == 3
