"""Code that can't be compiled runs in Python and says so, and code that can is checked."""

import inspect
import random

import numpy as np
import pandas as pd
import pytest

import temperwalk as tw
from temperwalk.engine import Engine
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
