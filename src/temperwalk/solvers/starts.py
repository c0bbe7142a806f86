"""Prepares the states that a caller starts a search from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from temperwalk.markov.archive import Replica
from temperwalk.markov.model import Model, checked_cost


def checked_starts(model: Model, starts: Any) -> list[Replica]:
    """Return a state and a cost for each start, best first."""
    if starts is None:
        return []
    starts = [0] if isinstance(starts, str | Mapping) or not np.iterable(starts) else list(starts)
    if any(np.isscalar(start) for start in starts):
        raise ValueError("starts must be a list of starting states, so write a single one as starts=[start]")
    states = [model.make_state(start) for start in starts]
    if states and type(model).make_state is Model.make_state:
        template = model.random_state(np.random.default_rng(0))
        states = [_shaped_like(template, state) for state in states]
    return sorted((Replica(state, checked_cost(model, state)) for state in states), key=lambda start: start.cost)


def _shaped_like(template: Any, start: Any) -> Any:
    if not isinstance(template, np.ndarray):
        if type(start) is not type(template):
            raise ValueError(f"a start must be a {type(template).__name__}, not a {type(start).__name__}")
        return start
    values = np.asarray(start)
    if values.shape != template.shape:
        raise ValueError(f"a start must have the shape of a state, {template.shape}, not {values.shape}")
    if template.dtype.kind in "biu" and not np.array_equal(values, values.astype(template.dtype)):
        raise ValueError(f"a start must hold {template.dtype} values, as a state does")
    return values.astype(template.dtype)
