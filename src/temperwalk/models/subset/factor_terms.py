"""Checks on the inputs of a factor model."""

from typing import Any

import numpy as np

from temperwalk.inputs.coefficients import _as_array, _finite_floats
from temperwalk.inputs.labels import Labels, align, is_frame, place, split_vector
from temperwalk.models.binary.couplings import read_only

MAX_LOADINGS = 100_000_000
"""The most assets times factors. The model keeps three arrays of this size, which take 2.4 GB."""


def checked_factors(mu: Any, loadings: Any, specific: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, Labels | None]:
    """Return read-only float64 copies, in one order, and their labels."""
    rows = tuple(loadings.index) if is_frame(loadings) else None
    (mu, items), (specific, owners) = split_vector(mu), split_vector(specific)
    given = {"mu": mu, "loadings": loadings, "specific": specific}
    mu, loadings, specific = arrays = [_as_array(values, name) for name, values in given.items()]
    if loadings.size > MAX_LOADINGS:
        raise ValueError(f"loadings has {loadings.size:,} entries, over the size limit of {MAX_LOADINGS:,}")
    labels, orders = align({"mu": items, "the rows of loadings": rows, "specific": owners})
    if mu.ndim != 1 or not mu.size:
        raise ValueError(f"mu must be a non-empty vector, but has shape {mu.shape}")
    if loadings.ndim != 2 or len(loadings) != len(mu) or not loadings.size:
        raise ValueError(f"loadings must have shape ({len(mu)}, factors) to match mu, but has shape {loadings.shape}")
    if specific.shape != mu.shape:
        raise ValueError(f"specific must be a vector of {len(mu)} variances, but has shape {specific.shape}")
    mu, loadings, specific = (array[order] if order else array for array, order in zip(arrays, orders, strict=True))
    mu, specific = _finite_floats(mu, "mu", labels), _finite_floats(specific, "specific", labels)
    loadings = _finite_floats(loadings, "loadings", None)
    if specific.min() < 0:
        raise ValueError(f"a variance can't be negative, but {place('specific', [specific.argmin()], labels)} is")
    return read_only(mu.copy()), read_only(loadings.copy()), read_only(specific.copy()), labels
