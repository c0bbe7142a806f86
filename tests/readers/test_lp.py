"""LP files, from Python and from the command."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import dimod
import pytest

import temperwalk as tw
from temperwalk.cli import main
from temperwalk.readers import read_problem

EXAMPLE = Path(__file__).parents[2] / "examples" / "projects.lp"
TEXT = EXAMPLE.read_text()
BEST = {"bridge": 1, "tunnel": 0, "ferry": 1, "depot": 1, "staff": 2}
PROFIT = 18


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.lp", **options):
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_problem(path, **options)

    return read


def solved(problem):
    result = tw.search(problem.model, max_sweeps=60, engine="python")
    return problem.objective(result.cost), problem.configuration(result.state)


def report(capsys, path, *words, status=0):
    assert main(["search", str(path), "--engine", "python", *words]) == status
    out, err = capsys.readouterr()
    return json.loads(out) if "--json" in words else out + err


def test_the_command_reports_the_maximum_that_enumeration_finds(capsys):
    exact = dimod.ExactCQMSolver().sample_cqm(dimod.lp.loads(TEXT)).filter(lambda row: row.is_feasible).first
    assert (exact.sample, exact.energy) == (BEST, -PROFIT)
    found = report(capsys, EXAMPLE, "--target-cost", str(PROFIT), "--json")
    assert (found["cost"], found["configuration"], found["stop_reason"]) == (PROFIT, BEST, "target_cost")
    assert (found["format"], found["maximise"], found["variables"], found["broken_constraints"]) == ("lp", True, 5, [])


def test_broken_constraints_are_named(capsys, tmp_path):
    (path := tmp_path / "a.lp").write_text("min\n x\nst\n kept: x <= 1\n many: x + y >= 3\n z >= 2\nbin\n x y z\nend")
    found = report(capsys, path, "--max-sweeps", "30", "--json", status=1)
    assert found["broken_constraints"] == ["many", "constraint 3"]
    assert "Constraints broken: 'many', 'constraint 3'" in report(capsys, path, "--max-sweeps", "30", status=1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\\ Choose", "\ufeff\\ Choose"),
        ("Maximize", "MAXIMISE"),
        ("Maximize", "The max for 2024\n\nmax"),
        ("Subject To", "s.t. \\ minimize nothing"),
        ("Subject To", "/* an odd\nnumber */ such that"),
        (" <= 11", " =< 11;"),
        (" <= 11", "\n < 11"),
        ("9 bridge", "9bridge"),
        ("End\n", "Semi-Continuous\nSOS\nend"),
    ],
)
def test_other_spellings(read, old, new):
    assert solved(read(TEXT.replace(old, new))) == (PROFIT, BEST)


def test_the_format_is_told_by_the_suffix_or_the_layout(read):
    assert read(gzip.compress(TEXT.encode()), "a.LP.gz").format == read(TEXT, "a.txt").format == "lp"
    assert read("Maximum cut\n1 2\n2 3\n", "a.txt").format == "maxcut"


def test_names_with_brackets(read):
    assert solved(read(TEXT.replace("staff", "x[0,a][1]")))[1]["x[0,a][1]"] == BEST["staff"]


def test_maximise_never_gives_a_minimum(read):
    assert solved(read(TEXT, maximise=True))[0] == PROFIT
    assert solved(read(TEXT.replace("Maximize", "Minimize"), maximise=True))[0] == PROFIT
    assert solved(read(TEXT.replace("Maximize", "Minimize")))[0] == -10


def test_bounds_squares_and_constants(read):
    problem = read(
        "min\n 0x1 + 3 on - off - 7 n + 2 c + 1 + [ 2 n ^ 2 + 4 on ^ 2 ] / 2\nst\n 2 + x1 >= 3\n"
        "bounds\n on = 1\n off <= 0\n -2.5 <= n <= 3.5\n c = 0.25\nbin\n on off x1\ngen\n n\nend"
    )
    assert solved(problem) == (3 - 21 + 0.5 + 1 + 9 + 2, {"x1": 1, "on": 1, "off": 0, "n": 3, "c": 0.25})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TEXT, "", "no section of an LP file"),
        (TEXT, "Minimize\nEnd", "no variables"),
        ("Maximize", "Maximze", "line 2 .* starts with Minimize or Maximize"),
        ("Subject To", "Subjet To", "line 4 .* a heading is misspelt"),
        ("Subject To", "Minimize\n ferry\nSubject To", "line 4 .* one objective"),
        ("+ 7 tunnel", "7 tunnel", "line 3 .* a sign or a comparison is missing"),
        ("+ 7 tunnel", "+ 7 000 tunnel", "line 3 .* a sign or a comparison is missing"),
        ("+ 7 tunnel", "+ 1e999 tunnel", "'tunnel' must be finite"),
        ("+ 6 tunnel", "+ 1e999 tunnel", "'budget' has a number that isn't finite"),
        ("<= 11", "+ <= 11", "line 5 .* no term after it"),
        ("] / 2", "] / 2 -", "line 3 .* no term after it"),
        ("<= 11", "<=", "line 5 .* one number"),
        ("<= 11\n one_crossing:", "<= 11 staff\n +", "line 5 .* one number"),
        ("<= 11\n", "<= 11; ", "line 5 .* semicolon"),
        ("budget:", "budget: 1 <=", "line 5 .* one number"),
        ("budget", "labour", "two constraints have the same name"),
        ("budget", "bud\0get", "line 5 .* null"),
        ("depot", "bin", "line 3 .* 'bin' is a keyword"),
        ("depot", "inflow", "no name may start with"),
        ("] / 2", "]", "products go in"),
        ("End", "SOS\n s: S1:: ferry:1 depot:2\nEnd", "line 15 .* sos section"),
        ("End", "End\nBinary\n x", "nothing may follow End"),
        ("General\n staff\n", "", "'staff' is continuous"),
        ("staff <= 5", "staff <= 4096", "'staff' runs from 0 to 4096, .* 4,096 values"),
        (" 0 <= staff <= 5\n", "", "'staff' runs from 0 to"),
        ("0 <= staff", "6 <= staff", "'staff' has no whole value"),
        ("bridge + tunnel <= 1", "[ bridge * tunnel ] <= 0", "'one_crossing' is quadratic"),
    ],
)
def test_refusals(read, old, new, message):
    with pytest.raises(ValueError, match=f"a.lp: .*{message}"):
        read(TEXT.replace(old, new))


def test_a_file_that_is_cut_short_anywhere_is_refused(read):
    for length in range(len(TEXT.rstrip())):
        with pytest.raises(ValueError, match=r"cut short|no section|is a keyword"):
            read(TEXT[:length], encoding="utf-8")


def test_without_dimod_the_extra_is_named():
    code = "import sys; sys.modules['dimod'] = None; from temperwalk.cli import main; sys.exit(main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", code, "search", EXAMPLE], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert 'dimod is needed here: run pip install ".[dimod]"' in done.stderr
