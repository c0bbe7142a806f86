"""Turns the name of a sampled quantity into its values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from temperwalk.solvers.sampling.states import States

Quantity = str | Callable[[Any], Any] | np.ndarray
RESERVED_NAMES = ("cost", "state")


def values_of(
    quantity: Quantity, index: Any, costs: np.ndarray, states: States | None, observables: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Return a quantity for each of the samples ``costs[index]``, which is one row of them."""
    if isinstance(quantity, str) and quantity != "state":
        if quantity not in (recorded := {"cost": costs, **observables}):
            known = ", ".join(map(repr, [*RESERVED_NAMES, *observables]))
            raise ValueError(f"nothing named {quantity!r} was recorded: choose from {known}, or pass a function")
        return recorded[quantity][index]
    if isinstance(quantity, str) or callable(quantity):
        if states is None:
            raise ValueError("the states weren't kept: sample with keep_states=True, or record it with `observables`")
        return np.array([quantity(each) for each in states[index]] if callable(quantity) else states[index], float)
    values = np.asarray(quantity, float)
    if values.shape[: costs.ndim] != costs.shape:
        raise ValueError(f"an array to average must start with the shape of costs, {costs.shape}, not {values.shape}")
    return values[index]
