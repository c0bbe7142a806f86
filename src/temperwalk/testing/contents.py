"""Looking inside any state, transition or model, whether it could be compiled or not."""

import enum
import types
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from temperwalk.engine.records import attributes

Path = tuple[Any, ...]
_OPAQUE = (type, enum.Enum, types.ModuleType, types.FunctionType, types.MethodType)
_SCALARS = (int, float, complex, str, bytes, np.generic)


def _children(value: Any) -> dict[Any, Any]:
    if isinstance(value, np.ndarray):
        return dict(enumerate(value.flat)) if value.dtype == object else {}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    return {} if isinstance(value, _OPAQUE + _SCALARS) else attributes(value)


def parts(value: Any, path: Path = (), seen: set[int] | None = None) -> Iterator[tuple[Path, Any]]:
    """Yield `value` and everything in it, each with the keys that lead there."""
    seen = set() if seen is None else seen
    yield path, value
    if id(value) not in seen:
        if not isinstance(value, tuple):  # Equal tuples may or may not be one object.
            seen.add(id(value))
        for key, child in _children(value).items():
            yield from parts(child, (*path, key), seen)


def _own_content(part: Any) -> Hashable:
    if isinstance(part, np.ndarray):
        return part.shape, None if part.dtype == object else part.tobytes()
    if isinstance(part, Set):
        return frozenset(part)
    if isinstance(part, (bytearray, *_SCALARS)):
        return repr(part)  # NaN then equals itself.
    return part if isinstance(part, _OPAQUE) else type(part)


def snapshot(value: Any) -> frozenset[tuple[Path, Hashable]]:
    """Return the exact content of `value`, in a form that later changes to it don't reach."""
    return frozenset((path, _own_content(part)) for path, part in parts(value))


def overlaps(value: Any, other: Any) -> Iterator[Path]:
    """Yield the paths of the parts of `value` that can't be changed in place without changing `other`."""
    theirs = [part for _, part in parts(other)]
    identities, arrays = set(map(id, theirs)), [part for part in theirs if isinstance(part, np.ndarray)]
    for path, part in parts(value):
        if isinstance(part, np.ndarray):
            if any(np.shares_memory(part, array) for array in arrays):
                yield path
        elif id(part) in identities and _is_mutable(part):
            yield path


def _is_mutable(part: Any) -> bool:
    return isinstance(part, list | dict | set | bytearray) or (not isinstance(part, tuple) and bool(_children(part)))


def has_single_precision(value: Any) -> bool:
    return any(isinstance(part, np.ndarray | np.generic) and part.dtype == np.float32 for _, part in parts(value))
