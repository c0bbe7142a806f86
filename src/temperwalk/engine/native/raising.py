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
from temperwalk.engine.native.layouts import WORD, ObjectType


def _spread(context: Any, builder: Any, kind: Any, value: Any, words: list[Any]) -> tuple[Any, ...]:
    """Add the words of `value` to `words`, and return its outline."""
    if isinstance(kind, types.Integer | types.Boolean):
        words.append(context.cast(builder, value, kind, types.int64))
        return ("int",)
    if isinstance(kind, types.Float):
        words.append(builder.bitcast(context.cast(builder, value, kind, types.float64), WORD))
        return ("float",)
    if isinstance(kind, types.Optional):
        optional = context.make_helper(builder, kind, value)
        words.append(builder.zext(optional.valid, WORD))
        if isinstance(kind.type, types.Number):
            return "optional", _spread(context, builder, kind.type, optional.data, words)
        return "optional", ("constant", f"<{kind.type}>")
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        words.append(builder.ptrtoint(array.data, WORD))
        words += [*cgutils.unpack_tuple(builder, array.shape), *cgutils.unpack_tuple(builder, array.strides)]
        return "array", kind.ndim, str(kind.dtype)
    if isinstance(kind, types.BaseTuple):
        parts = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        name, fields = getattr(kind, "instance_class", tuple).__name__, getattr(kind, "fields", None)
        return "record", name, fields, [_spread(context, builder, *part, words) for part in parts]
    if isinstance(kind, ObjectType):
        fields = [name for name in kind.kind.fields if name not in raising.hidden_fields(kind.kind.cls)]
        values = [context.get_getattr(kind, name)(context, builder, kind, value, name) for name in fields]
        parts = zip(map(kind.field_type, fields), values, strict=True)
        return "record", kind.kind.cls.__name__, fields, [_spread(context, builder, *part, words) for part in parts]
    return "constant", None if kind == types.none else f"<{kind}>"


def _gather(outline: tuple[Any, ...], words: Iterator[int]) -> Any:
    match outline:
        case ("int",):
            return next(words)
        case ("float",):
            return np.int64(next(words)).view(np.float64)
        case ("optional", inner):
            valid, value = next(words), _gather(inner, words)
            return value if valid else None
        case ("array", ndim, dtype):
            address, shape, strides = next(words), *(tuple(next(words) for _ in range(ndim)) for _ in range(2))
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
