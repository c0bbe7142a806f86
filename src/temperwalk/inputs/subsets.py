"""Reads a choice of k items in any of the forms that a caller may write it."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def subset_indices(start: Any, n: int, k: int, labels: tuple[Any, ...] | None) -> np.ndarray:
    """Return the indices meant by k labels, k indices, a boolean mask or a 0/1 vector."""
    if (
        labels is not None and hasattr(start, "keys") and _is_mask(start, labels)
    ):  # A labelled mask may come in any order.
        start = _in_label_order(start, labels)
    items = list(start) if isinstance(start, set | frozenset) else start
    values = np.asarray(items)
    if values.ndim != 1:
        raise ValueError(f"a start must be a flat list of items or a mask, not an array of shape {values.shape}")
    numeric = values.dtype.kind in "biuf"
    if numeric and len(values) == n and (k < n or values.dtype.kind == "b" or np.all(values == 1)):
        wrong = values[(values != 0) & (values != 1)]
        if len(wrong):
            raise ValueError(f"a start of length {n} is a mask, so it holds only 0 and 1, not {wrong[0]}")
        indices = values.nonzero()[0]
    elif values.dtype.kind == "b":
        raise ValueError(f"a start that is a mask must have length {n}, not {len(values)}")
    elif labels is not None and (not numeric or any(item in labels for item in items)):
        indices = np.array([_position(item, labels) for item in items], np.int64)
    else:
        wrong = values[~np.isin(values, np.arange(n))] if numeric else values
        if len(wrong):
            raise ValueError(f"the start holds {wrong.tolist()[0]!r}, which isn't an index from 0 to {n - 1}")
        indices = values.astype(np.int64)
    distinct = len(set(indices.tolist()))
    if distinct != len(indices):
        raise ValueError("the start names an item twice")
    if distinct != k:
        raise ValueError(f"the start has {distinct} members, but k is {k}")
    return indices


def _position(label: Any, labels: tuple[Any, ...]) -> int:
    if label not in labels:
        raise ValueError(f"the start holds {label!r}, which isn't one of the labels")
    return labels.index(label)


def _is_mask(start: Any, labels: tuple[Any, ...]) -> bool:
    """Tell a mapping from labels to 0 or 1 from a numbered column of members."""
    return isinstance(start, Mapping) or (any(key in labels for key in start.index) and start.isin([0, 1]).all())


def _in_label_order(mask: Any, labels: tuple[Any, ...]) -> list[Any]:
    values = [0] * len(labels)
    for label, value in mask.items():
        values[_position(label, labels)] = value
    return values
