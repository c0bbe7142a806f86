"""The kinds of value that compiled code can see, and how each is written as 8-byte words."""

from __future__ import annotations

import enum
import functools
import struct
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from temperwalk.engine.errors import MismatchError, NeedsFloatError
from temperwalk.engine.graph import attributes
from temperwalk.engine.pointers import bit_generator_address, can_inline, data_address
from temperwalk.engine.sources import Source, digest_of

if TYPE_CHECKING:
    from temperwalk.engine.image import Image

BOOLS, INTS, FLOATS = (bool, np.bool_), (int, np.integer), (float, np.floating)


class Kind:
    """A layout. `pack` appends the words of a value, or raises `MismatchError` if it is of another kind."""

    format = "q"

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        raise NotImplementedError


@attrs.frozen
class Scalar(Kind):
    type: type

    @property
    def format(self) -> str:  # type: ignore[override]
        return "d" if self.type is float else "q"

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not self.type:
            if isinstance(value, FLOATS) and self.type is not float:
                raise NeedsFloatError
            if not isinstance(value, BOOLS if self.type is bool else BOOLS + INTS + FLOATS):
                raise MismatchError
            if self.type(value) != value and value == value:
                raise MismatchError
            value = self.type(value)
        words.append(value)


@attrs.frozen
class Array(Kind):
    """The data pointer, the size, the shape and the strides. The data itself stays where it is."""

    dtype: np.dtype
    ndim: int
    contiguous: bool
    writeable: bool

    @property
    def format(self) -> str:  # type: ignore[override]
        return "q" * (2 + 2 * self.ndim)

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not np.ndarray or value.dtype != self.dtype or value.ndim != self.ndim:
            raise MismatchError
        flags = value.flags
        if flags.c_contiguous != self.contiguous or flags.writeable != self.writeable or not flags.aligned:
            raise MismatchError
        image.keep.append(value)
        words += (data_address(value), value.size, *value.shape, *value.strides)


@attrs.frozen
class Generator(Kind):
    """A pointer to NumPy's ``bitgen_t``, so that both engines advance the same stream."""

    inlined: bool

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not np.random.Generator or can_inline(value) != self.inlined:
            raise MismatchError
        if id(value) not in image.addresses:
            image.keep.append(value)
            image.addresses[id(value)] = bit_generator_address(value)
        words.append(image.addresses[id(value)])


@attrs.frozen
class Constant(Kind):
    """None, a string or a member of an enum, which is compiled in."""

    value: str | enum.Enum | None
    format = ""

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not type(self.value) or value != self.value:
            raise MismatchError


@attrs.frozen
class Tuple(Kind):
    items: tuple[Kind, ...]
    names: tuple[str, ...] = ()  # those of a named tuple

    @property
    def format(self) -> str:  # type: ignore[override]
        return "".join(item.format for item in self.items)

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        is_alike = getattr(value, "_fields", ()) == self.names if self.names else type(value) is tuple
        if not is_alike or len(value) != len(self.items):
            raise MismatchError
        for kind, item in zip(self.items, value, strict=True):
            kind.pack(item, image, words)


@attrs.frozen
class Sequence(Kind):
    """A read-only list of like items: a pointer to its length, which the items follow."""

    item: Kind

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) not in (list, tuple):
            raise MismatchError
        block = [len(value)]
        for item in value:
            self.item.pack(item, image, block)
        words.append(image.store(struct.Struct("q" + self.item.format * len(value)), block)[0])


@attrs.frozen
class Settings(Kind):
    """A read-only dict with text keys: a pointer to its values."""

    keys: tuple[str, ...]
    values: Tuple

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not dict or tuple(value) != self.keys:
            raise MismatchError
        block: list[Any] = []
        self.values.pack(tuple(value.values()), image, block)
        words.append(image.store(struct.Struct(self.values.format), block)[0])


@attrs.frozen
class Lookup(Kind):
    """A read-only dict whose keys are numbers or tuples of them: its items, sorted by key."""

    items: Sequence

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not dict:
            raise MismatchError
        try:
            items = sorted(value.items())
        except TypeError:
            raise MismatchError from None
        self.items.pack(items, image, words)


@attrs.frozen
class Method:
    """A function that is reached through an attribute."""

    source: Source
    binds_self: bool
    is_property: bool
    member: Any  # what the class or the instance holds


@attrs.define(eq=False, slots=False, repr=False)
class Object(Kind):
    """A pointer to the fields of one instance. Those in `stored` are the only ones that compiled code changes."""

    cls: type
    fields: dict[str, Kind]
    stored: frozenset[str]
    copied: tuple[str, ...]  # all instance attributes, if this is a record or part of one
    methods: dict[str, Method]
    instance_methods: dict[str, Method]
    unsupported: dict[str, str]
    updated: frozenset[str] = frozenset()  # arrays that are only ever assigned by an operator such as +=

    @functools.cached_property
    def digest(self) -> str:
        methods = self.methods | self.instance_methods
        code = [(name, method.source.digest, method.binds_self, method.is_property) for name, method in methods.items()]
        changes = sorted(self.stored), sorted(self.updated), self.copied
        return digest_of(self.cls.__qualname__, self.fields, changes, code, self.unsupported)

    def __repr__(self) -> str:
        return self.digest

    @functools.cached_property
    def layout(self) -> struct.Struct:
        return struct.Struct("".join(kind.format for kind in self.fields.values()))

    @functools.cached_property
    def offsets(self) -> dict[str, int]:
        """Where each field starts, in words."""
        sizes = [len(kind.format) for kind in self.fields.values()]
        return {name: sum(sizes[:index]) for index, name in enumerate(self.fields)}

    @functools.cached_property
    def _packing(self) -> list[tuple[str, Kind, type | None]]:
        """Each field, with the type that is its own word."""
        return [(name, kind, kind.type if type(kind) is Scalar else None) for name, kind in self.fields.items()]

    @functools.cached_property
    def changing(self) -> list[tuple[str, int, type | None]]:
        """Each stored field, with its offset and, unless it is a reference, its type."""
        return [(name, self.offsets[name], plain_type) for name, _, plain_type in self._packing if name in self.stored]

    def pack(self, value: Any, image: Image, words: list[Any]) -> None:
        if type(value) is not self.cls:
            raise MismatchError
        if id(value) not in image.addresses:
            image.add(value, self, self._words(value, image))
        elif image.kinds[id(value)] is not self:
            raise MismatchError
        words.append(image.addresses[id(value)])

    def _words(self, value: Any, image: Image) -> list[Any]:
        if not self.methods.keys().isdisjoint(getattr(value, "__dict__", ())):
            raise MismatchError
        if self.copied and hasattr(value, "__dict__") and len(attributes(value)) != len(self.copied):
            raise MismatchError
        for name, method in self.instance_methods.items():
            if getattr(value, name, None) is not method.member:
                raise MismatchError
        words: list[Any] = []
        for name, kind, plain_type in self._packing:
            try:
                if type(field := getattr(value, name)) is plain_type:
                    words.append(field)
                else:
                    kind.pack(field, image, words)
            except NeedsFloatError as error:
                error.name = error.name or name
                raise
            except (MismatchError, AttributeError, struct.error) as error:
                reason = error.args[0] if error.args else f"{self.cls.__name__}.{name} holds values of several types"
                raise MismatchError(reason) from None
        return words
