"""``temperwalk compile``."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

from temperwalk import engine
from temperwalk.cli import compiling, main

ROOT = Path(__file__).parents[2]


def test_a_job_of_another_size_finds_its_code_in_the_cache():
    """The suite's own cache is used, which holds these programs for other tests too."""

    def command(*words):
        done = subprocess.run([sys.executable, "-m", "temperwalk", *words], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done

    first = command("compile", "equal")
    assert (first.stdout.split()[0], first.stderr) == ("equal", "")
    assert first.stdout.endswith(f"{engine.cache_folder()}\n")
    prices = ROOT / "examples" / "synthetic_prices.csv"
    later = command("solve", "--prices", prices, "--k", "12", "--engine", "compiled")
    assert "compiled engine" in later.stdout
    assert "Compiling" not in later.stderr


def test_it_says_what_each_job_added(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(engine, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(compiling, "JOBS", dict.fromkeys(["first", "second"], (tmp_path / "entry.0.nbc").touch))
    assert main(["compile"]) == 0
    first, second, _ = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (first[:4], second[:3]) == (["first", "compiled", "1", "program"], ["second", "already", "cached"])


def test_code_that_was_not_kept_is_an_error(monkeypatch, capsys):
    notice = "This code can't be cached, so each process will compile it again: the disk is full."
    monkeypatch.setitem(compiling.JOBS, "equal", lambda: logging.getLogger("temperwalk").warning(notice))
    assert main(["compile", "equal"]) == 2
    assert "the disk is full" in capsys.readouterr().err
    assert not logging.getLogger("temperwalk").filters


def test_no_folder_is_an_error(monkeypatch, capsys):
    monkeypatch.setattr(engine, "cache_folder", lambda: None)
    assert main(["compile"]) == 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setup", "variables", "message"),
    [("sys.modules['numba'] = None", {}, "[fast]"), ("pass", {"NUMBA_DISABLE_JIT": "1"}, "NUMBA_DISABLE_JIT")],
)
def test_no_compiler_is_an_error(setup, variables, message):
    code = f"import sys; {setup}; from temperwalk.cli import main; sys.exit(main(['compile']))"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_an_unknown_job_is_refused_with_the_choices(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compile", "equal", "qbo"])
    assert "'qbo' is none of equal, weights" in capsys.readouterr().err


def test_every_job_is_documented():
    page = (ROOT / "docs/models/engine.md").read_text(encoding="utf-8").split("## Compiling ahead")[1]
    assert [name for name in compiling.JOBS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("job", ["equal", "factor", "qubo"])
def test_ctrl_c_does_not_pass_for_success(job, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(engine.Binding, "prepare", interrupt)
    assert main(["compile", job]) == 130
    assert not capsys.readouterr().out
