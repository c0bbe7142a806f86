"""Length, indexing and iteration of read-only lists in compiled code."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, overload, overload_method

from temperwalk.engine.layouts import Lookup
from temperwalk.engine.native.numba_types import WORD, DictType, SequenceIteratorType, SequenceType, load, read, word_at


def _load_item(context: Any, builder: Any, sequence: SequenceType, block: Any, index: Any) -> Any:
    item = sequence.layout.item
    start = builder.add(WORD(1), builder.mul(index, WORD(len(item.format))))
    return load(context, builder, item, sequence.checked, word_at(builder, block, start))


@intrinsic
def _length(_: Any, sequence: SequenceType) -> Any:
    return types.intp(sequence), lambda context, builder, signature, args: read(builder, args[0], 0)


@intrinsic
def _item(_: Any, sequence: SequenceType, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        return _load_item(context, builder, sequence, *args)

    return sequence.dtype(sequence, types.intp), generate


@overload(len, jit_options={"forceinline": True})
def _len(sequence):  # type: ignore[no-untyped-def]  # Numba wants the signature of the function that is returned.
    if isinstance(sequence, DictType) and isinstance(sequence.layout, Lookup):  # Each overload slows every len.
        return lambda sequence: len(sequence.items())
    return (lambda sequence: _length(sequence)) if isinstance(sequence, SequenceType) else None


@overload(operator.getitem, jit_options={"forceinline": True})
def _getitem(sequence, index):  # type: ignore[no-untyped-def]
    def get(sequence, index):  # type: ignore[no-untyped-def]
        size = _length(sequence)
        if not -size <= index < size:
            raise IndexError("list index out of range")
        return _item(sequence, index + size if index < 0 else index)

    if not isinstance(sequence, SequenceType):
        return None
    if isinstance(index, types.SliceType):
        return lambda sequence, index: list(sequence)[index]
    return get if isinstance(index, types.Integer) else None


@overload_method(SequenceType, "copy")
def _copy(sequence):  # type: ignore[no-untyped-def]
    return lambda sequence: list(sequence)


@overload_method(SequenceType, "count")
def _count(sequence, value):  # type: ignore[no-untyped-def]
    return lambda sequence, value: list(sequence).count(value)


@overload_method(SequenceType, "index")
def _index(sequence, value):  # type: ignore[no-untyped-def]
    return lambda sequence, value: list(sequence).index(value)


@lower_builtin("getiter", SequenceType)
def _iterate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.sequence, iterator.index = args[0], cgutils.alloca_once_value(builder, WORD(0))
    return iterator._getvalue()


@lower_builtin("iternext", SequenceIteratorType)
@iternext_impl(RefType.BORROWED)
def _next(context: Any, builder: Any, signature: Any, args: list[Any], result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], args[0])
    index = builder.load(iterator.index)
    valid = builder.icmp_signed("<", index, read(builder, iterator.sequence, 0))
    result.set_valid(valid)
    with builder.if_then(valid):
        result.yield_(_load_item(context, builder, signature.args[0].sequence, iterator.sequence, index))
        builder.store(builder.add(index, WORD(1)), iterator.index)
