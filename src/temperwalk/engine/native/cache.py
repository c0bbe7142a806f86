"""Keeps compiled programs on disk, one to a file. This relies on Numba's private classes.

Numba chooses the folder and serialises the code. Its own files have no checksum, so damage can reach LLVM and end the
process, and it never deletes any.
"""

import contextlib
import hashlib
import logging
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize

from temperwalk.engine.sources import digest_of
from temperwalk.files import atomic_writer

logger = logging.getLogger("temperwalk")

MAX_PROGRAMS, MAX_BYTES = 256, 100_000_000
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_HOLDS_ADDRESS = (
    "it holds the address of a global, as it must for an array of over 1 MB or a ctypes function. "
    "An array of any size can be an attribute instead"
)


class ProgramCache(caching.NullCache):
    """The cache of one function, whose qualified name stands for all of its code."""

    def __init__(self, function: Any) -> None:
        self._name = function.__qualname__
        try:
            self._serialiser = caching.CompileResultCacheImpl(function)
        except RuntimeError:  # Numba found no folder that it can write to.
            self._serialiser = None

    def _path(self, codegen: Any) -> Path:
        platform = sys.version, numba.__version__, llvmlite.__version__, codegen.magic_tuple()
        return Path(self._serialiser.locator.get_cache_path(), f"entry.{digest_of(self._name, platform)}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled function, or None if its file is missing or damaged."""
        if self._serialiser is None:
            return None
        context.refresh()
        path = self._path(context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        data = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES] != _checksum(path, data):
            return None
        with contextlib.suppress(OSError):
            path.touch()  # The programs that have gone unused for longest are the first to be deleted.
        return self._serialiser.rebuild(context, pickle.loads(data))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep the compiled function, or say why it can't be kept."""
        if self._serialiser is None:
            return _not_kept("no cache folder can be written to. Set NUMBA_CACHE_DIR to one")
        if compiled.library.has_dynamic_globals:
            return _not_kept(_HOLDS_ADDRESS)
        path, data = self._path(compiled.codegen), serialize.dumps(self._serialiser.reduce(compiled))
        try:
            path.unlink(missing_ok=True)  # A damaged file mustn't pass on its permissions.
            with atomic_writer(path, "wb") as stream:
                stream.write(_checksum(path, data) + data)
        except OSError as error:
            _not_kept(f"{path} can't be written ({error.strerror})")
        return prune(path.parent)


def _checksum(path: Path, data: bytes) -> bytes:
    """The name counts too, so that one program's content never passes for another's."""
    return hashlib.sha256(path.name.encode() + data).digest()


def _not_kept(reason: str) -> None:
    logger.warning("This code can't be cached, so each process will compile it again: %s.", reason)


def prune(folder: Path) -> None:
    """Delete the least recently used of our files, drafts included, until the rest are within the limits."""
    files = []
    for path in [*folder.glob("entry.*.nb[ci]*"), *folder.glob(".entry.*.tmp")]:
        with contextlib.suppress(OSError):  # Another process may be pruning too.
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for rank, (_, size, path) in enumerate(sorted(files, reverse=True)):
        total += size
        if rank >= MAX_PROGRAMS or (rank and total > MAX_BYTES):
            with contextlib.suppress(OSError):
                path.unlink()
