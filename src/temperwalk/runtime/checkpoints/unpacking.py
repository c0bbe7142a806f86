"""Rebuilds what `packing` took apart. A name in the file only ever picks from what the caller has supplied."""

import collections
import enum
import fractions
import math
import random
import types
from typing import Any

import attrs
import numpy as np

from temperwalk.runtime.checkpoints.container import CheckpointError
from temperwalk.runtime.checkpoints.packing import BIT_GENERATORS, FROZEN, MAPPINGS, is_plain


@attrs.define(eq=False)
class Unpacker:
    classes: dict[str, type]
    pools: list[np.ndarray]
    given: dict[str, Any] = attrs.field(factory=dict)
    _seen: list[Any] = attrs.field(factory=list)

    def unpack(self, node: Any) -> Any:
        match node:
            case None | int() | float() | str():
                return node
            case ["seen", number]:
                return self._seen[number]
            case ["given", name]:
                return self._known(self.given, name)
            case ["float", text]:
                return float(text)
            case ["scalar", pool, start]:
                return self.pools[pool][start]
            case ["tuple" | "frozenset" as tag, items]:
                return FROZEN[tag](map(self.unpack, items))
            case ["namedtuple", name, items]:
                return tuple.__new__(self._known(self.classes, name), map(self.unpack, items))
            case ["enum", name, value] if issubclass(cls := self._known(self.classes, name), enum.Enum):
                return cls(self.unpack(value))
            case ["bytes", text]:
                return bytes.fromhex(text)
            case ["complex", real, imaginary]:
                return complex(self.unpack(real), self.unpack(imaginary))
            case ["fraction", numerator, denominator]:
                return fractions.Fraction(numerator, denominator)
            case ["range", start, stop, step]:
                return range(start, stop, step)
        number = len(self._seen)
        self._seen.append(None)
        value = self._seen[number] = self._shell(node)
        self._fill(value, node)
        return value

    def _shell(self, node: Any) -> Any:
        """Make an object without its parts, which may refer back to it."""
        match node:
            case ["array", pool, start, shape, order, _]:
                return self.pools[pool][start : start + math.prod(shape)].reshape(shape).copy(order)
            case ["view", packed, shape, offset, strides, _] if not (base := self.unpack(packed)).dtype.hasobject:
                return np.ndarray(shape, base.dtype, base, offset, strides)
            case ["objects", shape, _]:
                return np.empty(shape, object)
            case ["list" | "set" | "bytearray" as tag, _]:
                return {"list": list, "set": set, "bytearray": bytearray}[tag]()
            case ["deque", _, length]:
                return collections.deque(maxlen=length)
            case ["defaultdict", factory, _, _]:
                return collections.defaultdict(self.unpack(factory))
            case ["generator", packed]:
                state = self.unpack(packed)
                bits = BIT_GENERATORS[state["bit_generator"]]()
                bits.state = state
                return np.random.Generator(bits)
            case ["random", _]:
                return random.Random()
            case ["object", name, _] if is_plain(cls := self._known(self.classes, name)):
                return cls.__new__(cls)
        return MAPPINGS[node[0]]()

    def _fill(self, value: Any, node: Any) -> None:
        match node:
            case ["array" | "view", *_, writeable]:
                value.flags.writeable = writeable
            case ["objects", _, items]:
                for index, item in zip(np.ndindex(value.shape), items, strict=True):
                    value[index] = self.unpack(item)
            case ["list" | "deque" | "bytearray", items, *_]:
                value.extend(map(self.unpack, items))
            case ["set", items]:
                value.update(map(self.unpack, items))
            case ["random", state]:
                value.setstate(self.unpack(state))
            case ["object", name, fields]:
                self._set_fields(value, name, {key: self.unpack(part) for key, part in fields.items()})
            case [_, *_, keys, items]:
                for key, item in zip([*map(self.unpack, keys)], items, strict=True):
                    value[key] = self.unpack(item)

    def _set_fields(self, value: Any, name: str, fields: dict[str, Any]) -> None:
        cls = type(value)
        if name.startswith("temperwalk.") and attrs.has(cls):  # A field newer than the file starts at its default.
            for field in attrs.fields(cls):
                if field.name not in fields and (default := field.default) is not attrs.NOTHING:
                    fields[field.name] = default.factory() if hasattr(default, "factory") else default
        for key, part in fields.items():
            if isinstance(slot := getattr(cls, key, None), types.MemberDescriptorType):
                slot.__set__(value, part)
            else:
                vars(value)[key] = part

    def _known(self, supplied: dict[str, Any], name: str) -> Any:
        if name not in supplied:
            raise CheckpointError(f"it holds a {name}, which this model and walker don't have")
        return supplied[name]
