"""What travels between a trial and its worker: a pickled job one way, and lines of JSON the other."""

import json
import pickle
from collections.abc import Iterator
from typing import IO, Any

import attrs
import numpy as np
from temperwalk.dispatch import dumps

from temperwalk.engine import attributes
from temperwalk.study.methods import Method
from temperwalk.study.request import Request
from temperwalk.study.scoring import as_bits, plain, rebuilt

MAX_MESSAGE_BYTES = 1 << 22
"""Parsing a message holds up every thread, so this bounds how late a deadline can be noticed."""


@attrs.frozen(eq=False)
class Job:
    """One trial. `deadline` is on the clock of `time.perf_counter`, which all processes share."""

    model: Any
    method: Method
    request: Request
    deadline: float


def packed(job: Job) -> list[Any]:
    """Return the buffers that `read_job` reads. The model's arrays go as they lie in memory, with no copy."""
    if _pickles_itself(type(job.model)):
        return [_framed((job, None, {}, []))]
    values, places = attributes(job.model), dict[int, list[str]]()
    for name, value in values.items():
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.flags.forc:
            places.setdefault(id(value), []).append(name)
    arrays = [values[names[0]] for names in places.values()]
    values = {name: value for name, value in values.items() if id(value) not in places}
    forms = [
        (names, array.shape, array.dtype, "C" if array.flags.c_contiguous else "F", array.flags.writeable)
        for names, array in zip(places.values(), arrays, strict=True)
    ]
    return [_framed((attrs.evolve(job, model=None), type(job.model), values, forms)), *map(_memory, arrays)]


def read_job(stream: Any) -> Job:
    """Read what `packed` returned."""
    job, cls, values, forms = pickle.loads(stream.read(int.from_bytes(stream.read(8))))
    for names, shape, dtype, order, writeable in forms:
        array = np.empty(shape, dtype, order)
        if stream.readinto(_memory(array)) < array.nbytes:
            raise EOFError("the problem didn't arrive whole")
        array.flags.writeable = writeable  # Compiled code is cached for one setting of this.
        values |= dict.fromkeys(names, array)
    return job if cls is None else attrs.evolve(job, model=rebuilt(cls, values))


def _pickles_itself(cls: type) -> bool:
    hooks = (getattr(cls, name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))
    return any(getattr(hook, "__module__", None) not in (None, "attr._make") for hook in hooks)


def _framed(value: Any) -> bytes:
    data = dumps(value)
    return len(data).to_bytes(8) + data


def _memory(array: np.ndarray) -> memoryview:
    return array.ravel("K").view(np.uint8).data


def bit_string(candidate: Any, n: int) -> str:
    """Return a 0/1 vector as text, and anything else as text of the wrong length."""
    bits = as_bits(candidate, n)
    return "" if bits is None else (bits + ord("0")).astype(np.uint8).tobytes().decode()


def bits_of(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8) - ord("0")


def encoded(kind: str, details: Any = None, **fields: Any) -> bytes:
    """Return one message. It starts a new line, so that it survives whatever was written before it."""
    details = plain(details) if isinstance(details, dict) else {}
    text = json.dumps({"kind": kind, "details": details, **fields})
    if len(text) >= MAX_MESSAGE_BYTES:
        text = json.dumps({"kind": kind, "details": {"omitted": f"over {MAX_MESSAGE_BYTES:,} bytes"}, **fields})
    return f"\n{text}\n".encode()


def messages(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    """Yield the whole messages of a stream, and pass over everything else."""
    while line := stream.readline(MAX_MESSAGE_BYTES):
        if line.startswith(b'{"kind": '):
            try:
                yield json.loads(line)
            except ValueError:  # The worker died as it wrote.
                continue
