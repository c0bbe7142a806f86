"""Turns objects into bytes for our own workers, and back. Nothing here is ever read from a file."""

import contextlib
import functools
import importlib
import importlib.util
import io
import pickle
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from temperwalk.extras import install_command

_BY_VALUE = f"Lambdas, and code from a script or a notebook, need cloudpickle: {install_command('parallel')}"


@functools.cache
def _has_cloudpickle() -> bool:
    return importlib.util.find_spec("cloudpickle") is not None


def _pickler_class() -> Any:
    return importlib.import_module("cloudpickle").Pickler if _has_cloudpickle() else pickle.Pickler


@contextlib.contextmanager
def _sending() -> Iterator[None]:
    try:
        yield
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        advice = "Keep open files, locks and the like out of it" if _has_cloudpickle() else _BY_VALUE
        raise TypeError(f"this can't be sent to another process: {error}. {advice}") from error


@contextlib.contextmanager
def _receiving() -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError) as error:
        advice = _BY_VALUE if "__main__" in str(error) else "Workers need the same modules as their caller"
        raise ImportError(f"a worker can't rebuild what it was sent: {error}. {advice}") from error


def dumps(obj: Any) -> bytes:
    """Pickle `obj` for a worker process. With cloudpickle, lambdas and a notebook's classes go by value.

    Raises
    ------
    TypeError
        If it holds something that can't leave this process.
    """
    file = io.BytesIO()
    with _sending():
        _pickler_class()(file, pickle.HIGHEST_PROTOCOL).dump(obj)
    return file.getvalue()


def loads(data: bytes) -> Any:
    with _receiving():
        return pickle.loads(data)


@attrs.frozen
class Payload:
    """A pickle, with its read-only arrays apart, so that all the copies in a process share them."""

    data: bytes
    buffers: tuple[bytes, ...]

    @property
    def size(self) -> int:
        return len(self.data) + sum(map(len, self.buffers))

    @classmethod
    def pack(cls, obj: Any) -> tuple["Payload", dict[int, Any]]:
        """Return the payload, and the objects in it by the numbers that pickle gave them."""
        file, buffers = io.BytesIO(), []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if (view := buffer.raw()).readonly:
                buffers.append(bytes(view))
            return not view.readonly

        pickler = _pickler_class()(file, pickle.HIGHEST_PROTOCOL, buffer_callback=in_band)
        with _sending():
            pickler.dump(obj)
        return cls(file.getvalue(), tuple(buffers)), dict(pickler.memo.copy().values())

    def unpack(self) -> tuple[Any, dict[int, Any]]:
        """Return a new copy, and the objects in it by the same numbers."""
        unpickler = pickle.Unpickler(io.BytesIO(self.data), buffers=self.buffers)
        with _receiving():
            return unpickler.load(), unpickler.memo.copy()


class Common:
    """Objects that both ends have, by number. Messages between the two name them instead of holding them."""

    def __init__(self, objects: dict[int, Any]) -> None:
        self._objects = objects
        self._numbers = {id(each): number for number, each in objects.items()}

    def dumps(self, obj: Any) -> bytes:
        file = io.BytesIO()
        pickler = _referring(_pickler_class())(file, pickle.HIGHEST_PROTOCOL)
        pickler.numbers = self._numbers
        with _sending():
            pickler.dump(obj)
        return file.getvalue()

    def loads(self, data: bytes) -> Any:
        unpickler = _Resolving(io.BytesIO(data))
        unpickler.objects = self._objects
        with _receiving():
            return unpickler.load()


class _Resolving(pickle.Unpickler):
    objects: dict[int, Any]

    def persistent_load(self, number: int) -> Any:
        return self.objects[number]


@functools.cache
def _referring(base: Any) -> Any:
    class Referring(base):
        def persistent_id(self, obj: Any) -> int | None:
            return self.numbers.get(id(obj))

        def reducer_override(self, obj: Any) -> Any:
            if type(obj) is np.ndarray and _is_live_view(obj):  # Pickle would part it from its base.
                owner: Any = obj.base
                return np.ndarray, (obj.shape, obj.dtype, owner, obj.ctypes.data - owner.ctypes.data, obj.strides)
            inherited = getattr(super(), "reducer_override", None)
            return inherited(obj) if inherited else NotImplemented

    return Referring


def _is_live_view(array: np.ndarray) -> bool:
    base = array.base
    is_view = type(base) is np.ndarray and base.flags.c_contiguous and not base.dtype.hasobject
    return is_view and array.flags.writeable and array.size > 0
