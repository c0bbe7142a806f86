"""``temperwalk search``."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import temperwalk as tw
from temperwalk.cli import main, search

EXAMPLES = Path(__file__).parents[2] / "examples"
GRAPH = EXAMPLES / "petersen.txt"


@pytest.fixture
def command(capsys):
    def run(*words, status=0):
        assert main(["search", *map(str, words), "--engine", "python"]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in words else out + err

    return run


@pytest.mark.parametrize("solver", search.SOLVERS)
def test_each_solver_cuts_the_petersen_graph(command, solver):
    report = command(GRAPH, "--solver", solver, "--target-cost", "-12", "--json")
    side, edges = report["configuration"], [line.split() for line in GRAPH.read_text().splitlines()[2:]]
    assert sum(side[i] != side[j] for i, j, _ in edges) == report["cut"] == -report["cost"] == 12
    assert set(side.values()) == {-1, 1}
    assert (report["solver"], report["stop_reason"], report["format"]) == (solver, "target_cost", "maxcut")


def test_the_default_solver_is_the_one_chosen_for_the_model(command, monkeypatch):
    monkeypatch.setattr(search, "solver_for", lambda model: tw.TabuSearch)
    assert command(GRAPH, "--max-sweeps", 2, "--json")["solver"] == "tabu"


def test_clauses_and_runners_up(command):
    report = command(EXAMPLES / "depots.wcnf", "--top", 2, "--json")
    assert report["configuration"] == {"1": 1, "2": 0, "3": 1, "4": 0, "5": 1}
    assert [(each["cost"], each["hard_violations"]) for each in report["top"]] == [(9, 0), (10, 0)]


def test_a_broken_hard_clause_is_no_success(command, tmp_path):
    (path := tmp_path / "a.wcnf").write_text("h 1 0\nh -1 0\n2 2 0\n")
    assert "breaks 1 hard clause" in command(path, status=1)
    assert command(path, "--json", status=1)["hard_violations"] == 1


def test_the_search_starts_from_the_initial_configuration(command, tmp_path):
    ids = list(range(40))  # Half of the 2⁴⁰ states share the least cost, and a tie goes to the first.
    function = {"type": "ising", "terms": [{"c": -1, "ids": ids}], "initial_configuration": dict.fromkeys(ids, 1)}
    (path := tmp_path / "needle.json").write_text(json.dumps({"cost_function": function}))
    assert command(path, "--max-sweeps", 1, "--json")["configuration"] == dict.fromkeys(map(str, ids), 1)


def test_the_summary_of_a_large_problem_is_short_and_the_file_is_whole(command, tmp_path):
    (path := tmp_path / "a.sparse").write_text("90 60\n" + "".join(f"{i} {i} -1\n" for i in range(1, 61)))
    text = command(path, "--target-cost", -60, "--out", tmp_path / "best.json")
    assert "QUBO x'Qx with Q symmetric, with 90 variables" in text
    assert "Cost: -60\nConfiguration: 90 values" in text
    report = json.loads((tmp_path / "best.json").read_text())
    assert report["configuration"] == {str(i): int(i <= 60) for i in range(1, 91)}
    assert (report["variables"], report["unused_variables"]) == (90, 30)


def test_an_unsettled_cost_names_the_flag(command, tmp_path):
    (path := tmp_path / "a.txt").write_text("1 1 2\n1 2 -1\n")
    assert "--format qbsolv or --format ising" in command(path, status=2)


@pytest.mark.parametrize("flag", ["--maximise", "--maximize"])
def test_a_maximum_is_reported_as_it_stands(command, tmp_path, flag):
    (path := tmp_path / "a.sparse").write_text("1 1 2\n2 2 7\n1 2 -3\n")
    assert [each["cost"] for each in command(path, flag, "--top", 3, "--max-sweeps", 9, "--json")["top"]] == [7, 3, 2]
    text = command(path, flag, "--target-cost", 7)
    assert "Maximum: 7\n" in text
    assert "Stopped: target_cost" in text
    report = command(GRAPH, flag, "--target-cost", 12, "--json")
    assert (report["cost"], report["cut"]) == (12, 12)
    assert "can't be maximised" in command(EXAMPLES / "depots.wcnf", flag, status=2)


def test_a_large_whole_cost_has_all_its_digits(command, tmp_path):
    (path := tmp_path / "a.wcnf").write_text(f"{2**61 + 4} 1 0\n{2**61 + 3} -1 0\n")
    assert command(path, "--max-sweeps", 9, "--json")["cost"] == 2**61 + 3
    assert f"Cost: {2**61 + 3}\n" in command(path, "--max-sweeps", 9)


@pytest.mark.parametrize(("above", "is_met"), [(0, True), (-1, False)])
def test_a_large_whole_target_is_exact(command, tmp_path, above, is_met):
    light = "".join(f"{i} {i} 0\n" for i in range(2, 20))
    (path := tmp_path / "a.wcnf").write_text(f"{2**61 + 4} 1 0\n{2**61 + 3} -1 0\n{light}")
    report = command(path, "--target-cost", 2**61 + 3 + above, "--max-sweeps", 60, "--json")
    assert (report["cost"], report["stop_reason"] == "target_cost") == (2**61 + 3, is_met)


@pytest.mark.parametrize(("comment", "least"), [("# offset 9", 0), ("# offset 1\n# scale 2.5", -20)])
def test_a_search_saved_without_the_offset_and_scale_resumes_with_them(command, tmp_path, comment, least):
    entries, saving = "1 1 -5\n1 2 2\n2 2 -8\n", ("--checkpoint", tmp_path / "a.npz", "--json")
    (path := tmp_path / "a.sparse").write_text(entries)
    first = command(path, *saving, "--max-sweeps", 5)
    path.write_text(f"{comment}\n{entries}")
    resumed = command(path, *saving, "--target-cost", least)
    assert (resumed["cost"], resumed["stop_reason"], resumed["proposals"]) == (least, "target_cost", first["proposals"])
    path.write_text(f"{comment}\n{entries}1 2 1\n")
    assert main(["search", str(path), *map(str, saving)]) == 2


def test_a_search_saved_with_rounded_coefficients_resumes_with_an_exact_cost(command, tmp_path):
    (path := tmp_path / "a.sparse").write_text(f"1 1 {-(2**60) - 1}\n2 2 {-(2**59)}\n")
    rounded = tw.QuboModel([[-(2.0**60), 0], [0, -(2.0**59)]])
    saved = tw.ParallelTempering(rounded, engine="python").solve(max_sweeps=5, checkpoint=tmp_path / "a.npz")
    report = command(path, "--solver", "tempering", "--checkpoint", tmp_path / "a.npz", "--max-sweeps", 5, "--json")
    assert (report["cost"], report["proposals"]) == (-(2**60) - 2**59 - 1, saved.proposals)


def test_a_title_stays_text(command, tmp_path):
    (path := tmp_path / "a\x1b[2J.txt").write_text("\x1b[31m title\n1 2\n")
    assert "\x1b" not in command(path)


def test_a_resumed_search_equals_one_that_never_paused(command, tmp_path):
    saved = "--checkpoint", tmp_path / "search.npz"
    first, resumed = (command(GRAPH, "--seed", 3, "--max-sweeps", n, *saved, "--json") for n in (8, 20))
    whole = command(GRAPH, "--seed", 3, "--max-sweeps", 20, "--json")
    assert first["proposals"] < resumed["proposals"] == whole["proposals"]
    assert resumed["configuration"] == whole["configuration"]
    assert command(GRAPH, "--seed", 3, "--max-sweeps", 8, *saved, "--json")["proposals"] == whole["proposals"]


def test_ctrl_c_gives_the_best_so_far(command, monkeypatch, tmp_path):
    solve = tw.Solver.solve

    def interrupted(solver, **options):
        return solve(solver, callback=lambda _: signal.raise_signal(signal.SIGINT), **options)

    monkeypatch.setattr(tw.Solver, "solve", interrupted)
    report = command(GRAPH, "--time-limit", 30, "--json", "--out", tmp_path / "best.json", status=130)
    assert (report["stop_reason"], len(report["configuration"])) == ("interrupted", 10)
    assert json.loads((tmp_path / "best.json").read_text()) == report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "./a.json"], "--out would overwrite the problem file"),
        (["--checkpoint", "a.json"], "--checkpoint would overwrite the problem file"),
        (["--checkpoint", "b.json", "--out", "b.json"], "--out would overwrite the checkpoint file"),
        (["--out", "b.csv"], "end its name in .json"),
        (["--out", "b.json", "--time-limit", "-1"], "time_limit"),
        (["--format", "cnf"], "a.json: "),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, monkeypatch, tmp_path, words, message):
    monkeypatch.chdir(tmp_path)
    Path("a.json").write_text(text := (EXAMPLES / "cubic.json").read_text())
    (line,) = command("a.json", *words, status=2).splitlines()
    assert message in line
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_small_files_need_only_the_core():
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["scipy", "numba", "pandas", "tqdm", "charset_normalizer"]))
from temperwalk.cli import main
for name in "petersen.txt", "depots.wcnf", "cubic.json":
    assert main(["search", {str(EXAMPLES)!r} + "/" + name, "--json"]) == 0
assert not {{"temperwalk.portfolio", "temperwalk.study"}} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [json.loads(line)["cost"] for line in done.stdout.splitlines()] == [-12, 9, -5]
