"""A flat copy of an object graph that compiled code works on, and the way back to the objects.

Arrays and random generators are shared with Python, so only scalars and references have to travel. Nothing in the
image is reference counted, which keeps counting out of the compiled loops.
"""

import ctypes
import struct
from typing import Any

from temperwalk.engine.errors import MismatchError
from temperwalk.engine.kinds import Object

_PAGE_BYTES = 8192


class Image:
    """The memory for `root`. Raises `MismatchError` unless the graph has the layout `kind`."""

    def __init__(self, root: Any, kind: Object) -> None:
        self.keep: list[Any] = []
        self.addresses: dict[int, int] = {}
        self.kinds: dict[int, Object] = {}
        self._objects: dict[int, Any] = {}
        self._changing: list[tuple[Any, Object, Any, int, list[Any]]] = []
        self._page: Any = b""
        self._start = self._used = 0
        words: list[int] = []
        kind.pack(root, self, words)
        self.address = words[0]

    def store(self, layout: struct.Struct, words: list[Any]) -> tuple[int, int]:
        """Write a block on the current page. Return its address, and its offset there."""
        size = layout.size or 8
        if self._used + size > len(self._page):
            self._page, self._used = ctypes.create_string_buffer(max(_PAGE_BYTES, 1 << size.bit_length())), 0
            self._start = ctypes.addressof(self._page)
            self.keep.append(self._page)
        offset, self._used = self._used, self._used + size
        try:
            layout.pack_into(self._page, offset, *words)
        except struct.error:
            raise MismatchError("an integer attribute needs more than 64 bits") from None
        return self._start + offset, offset

    def add(self, obj: Any, kind: Object, words: list[Any]) -> None:
        address, offset = self.store(kind.layout, words)
        self.addresses[id(obj)], self.kinds[id(obj)], self._objects[address] = address, kind, obj
        if kind.stored:
            self._changing.append((obj, kind, self._page, offset, words))

    def write_back(self) -> None:
        """Set every attribute that compiled code has changed."""
        for obj, kind, page, offset, known in self._changing:
            words = kind.layout.unpack_from(page, offset)
            for name, index, plain_type in kind.changing:
                if (word := words[index]) != known[index]:
                    known[index] = word
                    object.__setattr__(obj, name, plain_type(word) if plain_type else self._objects[word])
