"""Look-ups in read-only dicts in compiled code."""
# mypy: allow-untyped-defs

import operator

from numba import types
from numba.extending import intrinsic, models, overload, overload_method, register_jitable, register_model, typeof_impl

from temperwalk.engine import layouts
from temperwalk.engine.native.numba_types import DictType, SequenceType, load, numba_type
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


@intrinsic
def _items(_, lookup):
    return SequenceType(lookup.layout.items, lookup.checked)(lookup), lambda context, builder, signature, args: args[0]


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
