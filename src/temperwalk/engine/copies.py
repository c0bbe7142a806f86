"""Copies of a problem for threads, which would otherwise write to one another's scratch space."""

import array
import collections
import copy
import types
from typing import Any, TypeVar

import numpy as np

from temperwalk.engine.fingerprints import extends_ours
from temperwalk.engine.graph import SCALARS, attributes, parts, walk
from temperwalk.engine.sources import from_library

T = TypeVar("T")
_SCRATCH_BYTES, _DEPTH = 1 << 22, 2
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


def for_another_thread(root: T, state_bytes: int) -> T:
    """Copy an object with whatever compiled code may use as scratch space. Read-only and large arrays stay shared.

    It follows a user's objects `_DEPTH` links down from the root, or from any whose class extends one of ours.
    """
    copies: dict[int, Any] = {}

    def own(value: Any, depth: int) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.nbytes <= max(_SCRATCH_BYTES, 8 * state_bytes):
                copies[id(value)] = value.copy()
        elif type(value) in (list, tuple) and value and all(map(extends_ours, value)):
            copies[id(value)] = type(value)(own(item, depth) for item in value)
        elif value is root or extends_ours(value):
            copy_parts(value, _DEPTH)
        elif depth and not callable(value) and not from_library(value) and not isinstance(value, tuple):
            copy_parts(value, depth - 1)
        return copies.get(id(value), value)

    def copy_parts(holder: Any, depth: int) -> None:
        copied = copies[id(holder)] = copy.copy(holder)
        for name, value in attributes(holder).items():
            if (part := own(value, depth)) is not value:
                object.__setattr__(copied, name, part)

    return own(root, _DEPTH)
