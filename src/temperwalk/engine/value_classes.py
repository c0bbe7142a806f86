"""Classes whose instances compiled code can make, such as those of moves."""

import collections
import dataclasses
import functools

import attrs


@functools.lru_cache(maxsize=256)
def as_named_tuple(cls: type) -> type:
    """Numba can make a named tuple, which stands in for a data class that does no more than hold its arguments."""
    if not (dataclasses.is_dataclass(cls) or attrs.has(cls)):
        return cls
    code = cls.__init__.__code__
    fields = code.co_varnames[1 : code.co_argcount]
    plumbing = {"__setattr__", "__dict__", "__dataclass_builtins_object__", "_cached_setattr_get"}
    is_plain = code.co_filename.startswith("<") and {*code.co_names} <= {*fields, *plumbing}
    if not is_plain or code.co_kwonlyargcount or any(name.startswith("_") for name in fields):
        return cls
    return collections.namedtuple(cls.__name__, fields)
