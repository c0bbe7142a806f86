"""Keeps threads from writing to one another's scratch space."""

import copy
from typing import Any

import numpy as np

from temperwalk.engine.graph import attributes
from temperwalk.engine.sources import from_library

_SCRATCH_BYTES = 1 << 22


def for_another_thread(holder: Any, state_bytes: int, depth: int = 2) -> Any:
    """Copy an object with whatever its methods may use as scratch space. Read-only and large arrays stay shared."""
    twin = copy.copy(holder)
    for name, value in attributes(holder).items():
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.nbytes <= max(_SCRATCH_BYTES, 8 * state_bytes):
                object.__setattr__(twin, name, value.copy())
        elif depth and not callable(value) and not from_library(value) and not isinstance(value, tuple):
            object.__setattr__(twin, name, for_another_thread(value, state_bytes, depth - 1))
    return twin
