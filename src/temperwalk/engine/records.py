"""Copying and comparing states: arrays, or objects made of arrays and scalars."""

import copy
from collections.abc import Iterator
from typing import Any, TypeVar

import attrs
import numpy as np

from temperwalk.engine.graph import attributes
from temperwalk.engine.overloads import compiled_as

T = TypeVar("T")
_IMMUTABLE = (float, int, np.generic, str, type(None))


class Record:
    """An object that compiled code may copy, so every attribute under it is laid out, whether read or not."""

    __slots__ = ()


def clone(value: T) -> T:
    """Return a deep copy, made quickly for arrays and attrs objects."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, _IMMUTABLE):
        return value
    if not attrs.has(type(value)):
        return copy.deepcopy(value)
    twin = object.__new__(type(value))
    copy_record(value, twin)
    return twin


@compiled_as("copy_record")
def copy_record(source: Any, target: Any) -> None:
    """Give `target` the content of `source`, sharing nothing."""
    if isinstance(source, np.ndarray):
        target[...] = source
        return
    for name, value in attributes(source).items():
        object.__setattr__(target, name, value.copy() if type(value) is np.ndarray else clone(value))


def leaves(value: Any) -> Iterator[np.ndarray]:
    """Yield the arrays and scalars that make up a state."""
    parts = attributes(value) if not isinstance(value, np.ndarray) else None
    if parts:
        for part in parts.values():
            yield from (part,) if type(part) is np.ndarray else leaves(part)
    elif isinstance(value, (np.ndarray, *_IMMUTABLE)):
        yield np.asarray(value)
    elif isinstance(value, tuple) and any(isinstance(part, np.ndarray) for part in value):
        for part in value:
            yield from leaves(part)
    else:
        yield np.fromiter(value if isinstance(value, list | tuple) else [value], object)


def size_of(state: Any) -> tuple[int, int]:
    """Return the length of a state's largest array, and the bytes in all of it."""
    arrays = list(leaves(state))
    return max(array.size for array in arrays), sum(array.nbytes for array in arrays)


@compiled_as("same_content")
def same_content(first: Any, second: Any) -> bool:
    """Compare two states. Next to an integer or boolean array, floats count as caches and are left out."""
    pairs = list(zip(leaves(first), leaves(second), strict=True))
    discrete = any(a.ndim and a.dtype.kind in "biu" for a, _ in pairs)
    return all(np.array_equal(a, b) for a, b in pairs if not (discrete and a.dtype.kind in "fc"))
