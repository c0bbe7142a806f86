"""Checks on the temperatures that a caller gives."""

from typing import Any

import numpy as np


def _checked(temperatures: Any) -> np.ndarray:
    try:
        values = np.array(temperatures)
    except ValueError:
        values = np.array([])
    if values.dtype.kind not in "iuf" or values.ndim != 1 or len(values) == 0:
        raise ValueError(f"temperatures must be a list of numbers, not {temperatures!r}")
    wrong = values[~(np.isfinite(values) & (values > 0))]
    if len(wrong):
        raise ValueError(f"temperatures must be positive and finite, but one is {wrong[0]}")
    return values.astype(float)


def checked_ladder(temperatures: Any) -> np.ndarray:
    """Return a copy of `temperatures`, which must be strictly increasing."""
    ladder = _checked(temperatures)
    if not (np.diff(ladder) > 0).all():
        raise ValueError(f"temperatures must be strictly increasing, not {ladder.tolist()}")
    return ladder


def checked_schedule(temperatures: Any) -> np.ndarray:
    """Return a copy of `temperatures` in the order to visit them. A ladder, which only rises, is run from its top."""
    schedule = _checked(temperatures)
    return schedule[::-1].copy() if (np.diff(schedule) > 0).all() else schedule
