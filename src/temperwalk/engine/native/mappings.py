"""Look-ups in read-only dicts, and loops over them, in compiled code."""
# mypy: allow-untyped-defs

import operator

from numba import types
from numba.core.typing import templates
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    overload_method,
    register_jitable,
    register_model,
    typeof_impl,
)

from temperwalk.engine import layouts
from temperwalk.engine.native.numba_types import WORD, DictType, SequenceType, load, numba_type, read
from temperwalk.engine.sources import Constants


class ConstantsType(types.Dummy):
    def __init__(self, constants):
        self.values = dict(constants.items)
        super().__init__(f"read-only dict({self.values})")


register_model(ConstantsType)(models.OpaqueModel)
typeof_impl.register(Constants)(lambda constants, context: ConstantsType(constants))


def _holds(mapping, layout):
    return isinstance(mapping, DictType) and isinstance(mapping.layout, layout)


@intrinsic
def _values(_, settings):
    layout, checked = settings.layout.values, settings.checked
    signature = numba_type(layout, checked)(settings)
    return signature, lambda context, builder, signature, args: load(context, builder, layout, checked, args[0])


def _listing(word):
    @intrinsic
    def listed(_, lookup):
        signature = SequenceType(lookup.layout.items, lookup.checked)(lookup)
        return signature, lambda context, builder, signature, args: read(builder, args[0], word, WORD.as_pointer())

    return listed


_items, _items_in_order = _listing(0), _listing(1)


@register_jitable
def _find(lookup, key):
    """Return the position of `key` among the sorted items, or −1."""
    items = _items(lookup)
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle][0] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(items) and items[low][0] == key else -1


@overload(operator.getitem, prefer_literal=True, jit_options={"forceinline": True})
def _getitem(mapping, key):
    def look_up(mapping, key):
        position = _find(mapping, key)
        if position < 0:
            raise KeyError(key)
        return _items(mapping)[position][1]

    name = key.literal_value if isinstance(key, types.StringLiteral) else None
    if isinstance(mapping, ConstantsType) and name in mapping.values:
        value = mapping.values[name]
        return lambda mapping, key: value
    if _holds(mapping, layouts.NamedValues) and name in mapping.layout.keys:
        index = mapping.layout.keys.index(name)
        return lambda mapping, key: _values(mapping)[index]
    return look_up if _holds(mapping, layouts.Lookup) else None


@overload(operator.contains)
def _contains(mapping, key):
    return (lambda mapping, key: _find(mapping, key) >= 0) if _holds(mapping, layouts.Lookup) else None


@overload_method(DictType, "get")
def _get(mapping, key, default=None):
    def get(mapping, key, default=None):
        position = _find(mapping, key)
        return default if position < 0 else _items(mapping)[position][1]

    return get if _holds(mapping, layouts.Lookup) else None


@overload_method(DictType, "items")
def _all_items(mapping):
    return (lambda mapping: _items_in_order(mapping)) if _holds(mapping, layouts.Lookup) else None


@overload_method(DictType, "keys")
def _all_keys(mapping):
    return _keys if _holds(mapping, layouts.Lookup) else None


def _keys(mapping):
    return [item[0] for item in _items_in_order(mapping)]


@overload_method(DictType, "values")
def _all_values(mapping):
    if _holds(mapping, layouts.NamedValues):
        return lambda mapping: _values(mapping)
    return lambda mapping: [item[1] for item in _items_in_order(mapping)]


@templates.infer
class _Iterate(templates.AbstractTemplate):
    key = "getiter"

    def generic(self, args, keywords):
        if _holds(args[0], layouts.Lookup):
            return types.List(numba_type(args[0].layout.items.item, args[0].checked)[0]).iterator_type(*args)
        return None


@lower_builtin("getiter", DictType)
def _iterate(context, builder, signature, args):
    listed = signature.return_type.container
    keys = context.compile_internal(builder, _keys, listed(*signature.args), args)
    iterator = context.get_function("getiter", signature.return_type(listed))(builder, [keys])
    context.nrt.decref(builder, listed, keys)
    return iterator
