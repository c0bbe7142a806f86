"""Reads values for binary variables in any of the forms that a caller may write them."""

from collections.abc import Set
from typing import Any

import numpy as np

from temperwalk.inputs.labels import Labels, align, split_vector


def ones_of(start: Any, n: int, low: int, labels: Labels | None) -> np.ndarray:
    """Return a mask of the variables that `start` sets to 1.

    It is a vector or a mapping of booleans, of 0 and 1, or of `low` and 1. Or it names the variables at 1, as a set
    or as a list of text labels.
    """
    start, keys = split_vector(start)
    if isinstance(start, Set) or (isinstance(start, list | tuple) and not start):
        return _named(start, n, labels)
    values = np.asarray(start)
    if values.dtype.kind not in "biuf" and values.ndim == 1:
        if labels is not None and any(item in labels for item in start if isinstance(item, str)):
            return _named(start, n, labels)
        values = np.array(values.tolist())
    if values.dtype.kind not in "biuf":
        raise ValueError(f"a start must hold numbers or the model's labels, not {values.ravel().tolist()[0]!r}")
    if keys is not None:
        _, (_, order) = align({"the model": labels or tuple(range(n)), "the start": keys})
        values = values[order] if order else values
    if values.shape != (n,):
        raise ValueError(f"a start must have shape {(n,)}, not {values.shape}; to name the variables at 1, pass a set")
    ones, off = values == 1, low if (values == low).any() else 0
    if len(wrong := values[~ones & (values != off)]):
        raise ValueError(f"a start must hold only {low} and 1, not {wrong[0]}")
    return ones


def _named(names: Any, n: int, labels: Labels | None) -> np.ndarray:
    positions = {label: site for site, label in enumerate(labels or range(n))}
    ones = np.zeros(n, bool)
    for name in names:
        if name not in positions:
            known = "one of the labels" if labels else f"an index from 0 to {n - 1}"
            raise ValueError(f"the start holds {name!r}, which isn't {known}")
        ones[positions[name]] = True
    return ones
