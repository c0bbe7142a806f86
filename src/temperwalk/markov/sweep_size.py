"""The steps in a sweep. By default there is one for each variable, whatever caches a state has and in any order."""

import contextlib
import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from temperwalk.engine import attributes, clone, size_of
from temperwalk.engine.graph import rebuilt, walk
from temperwalk.markov.model import Model, checked_difference
from temperwalk.markov.reading import Watched
from temperwalk.validation.scalars import whole_number

_TRIAL_MOVES = 32  # are enough to show which arrays a model's transitions index
_LEAST_NAMED_SHARE = 0.75  # of an array's changes. A move to a new bin names only one of the two loads that it changes.


def sweep_size_of(model: Model, state: Any) -> int:
    """Return the model's `sweep_size`, which may be a number or a method, or else the number of variables."""
    size = getattr(model, "sweep_size", None)
    if size is None:
        return max(_count_variables(model, state), 1)
    return whole_number("sweep_size", size() if callable(size) else size, 0)


def _count_variables(model: Model, state: Any) -> int:
    """Return the length of the longest array in the essence, or that moves index, or else that the cost reads."""
    essence = model.essence(state)
    if essence is not state:
        return size_of(essence)[0]
    if len({array.size for array in _arrays(state)}) <= 1:
        return size_of(state)[0]
    with contextlib.suppress(Exception):  # A fault in the model's moves shows later, with a better message.
        if indexed := _indexed_lengths(model, state):
            return max(indexed)
    read = [part for key, part in _parts(state).items() if _arrays(part) and _reads_part(model, state, key)]
    return max((size_of(part)[0] for part in read), default=size_of(state)[0])


def _arrays(state: Any) -> list[np.ndarray]:
    return [part for _, part in walk(state) if isinstance(part, np.ndarray) and part.size > 1]


def _indexed_lengths(model: Model, state: Any) -> list[int]:
    """Return the lengths of the arrays whose changed entries are named by the integers in the transitions."""
    arrays = _arrays(state)
    changes = np.zeros(len(arrays))
    named = np.zeros(len(arrays))
    largest = 0
    for indices, moved in _trial_moves(model, state):
        largest = max([largest, *indices])
        for place, (before, after) in enumerate(zip(arrays, _arrays(moved), strict=True)):
            is_changed = before != after
            by_axes = np.isin(np.argwhere(is_changed), indices).all(axis=1)
            named[place] += (by_axes | np.isin(np.flatnonzero(is_changed), indices)).sum()
            changes[place] += is_changed.sum()
    is_indexed = named > _LEAST_NAMED_SHARE * changes
    return [array.size for array, indexed in zip(arrays, is_indexed, strict=True) if indexed and array.size > largest]


def _trial_moves(model: Model, state: Any) -> Iterator[tuple[list[int], Any]]:
    """Yield the integers in some transitions from `state`, each with the state that it leads to."""
    rng = np.random.default_rng(0)
    for _ in range(_TRIAL_MOVES):
        moved = clone(state)
        transition = model.random_transition(moved, rng)
        if checked_difference(model, moved, transition) < math.inf:
            model.apply_transition(moved, transition)
            yield [int(part) for _, part in walk(transition) if isinstance(part, numbers.Integral)], moved


def _parts(state: Any) -> dict[Any, Any]:
    return dict(enumerate(state)) if isinstance(state, tuple) else attributes(state)


def _reads_part(model: Any, state: Any, key: Any) -> bool:
    parts = _parts(clone(state)) | {key: Watched()}
    probe = tuple.__new__(type(state), parts.values()) if isinstance(state, tuple) else rebuilt(type(state), parts)
    try:
        model.cost(probe)
        if model._has_violations:
            model.violation(probe)
    except Exception:  # NumPy and compiled functions refuse the stand-in with errors of their own.
        return True
    return False
