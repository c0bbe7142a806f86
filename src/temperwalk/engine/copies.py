"""Copies of a problem for threads, which would otherwise write to one another's scratch space."""

import array
import collections
import copy
import types
from typing import Any, TypeVar

import numpy as np

from temperwalk.engine.graph import SCALARS, attributes, parts, walk
from temperwalk.engine.sources import from_library

T = TypeVar("T")
_SCRATCH_BYTES = 1 << 22
_COPIED = (dict, list, tuple, set, frozenset, collections.deque, types.SimpleNamespace)
_COPIED_WHOLE = (types.MethodType, bytearray, array.array, *SCALARS)


def _is_shared(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.flags.writeable
    return not isinstance(value, _COPIED + _COPIED_WHOLE) and (from_library(value) or isinstance(value, type))


def private_copy(root: T) -> T:
    """Return a deep copy that shares read-only arrays, and other libraries' objects, such as locks and files."""
    found = walk(root, lambda value: {} if _is_shared(value) else parts(value))
    return copy.deepcopy(root, {id(value): value for _, value in found if _is_shared(value)})


def for_another_thread(holder: Any, state_bytes: int, depth: int = 2) -> Any:
    """Copy an object with whatever compiled code may use as scratch space. Read-only and large arrays stay shared."""
    copied = copy.copy(holder)
    for name, value in attributes(holder).items():
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.nbytes <= max(_SCRATCH_BYTES, 8 * state_bytes):
                object.__setattr__(copied, name, value.copy())
        elif depth and not callable(value) and not from_library(value) and not isinstance(value, tuple):
            object.__setattr__(copied, name, for_another_thread(value, state_bytes, depth - 1))
    return copied
