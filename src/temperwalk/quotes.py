"""Recognises the columns of one asset's quotes by their behaviour."""

import itertools

import numpy as np


def are_quotes(values: np.ndarray) -> bool:
    """Whether a few columns behave like one asset's open, high, low and close, whatever they are called."""
    rows = values[-500:]
    if not 4 <= rows.shape[1] <= 8 or len(rows := rows[:, ~np.isnan(rows).all(axis=0)]) < 20:
        return False
    rows = rows[~np.isnan(rows).any(axis=1)]
    for high, low in itertools.permutations(rows.T, 2):
        inside = rows[:, ((low[:, None] <= rows) & (rows <= high[:, None])).all(axis=0)]
        if len(rows) >= 20 and inside.shape[1] >= 4 and np.median(high - low) < 4 * np.median(np.abs(np.diff(high))):
            return True
    return False
