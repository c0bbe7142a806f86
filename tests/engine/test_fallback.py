"""Code that can't be compiled runs in Python and says so, and code that can is checked."""

import inspect
import random
import re

import numpy as np
import pandas as pd
import pytest
import scipy.special

import temperwalk as tw
from temperwalk.engine import Engine
from temperwalk.engine.native.explanations import unexplained
from tests.engine.support import run

LOG = []


class Root:
    def __init__(self):
        self.frame, self.history, self.values, self.total = pd.DataFrame([[2.0]]), [], np.ones(2), 0.0

    def advance(self, steps):
        self.total += self.work()
        return steps


class ReadsFrame(Root):
    def work(self):
        return self.frame.iloc[0, 0]


class GrowsList(Root):
    def work(self):
        self.history.append(1)
        return 2.0


class GrowsGlobal(Root):
    def work(self):
        LOG.append(1)
        return 2.0


class DrawsGlobally(Root):
    def work(self):
        return random.uniform(2.0, 2.0)


class ReplacesArray(Root):
    def work(self):
        self.values = self.values + 1
        return 2.0


@pytest.mark.parametrize("cls", [ReadsFrame, GrowsList, GrowsGlobal, DrawsGlobally, ReplacesArray])
def test_auto_warns_once_and_compiled_raises(cls):
    place = rf"{cls.__name__}\.work .*test_fallback\.py, line {inspect.getsourcelines(cls.work)[1] + 1}\)"
    root = cls()
    with pytest.warns(tw.FallbackWarning, match=place) as caught:
        assert run(root, "auto", 1, 1, 1) == "python"
    assert len(caught) == 1
    assert root.total == 6
    with pytest.raises(tw.CompileError, match=place):
        run(cls(), "compiled")


class CallsSciPy(Root):
    def work(self):
        return scipy.special.erf(self.values)[0]


class KeepsGenerator(Root):
    def work(self):
        doubled = (2 * value for value in self.values)
        return sum(doubled)


class CountsUnique(Root):
    def work(self):
        return np.unique(self.values, return_counts=True)[1][0]


class SumsArrays(Root):
    def work(self):
        return sum(self.values * k for k in range(2))[0]


class DividesIndex(Root):
    def work(self):
        return self.values[len(self.values) / 2]


class Shifts(Root):
    def work(self):
        return self.values << self.values


class UnpacksEither(Root):
    def work(self):
        first, _ = (1, 2) if self.values[0] else (1, 2, 3)
        return first


SENTENCES = {
    UnpacksEither: "may be of several kinds; pass the move to a method",
    ReadsFrame: "ReadsFrame.frame holds a DataFrame; store `.to_numpy()`",
    GrowsList: "`self.history.append(1)` changes a list",
    ReplacesArray: "write into it with `[:] =`",
    CallsSciPy: "`scipy.special.erf(self.values)` has no compiled form; write it as a loop",
    KeepsGenerator: "pass it straight to sum",
    CountsUnique: "count with `np.bincount`",
    SumsArrays: "give it a start such as `np.zeros(n)`",
    DividesIndex: "`self.values[len(self.values) / 2]` may have a float as an index",
    Shifts: "refuses `return self.values << self.values` for a reason that isn't known; write it as a loop",
}


@pytest.mark.parametrize("cls", SENTENCES)
def test_the_cause_and_the_remedy_are_one_sentence_of_our_own(cls):
    with pytest.raises(tw.CompileError) as caught:
        run(cls(), "compiled")
    head, _, reason = str(caught.value).partition(f", line {inspect.getsourcelines(cls.work)[1] + 1}): ")
    assert head == f"{cls.__name__}.work can't be compiled ({__file__}"
    assert SENTENCES[cls] in reason
    assert not re.search(r"\n|\. |float64|int64|implementation|[Nn]umba|nopython", reason)


def test_a_failure_outside_any_function_shows_none_of_the_compilers_text():
    sentence = unexplained(TypeError("No implementation of function f(array(float64, 1d, C))"))
    assert sentence.startswith("The search can't be compiled: ")
    assert "float64" not in sentence


def item(values, index):
    return values[index]


class Indexes(Root):
    def __init__(self, read, write, listed):
        super().__init__()
        self.read, self.write, self.listed, self.history = read, write, listed, [1, 2]

    def work(self):
        self.values[self.write] = 3
        return item(self.values, self.read) + self.history[self.listed]


@pytest.mark.parametrize("indices", [(2, 0, 0), (-3, 0, 0), (0, 2, 0), (0, 1 << 40, 0), (0, 0, 2)])
def test_bounds_are_checked(indices):
    root = Indexes(-2, 0, -1)
    assert run(root, "compiled") == "compiled"
    assert root.total == 5
    with pytest.raises(IndexError):
        run(Indexes(*indices), "compiled")


def test_auto_does_not_compile_a_tiny_job():
    class Tiny(Root):
        def work(self):
            return 1.0

    engine = Engine("auto", Tiny, expected_steps=1000)
    binding = engine.bind(Tiny(), "advance")
    binding.prepare()
    binding(1000)
    assert (engine.name, engine.compile_seconds) == ("python", 0)
    assert run(Tiny(), "auto") == "compiled"
