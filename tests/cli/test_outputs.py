"""Files that the commands write and read back, and flags that are given twice."""

import errno
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest

from temperwalk.cli import main
from temperwalk.study import core

NAMES = ["=SUM(A1)", "0700", "-X", "CASH", "XOM"]
SOLVE = "solve --input m.json --k 4"
STUDY = "compare --input m.json --k 2 --methods exhaustive --seeds 0,1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sigma = {a: {b: 0.04 * (a == b) for b in NAMES} for a in NAMES}
    Path("m.json").write_text(json.dumps({"mu": {a: 0.6 - 0.1 * i for i, a in enumerate(NAMES)}, "sigma": sigma}))
    rows = zip(NAMES, ["+A", "+A", "B", "B", "B"], ["US", "HK", "US", "US", "UK"], strict=True)
    Path("g.csv").write_text("\n".join(["Ticker,Sector,Country", *map(",".join, rows)]))
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.fixture
def held_open(monkeypatch):
    """As on Windows, where a file that is open in Excel can't be replaced."""
    replace = os.replace

    def refuse(draft, target):
        if Path(target).name == "open.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(draft))
        replace(draft, target)

    monkeypatch.setattr(os, "replace", refuse)


@pytest.mark.parametrize(
    "line",
    [f"{SOLVE} --groups g.csv --groups h.csv", f"{SOLVE} --k 3", f"{STUDY} --seeds 2", "frontier --out a --output b"],
)
def test_a_second_value_is_refused(run, capsys, line):
    with pytest.raises(SystemExit):
        run(line)
    assert "more than once" in capsys.readouterr().err


def test_the_flags_that_errors_name_work(run):
    line = f"{SOLVE} --groups g.csv --max-per-group 2 --json"
    assert "pass --groups-column Sector or --groups-column Country" in run(line)[2]
    assert json.loads(run(f"{line} --groups-column Country")[1])["selected"] == [*NAMES[:3], "XOM"]
    book = openpyxl.Workbook()
    for title in "Ann", "Bob":
        sheet = book.create_sheet(title)
        for row in ["Ticker", "Mine"], ["XOM", title == "Bob"], ["0700", False]:
            sheet.append(row)
    book.save("h.xlsx")
    line = f"{SOLVE} --holdings h.xlsx --json"
    assert "pass --holdings-sheet" in run(line)[2]
    assert "pass --holdings-column Mine" in run(f"{line} --holdings-sheet Bob")[2]
    assert json.loads(run(f"{line} --holdings-sheet Bob --holdings-column Mine")[1])["sold"] == ["XOM"]
    Path("h.csv").write_text("Тикер;Штук\nXOM;5", encoding="cp1251")
    assert json.loads(run(f"{SOLVE} --holdings h.csv --encoding cp1251 --json")[1])["sold"] == ["XOM"]


@pytest.mark.parametrize("file", ["p.csv", "p.tsv", "p.XLSX"])
def test_the_output_reads_back_and_is_replaced_in_place(run, file):
    groups = "--groups g.csv --groups-column Sector"
    run(f"{SOLVE} {groups} --out {file}")
    report = json.loads(run(f"{SOLVE} {groups} --holdings {file} --max-replacements 0 --out {file} --json")[1])
    assert (report["selected"], report["bought"]) == (NAMES[:4], [])
    assert sorted(os.listdir()) == ["g.csv", "m.json", file]
    report = json.loads(run(f"solve --input m.json --k 3 --groups {file} --max-per-group +A=0 --json")[1])
    assert report["selected"] == NAMES[2:]


@pytest.mark.parametrize(
    "text", ["Ticker,Weight,Note\nXOM,1,gift", "asset,weight,expected_return,volatility,Cost\nXOM,1,1,1,9"]
)
def test_columns_of_the_users_own_are_never_replaced(run, text):
    Path("h.csv").write_text(text)
    status, _, err = run(f"{SOLVE} --holdings h.csv --out ./h.csv")
    assert (status, "your own columns" in err, Path("h.csv").read_text()) == (2, True, text)


@pytest.mark.parametrize(
    "text", ["XOM", "Ticker,Shares\nXOM,7", "# mine\nasset,weight,expected_return,volatility\nXOM,1,1,1"]
)
def test_a_list_of_the_users_own_is_kept(run, text):
    Path("h.csv").write_text(text)
    assert run(f"{SOLVE} --holdings h.csv --out h.csv")[0] == 0
    assert (Path("h.old1.csv").read_text(), "0700" in Path("h.csv").read_text()) == (text, True)


def test_other_sheets_are_never_replaced(run):
    run(f"{SOLVE} --out p.xlsx")
    book = openpyxl.load_workbook("p.xlsx")
    book.create_sheet("Notes")
    book.save("p.xlsx")
    assert "other sheets" in run(f"{SOLVE} --holdings p.xlsx --out p.xlsx")[2]


def test_every_table_can_be_a_workbook(run):
    run(f"{SOLVE} --out p.xlsx")
    run("frontier --input m.json --k 1 --risk-aversions 0,inf --out f.xlsx")
    run(f"{STUDY} --output s.xlsx --trials-output t.xlsx")
    portfolio, frontier, summary, trials = (openpyxl.load_workbook(f"{name}.xlsx").active for name in "pfst")
    assert [(cell.value, cell.data_type) for cell in portfolio["A"][1:]] == [(name, "s") for name in NAMES[:4]]
    assert portfolio["B2"].value == 0.25
    assert [cell.value for cell in frontier["A"]] == ["risk_aversion", 0, "inf"]
    assert (summary.max_row, trials.max_row) == (2, 3)
    assert "11000" in [cell.value for cell in trials[2]]


@pytest.mark.parametrize(
    "line",
    [
        f"{STUDY} --output s.xls",
        "frontier --input m.json --k 1 --out f.ods",
        "budget --input m.json --k 1 --method exhaustive --budget-seconds 9 --out r.xlsx",
    ],
)
def test_a_suffix_that_would_lie_is_refused(run, line):
    status, _, err = run(line)
    assert (status, "can't be a" in err, sorted(os.listdir())) == (2, True, ["g.csv", "m.json"])


def test_a_study_goes_on_while_its_table_is_open(run, held_open, monkeypatch):
    monkeypatch.setattr(core, "_REFRESH_SECONDS", -1)
    status, out, _ = run(f"{STUDY} --trials-output open.csv")
    assert (status, "open.new1.csv" in out, len(Path("open.new1.csv").read_text().splitlines())) == (0, True, 3)


def test_a_portfolio_is_kept_if_its_file_is_open(run, held_open):
    status, _, err = run(f"{SOLVE} --out open.csv")
    assert (status, "open.new1.csv" in err, "0700" in Path("open.new1.csv").read_text()) == (2, True, True)


def test_outputs_may_lie_on_two_drives(run, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as windows:
        windows.setattr(os.path, "relpath", across_drives)
        results = [run(f"{STUDY} --output c/s.csv --trials-output d/t.csv") for _ in range(2)]
    assert [status for status, _, _ in results] == [0, 0]
    assert "All 2 trials are already" in results[1][2]


def test_a_journal_is_locked_without_fcntl(run, monkeypatch):
    locks = set()

    def locking(descriptor, mode, size):
        if (region := (os.fstat(descriptor).st_ino, os.lseek(descriptor, 0, os.SEEK_CUR), size)) in locks:
            raise PermissionError(errno.EACCES, "Permission denied")
        locks.add(region)  # and never let go, as if the first study were still running

    monkeypatch.setitem(sys.modules, "fcntl", None)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    assert run(f"{STUDY} --output s.csv")[0] == 0
    assert "in use by a study" in run(f"{STUDY} --output s.csv")[2]
