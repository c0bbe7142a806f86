"""Compiled code follows every change to a user's code and data, and is kept between processes."""

import linecache
import os
import subprocess
import sys

import pytest

import temperwalk as tw
from tests.engine.support import run

CELL = """
import numpy as np
SCALE, TABLE, LISTED = 1.0, np.zeros(2), [0.0]

def helper():
    return SCALE + TABLE[1] + LISTED[0]

def closing_over(shift):
    def shifted(self):
        return shift
    return shifted

class Base:
    bonus = 0.0
    shifted = closing_over(0.0)

    def value(self):
        return helper() + self.shifted() + self.bonus + self.own

class Root(Base):
    def __init__(self):
        self.own = self.result = 0.0

    def value(self):
        return 2 * super().value()

    def advance(self, steps):
        self.result = self.value()
        return steps

root = Root()
"""


def test_every_change_in_a_notebook_counts(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (len(CELL), None, CELL.splitlines(True), "<cell>"))
    notebook = {"__name__": "__main__"}
    exec(compile(CELL, "<cell>", "exec"), notebook)
    root, results = notebook["root"], []
    for edit in [
        "pass",
        "SCALE = 2.0",
        "TABLE[1] = 1",
        "LISTED[0] = 1.0",
        "Base.shifted = closing_over(1.0)",
        "Base.bonus = 1",
        "root.own = 1.0",
        "def helper(): return 5.0",
        "Base.value = lambda self: 9.0",
        "root.value = lambda: 20.0",
    ]:
        exec(edit, notebook)
        run(root, "compiled")
        results.append(root.result)
    assert results == [2, 4, 6, 8, 10, 12, 14, 16, 18, 20]


def test_super_without_source_text_runs_in_python():
    namespace = {"__name__": "__main__"}
    exec(CELL.replace("2 *", "3 *"), namespace)
    with pytest.warns(tw.FallbackWarning, match=r"Root\.value .*source text"):
        run(namespace["root"], "auto")
    assert namespace["root"].result == 3


SCRIPT = """
from helpers import value
from temperwalk.engine import Engine

class Root:
    result = 0

    def advance(self, steps):
        self.result = value()
        return steps

root = Root()
binding = Engine("compiled", Root, 1).bind(root, "advance")
binding.prepare()
binding(1)
print(root.result)
"""


def process(folder, value, **settings):
    """Return what the script prints, and whether it compiled."""
    (folder / "script.py").write_text(SCRIPT)
    (folder / "helpers.py").write_text(f"def value():\n    return {value}\n")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | settings
    command = [sys.executable, "-B", str(folder / "script.py")]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), "Compiling" in done.stderr


def test_a_second_process_compiles_only_after_an_edit(tmp_path):
    assert [process(tmp_path, value) for value in (1, 1, 2)] == [(1, True), (1, False), (2, True)]


def test_it_works_where_no_cache_folder_can_be_made(tmp_path):
    (tmp_path / "cache").write_text("a file, so that not even root can make the folder")
    assert process(tmp_path, 3, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator") == (3, True)
