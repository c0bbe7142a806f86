"""Turns a graph of objects into JSON values and flat arrays.

None, booleans, integers, finite floats and text stand for themselves. All else is a list that starts with a tag.
Whatever can change is numbered as it is met, and is ``["seen", number]`` from then on, which keeps sharing and cycles.
"""

import collections
import enum
import fractions
import math
import random
import types
from collections.abc import Hashable, Iterable
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import attributes
from temperwalk.runtime.checkpoints.container import CheckpointError

FROZEN = {kind.__name__: kind for kind in (tuple, frozenset)}
MAPPINGS = {kind.__name__: kind for kind in (dict, collections.OrderedDict, collections.Counter)}
BIT_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")}
_HEAP_TYPE = 1 << 9


def class_name(cls: type) -> str:
    """Name a class without its module, which changes when a script is imported or a file is moved."""
    return f"temperwalk.{cls.__name__}" if cls.__module__.startswith("temperwalk.") else cls.__qualname__


def in_python(cls: type) -> bool:
    """Whether an instance keeps all of its content in attributes."""
    return cls is types.SimpleNamespace or all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1])


def is_plain(cls: type) -> bool:
    """Whether an instance can also be made without running any of its code."""
    return cls is types.SimpleNamespace or (in_python(cls) and cls.__new__ is object.__new__)


def identity(value: Any) -> Hashable:
    """Tell objects apart. A lambda that each walker's constructor makes from the same values counts as one object."""
    if not isinstance(value, types.FunctionType):
        return id(value)
    bound = [*(value.__defaults__ or ()), *(cell.cell_contents for cell in value.__closure__ or ())]
    return value.__code__, *(repr(each) if isinstance(each, int | float | str) else id(each) for each in bound)


@attrs.define(eq=False)
class Packer:
    """Packs instances of `classes`. The objects in `given` belong to the caller, and only their names are kept."""

    classes: dict[str, type]
    given: dict[Hashable, str] = attrs.field(factory=dict)
    _seen: dict[int, tuple[int, Any]] = attrs.field(factory=dict)
    _pools: dict[np.dtype, list[np.ndarray]] = attrs.field(factory=dict)
    _sizes: dict[np.dtype, int] = attrs.field(factory=dict)

    def pools(self) -> list[np.ndarray]:
        """Return the items of all arrays, joined by type."""
        return [np.concatenate(parts, dtype=dtype) for dtype, parts in self._pools.items()]

    def pack(self, value: Any, where: str) -> Any:
        """Return the JSON form of `value`. An error says `where` it was found."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else ["float", repr(value)]
        if name := self.given.get(identity(value)):
            return ["given", name]
        if id(value) in self._seen:
            return ["seen", self._seen[id(value)][0]]
        return self._constant(value, where) or self._changeable(value, where)

    def _each(self, values: Iterable[Any], where: str) -> list[Any]:
        return [self.pack(value, where) for value in values]

    def _constant(self, value: Any, where: str) -> list[Any] | None:
        kind = type(value)
        if kind in (tuple, frozenset):
            return [kind.__name__, self._each(value, where)]
        if isinstance(value, np.generic) and not value.dtype.hasobject:
            return ["scalar", *self._pooled(np.asarray(value))]
        if isinstance(value, enum.Enum):
            return ["enum", self._name(kind, where), self.pack(value.value, where)]
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return ["namedtuple", self._name(kind, where), self._each(value, where)]
        if kind is bytes:
            return ["bytes", value.hex()]
        if kind is complex:
            return ["complex", *self._each((value.real, value.imag), where)]
        if kind is fractions.Fraction:
            return ["fraction", value.numerator, value.denominator]
        return ["range", value.start, value.stop, value.step] if kind is range else None

    def _changeable(self, value: Any, where: str) -> list[Any]:
        kind = type(value)
        self._seen[id(value)] = len(self._seen), value
        if kind is np.ndarray:
            return self._array(value, where)
        if kind in (list, set, bytearray):
            return [kind.__name__, self._each(value, where)]
        if kind is collections.deque:
            return ["deque", self._each(value, where), value.maxlen]
        if kind in MAPPINGS.values() or kind is collections.defaultdict:
            extra = [self.pack(value.default_factory, where)] if kind is collections.defaultdict else []
            return [kind.__name__, *extra, self._each(value, where), self._each(value.values(), where)]
        if kind is np.random.Generator and type(value.bit_generator) in BIT_GENERATORS.values():
            return ["generator", self.pack(value.bit_generator.state, where)]
        if kind is random.Random:
            return ["random", self.pack(value.getstate(), where)]
        name = self._name(kind, where, is_plain(kind))
        return ["object", name, {key: self.pack(part, f"{name}.{key}") for key, part in attributes(value).items()}]

    def _array(self, value: np.ndarray, where: str) -> list[Any]:
        base = value.base
        if value.dtype == object:
            return ["objects", value.shape, self._each(value.flat, where)]
        if value.dtype.hasobject:
            raise CheckpointError(f"{where} holds an array of {value.dtype}, which a checkpoint can't store")
        if type(base) is np.ndarray and base.dtype == value.dtype and base.flags.c_contiguous and value.size:
            place = value.shape, value.ctypes.data - base.ctypes.data, value.strides
            return ["view", self.pack(base, where), *place, value.flags.writeable]
        return ["array", *self._pooled(value), value.shape, "F" if value.flags.fnc else "C", value.flags.writeable]

    def _pooled(self, value: np.ndarray) -> tuple[int, int]:
        start = self._sizes.get(value.dtype, 0)
        self._pools.setdefault(value.dtype, []).append(value.ravel())
        self._sizes[value.dtype] = start + value.size
        return list(self._pools).index(value.dtype), start

    def _name(self, cls: type, where: str, storable: bool = True) -> str:
        if not storable or self.classes.get(class_name(cls)) is not cls:
            raise CheckpointError(
                f"{where} holds a {cls.__qualname__}, which a checkpoint can't store: use numbers, text, arrays,"
                " containers and plain classes of your own, or keep it on the model"
            )
        return class_name(cls)
