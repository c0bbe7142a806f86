"""Copies of a problem for threads, which would otherwise write to one another's scratch space."""

import array
import collections
import copy
import types
from typing import Any, TypeVar

import numpy as np

from temperwalk.engine import attributes
from temperwalk.engine.sources import from_library

T = TypeVar("T")
_SEQUENCES = (list, tuple, set, frozenset, collections.deque)
_SCALARS = {bool, int, float, str}


def private_copy(root: T) -> T:
    """Return a deep copy that shares read-only arrays, and other libraries' objects, such as locks and files."""
    shared: dict[int, Any] = {}
    stack, seen = [root], set()
    while stack:
        value: Any = stack.pop()
        if type(value) in _SCALARS or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray):
            shared |= {} if value.flags.writeable else {id(value): value}
        elif isinstance(value, dict):
            stack += value.values()
        elif isinstance(value, _SEQUENCES):
            stack += value
        elif isinstance(value, types.SimpleNamespace) or not (from_library(value) or isinstance(value, type)):
            stack += attributes(value).values()
        elif not isinstance(value, types.MethodType | bytearray | array.array):
            shared[id(value)] = value
    return copy.deepcopy(root, shared)
