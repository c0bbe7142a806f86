"""Hands values back to Python to be shown in an error, as compiled code can't format them.

The values are spread over 64-bit words, and an outline that is fixed at compile time says how to read those.
"""

import collections
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from temperwalk.engine import raising
from temperwalk.engine.native.numba_types import WORD, ObjectType
from temperwalk.engine.native.unions import UnionType
from temperwalk.engine.native.values import outline_of


def _spread(context: Any, builder: Any, value_type: Any, value: Any, words: list[Any]) -> tuple[Any, ...]:
    """Add the words of `value` to `words`, and return its outline."""
    if isinstance(value_type, types.Integer | types.Boolean):
        words.append(context.cast(builder, value, value_type, types.int64))
        return ("int",)
    if isinstance(value_type, types.Float):
        words.append(builder.bitcast(context.cast(builder, value, value_type, types.float64), WORD))
        return ("float",)
    if isinstance(value_type, types.Optional):
        optional = context.make_helper(builder, value_type, value)
        words.append(builder.zext(optional.valid, WORD))
        if isinstance(value_type.type, types.Number | types.BaseTuple):
            return "optional", _spread(context, builder, value_type.type, optional.data, words)
        return "optional", ("constant", f"<{value_type.type}>")
    if isinstance(value_type, UnionType):
        tag, *places = cgutils.unpack_tuple(builder, value, len(value_type.kinds) + 1)
        words.append(tag)
        return "union", [_spread(context, builder, *part, words) for part in zip(value_type.kinds, places, strict=True)]
    if isinstance(value_type, types.Array):
        array = context.make_array(value_type)(context, builder, value)
        words.append(builder.ptrtoint(array.data, WORD))
        words += [*cgutils.unpack_tuple(builder, array.shape), *cgutils.unpack_tuple(builder, array.strides)]
        return "array", value_type.ndim, str(value_type.dtype)
    if isinstance(value_type, types.BaseTuple):
        parts = zip(value_type, cgutils.unpack_tuple(builder, value, len(value_type)), strict=True)
        name, fields = getattr(value_type, "instance_class", tuple).__name__, getattr(value_type, "fields", None)
        name = outline.name if (outline := outline_of(value_type)) else name
        return "record", name, fields, [_spread(context, builder, *part, words) for part in parts]
    if isinstance(value_type, ObjectType):
        fields = [name for name in value_type.layout.fields if name not in raising.hidden_fields(value_type.layout.cls)]
        values = [context.get_getattr(value_type, name)(context, builder, value_type, value, name) for name in fields]
        parts = zip(map(value_type.field_type, fields), values, strict=True)
        return (
            "record",
            value_type.layout.cls.__name__,
            fields,
            [_spread(context, builder, *part, words) for part in parts],
        )
    return "constant", None if value_type == types.none else f"<{value_type}>"


def _gather(outline: tuple[Any, ...], words: Iterator[int]) -> Any:
    match outline:
        case ("int",):
            return next(words)
        case ("float",):
            return np.int64(next(words)).view(np.float64)
        case ("optional", inner):
            valid, value = next(words), _gather(inner, words)
            return value if valid else None
        case ("union", kinds):
            tag = next(words)
            return [_gather(kind, words) for kind in kinds][tag]
        case ("array", ndim, dtype):
            address, shape, strides = next(words), *(tuple(next(words) for _ in range(ndim)) for _ in range(2))
            if not address:  # It is part of a kind that the value doesn't have.
                return None
            layout = {"data": (address, True), "shape": shape, "strides": strides, "typestr": np.dtype(dtype).str}
            return np.array(type("View", (), {"__array_interface__": layout})())
        case ("record", name, fields, parts):
            values = tuple(_gather(part, words) for part in parts)
            return values if fields is None else collections.namedtuple(name, fields, rename=True)(*values)
    return outline[1]


def _raise(error: type[Exception], template: str, outline: tuple[Any, ...], count: int, address: int) -> None:
    raising.raise_showing(error, template, _gather(outline, iter((ctypes.c_int64 * count).from_address(address))))


@intrinsic(prefer_literal=True)
def raise_showing(_: Any, error: Any, template: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        words: list[Any] = []
        outline = _spread(context, builder, values, args[2], words)
        block = cgutils.alloca_once(builder, WORD, len(words) + 1)
        for index, word in enumerate(words):
            builder.store(word, cgutils.gep(builder, block, index))
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        call = functools.partial(_raise, error.exc_class, template.literal_value, outline, len(words))
        function = python.unserialize(python.serialize_object(call))
        address = python.long_from_longlong(builder.ptrtoint(block, WORD))
        python.call_function_objargs(function, [address])
        python.decref(function)
        python.decref(address)
        python.gil_release(lock)
        with builder.if_then(cgutils.true_bit):  # Numba goes on to fill the block that this leaves open.
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(error, template, values), generate
