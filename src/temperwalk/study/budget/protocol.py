"""What a worker tells its trial, as lines of JSON."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from temperwalk.study.scoring import as_bits
from temperwalk.tables import plain

MAX_MESSAGE_BYTES = 1 << 22
"""Parsing a message holds up every thread, so this bounds how late a deadline can be noticed."""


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
