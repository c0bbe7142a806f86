"""Invented histories, whose true prices the tests know."""

import numpy as np
import pandas as pd

DATES = pd.bdate_range("2024-01-15", periods=60, name="Date")
SPLIT = np.where(np.arange(60) < 30, 4.0, 1.0)


def bars(seed=0, start=50.0, dates=DATES):
    """Each day is a random walk, a fifth of which passes overnight."""
    steps = np.random.default_rng(seed).normal(0, 0.003, (len(dates), 25))
    day = (start * np.exp(steps.cumsum())).reshape(steps.shape)[:, 4:].round(2)
    return pd.DataFrame({"o": day[:, 0], "h": day.max(axis=1), "l": day.min(axis=1), "c": day[:, -1]}, dates)


CLOSES = pd.DataFrame({name: bars(seed).c for seed, name in enumerate(["AAA", "BBB", "CCC"])})


def assert_prices(frame, expected):
    assert list(frame.index) == list(expected.index)
    np.testing.assert_allclose(frame, pd.DataFrame(expected), rtol=1e-9)
