"""Turns objects into bytes for our own workers, and back. Nothing here is ever read from a file."""

import functools
import importlib.util
import io
import pickle
import traceback
from typing import Any, TypeGuard

import numpy as np

from temperwalk.extras import install_command

Memo = dict[int, Any]  # The parts of a pickle by their numbers, which are the same for its writer and its reader.
_BY_VALUE = f"Lambdas, and code from a script or a notebook, need cloudpickle: {install_command('parallel')}"


@functools.cache
def _pickler(referring: bool = False) -> Any:
    base: Any = (importlib.import_module("cloudpickle") if importlib.util.find_spec("cloudpickle") else pickle).Pickler

    class Referring(base):
        def persistent_id(self, obj: Any) -> int | None:
            return self.numbers.get(id(obj))

        def reducer_override(self, obj: Any) -> Any:
            if type(obj) is np.ndarray and obj.flags.writeable and obj.size and _is_plain_buffer(owner := obj.base):
                # Pickle would part a view from its base.
                return np.ndarray, (obj.shape, obj.dtype, owner, obj.ctypes.data - owner.ctypes.data, obj.strides)
            return NotImplemented if base is pickle.Pickler else super().reducer_override(obj)

    return Referring if referring else base


def _is_plain_buffer(base: Any) -> TypeGuard[np.ndarray]:
    return type(base) is np.ndarray and base.flags.c_contiguous and not base.dtype.hasobject


class _Resolving(pickle.Unpickler):
    known: Memo

    def persistent_load(self, number: int) -> Any:
        return self.known[number]


def dumps(obj: Any, numbers: dict[int, int] | None = None, memo: Memo | None = None, **options: Any) -> bytes:
    """Pickle `obj`, or raise TypeError. With cloudpickle, lambdas and a notebook's classes go by value.

    A part whose id is in `numbers` is only named, by that number. `memo` is filled with the parts that were written.
    """
    pickler = _pickler(numbers is not None)(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL, **options)
    if numbers is not None:
        pickler.numbers = numbers
    try:
        pickler.dump(obj)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        advice = _BY_VALUE if _pickler() is pickle.Pickler else "Keep open files, locks and the like out of it"
        raise TypeError(f"this can't be sent to another process: {error}. {advice}") from error
    if memo is not None:
        memo.update(pickler.memo.copy().values())
    return file.getvalue()


def loads(data: bytes, known: Memo | None = None, memo: Memo | None = None, **options: Any) -> Any:
    """Undo `dumps`. Parts that were only named are taken from `known`, and `memo` is filled with the others."""
    unpickler = _Resolving(io.BytesIO(data), **options)
    unpickler.known = known or {}
    try:
        obj = unpickler.load()
    except (ImportError, AttributeError) as error:
        advice = _BY_VALUE if "__main__" in str(error) else "Workers need the same modules as their caller"
        raise ImportError(f"a worker can't rebuild what it was sent: {error}. {advice}") from error
    if memo is not None:
        memo.update(unpickler.memo.copy())
    return obj


def portable(error: BaseException) -> BaseException:
    """Return the error with its traceback as a note. One that wouldn't arrive whole becomes a RuntimeError."""
    note = "In the worker:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        error = loads(dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error
