"""Looks through the caller's objects: what they hold, which classes they use, and a digest of each value."""

import array
import collections
import datetime
import dis
import enum
import functools
import hashlib
import numbers
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from temperwalk.engine import attributes
from temperwalk.runtime.checkpoints.packing import class_name, in_python

_SEQUENCES = (list, tuple, collections.deque, array.array)
_SCALARS = (numbers.Number, str, bytes, bytearray, range, enum.Enum, datetime.date, datetime.timedelta, type(None))
_DATA = (np.ndarray, numbers.Number, Mapping, set, frozenset, *_SEQUENCES)
_PLAIN = {bool, int, float, str}


def _is_standard(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in sys.stdlib_module_names and cls is not types.SimpleNamespace


def _has_parts(value: Any) -> bool:
    is_data = isinstance(value, (*_SCALARS, *_DATA)) or hasattr(value, "__array__")
    return not is_data and not isinstance(value, type) and not _is_standard(type(value)) and in_python(type(value))


def members(root: Any, name: str) -> dict[str, Any]:
    """Return `root` and all that can be reached from it through attributes, by dotted path."""
    found, queue, seen = {}, collections.deque([(name, root)]), set()
    while queue:
        path, value = queue.popleft()
        found[path] = value
        if _has_parts(value) and id(value) not in seen:
            seen.add(id(value))
            queue.extend((f"{path}.{key}", part) for key, part in attributes(value).items())
    return found


def _outer_values(function: types.FunctionType) -> dict[str, Any]:
    """Return the data that a function reads from its module and its closure."""
    names = (step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL")
    values = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
    return {name: value for name, value in values.items() if isinstance(value, _DATA)}


def _class_values(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield the data outside an instance that a user's methods read, of those methods that a solver can reach."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("temperwalk.")]
    theirs = [base for base in reversed(cls.__mro__) if base not in ours and not _is_standard(base)]
    reached = [name for base in ours for name in vars(base) if not name.startswith("__")] + ["sweep_size"]
    for name in reached:
        for member in (vars(base).get(name) for base in theirs):
            if isinstance(member, types.FunctionType):
                yield from ((f"{name}.{key}", value) for key, value in _outer_values(member).items())
                reached += [key for key in member.__code__.co_names if key not in reached and not key.startswith("__")]
            elif isinstance(member, (str, *_DATA)):
                yield name, member


def digests(root: Any, name: str) -> dict[str, str]:
    """Return a digest for each of the `members` of `root`, and for the data in its class. An object's is its class."""
    values = {f"{name}.{key}": value for key, value in _class_values(type(root))} | members(root, name)
    return {path: class_name(type(value)) if _has_parts(value) else digest(value) for path, value in values.items()}


def digest(value: Any, within: tuple[int, ...] = ()) -> str:
    """Return text that is equal for equal content, in any process. Of a lock, a file or the like, only its type."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, _SCALARS):
        return text if len(text := repr(value)) <= 48 else _hashed(text.encode())
    if id(value) in within:
        return "cycle"
    inner = functools.partial(digest, within=(*within, id(value)))
    parts: list[str]
    if isinstance(value, type):
        return class_name(value)
    if hasattr(value, "__array__"):
        items = np.asarray(value)
        content = inner(items.tolist()) if items.dtype.hasobject else _hashed(items.ravel().view(np.uint8).data)
        parts = [str(items.shape), items.dtype.str, content]
    elif isinstance(value, Mapping):
        parts = sorted(f"{inner(key)}:{inner(item)}" for key, item in value.items())
    elif isinstance(value, set | frozenset):
        parts = sorted(map(inner, value))
    elif isinstance(value, _SEQUENCES):
        parts = [inner(item) for item in value]
    elif isinstance(value, types.FunctionType):
        parts = [value.__name__, inner(value.__defaults__), inner(_outer_values(value))]
    elif isinstance(value, functools.partial):
        parts = [inner(value.func), inner(value.args), inner(value.keywords)]
    else:
        parts = [class_name(type(value)), inner(attributes(value)) if _has_parts(value) else ""]
    return _hashed(",".join(parts).encode())


def _hashed(data: bytes | memoryview) -> str:
    return "#" + hashlib.sha256(data).hexdigest()[:32]


def classes_in(*roots: Any) -> set[type]:
    """Return the classes of all the objects that `roots` hold, the standard library's apart."""
    found: set[type] = set()
    stack, seen = list(roots), {}
    while stack:
        value = stack.pop()
        if type(value) in _PLAIN or id(value) in seen:
            continue
        seen[id(value)] = value
        found.add(type(value))
        if isinstance(value, Mapping):
            stack += [*value, *value.values()]
        elif isinstance(value, (set, frozenset, *_SEQUENCES)):
            stack += value
        elif isinstance(value, np.ndarray) and value.dtype == object:
            stack += value.flat
        elif _has_parts(value):
            stack += attributes(value).values()
    return {cls for cls in found if not _is_standard(cls)}
