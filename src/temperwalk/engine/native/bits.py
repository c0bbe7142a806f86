"""Reads the bits of floats as integers, and the reverse. Numba's general `view` takes long to compile."""

from typing import Any

from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic


@intrinsic
def as_integer(_: Any, value: Any) -> Any:
    if not isinstance(value, types.Array):
        return types.int64(types.float64), _cast

    def view(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        source, target = (context.make_array(each)(context, builder) for each in (value, signature.return_type))
        source._setvalue(args[0])
        for name in ("meminfo", "parent", "nitems", "itemsize", "shape", "strides"):
            setattr(target, name, getattr(source, name))
        target.data = builder.bitcast(source.data, target.data.type)
        return impl_ret_borrowed(context, builder, signature.return_type, target._getvalue())

    return (value.copy(dtype=types.int64)(value), view) if value.dtype == types.float64 else None


@intrinsic
def as_float(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), _cast


def _cast(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))
