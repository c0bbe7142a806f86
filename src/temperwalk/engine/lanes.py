"""64 integers of one type that compiled code keeps in vector registers, and words with one bit for each of them.

Sums wrap round in that type. The bodies here say what each operation means; Python code has quicker ways to get there.
"""

from typing import Any

import numpy as np

from temperwalk.engine.sources import compiled_as

LANES = 64


def bits_of(words: np.ndarray) -> np.ndarray:
    """Return the 0/1 value of each lane of some int64 words, along a new last axis."""
    return np.unpackbits(words.astype("<i8")[..., None].view(np.uint8), axis=-1, bitorder="little").view(np.int8)


def words_of(bits: np.ndarray) -> np.ndarray:
    """Undo `bits_of`."""
    return np.packbits(bits, axis=-1, bitorder="little").view("<i8")[..., 0]


@compiled_as("lanes.filled")
def filled(like: np.ndarray, value: Any) -> Any:
    """Return lanes of the array's type that all hold `value`."""
    return np.full(LANES, value).astype(like.dtype)


@compiled_as("lanes.loaded")
def loaded(array: np.ndarray, first: Any) -> Any:
    """Return the entries from `first` on. Compiled code doesn't check that there are enough."""
    return array[first : first + LANES].copy()


@compiled_as("lanes.added")
def added(lanes: Any, others: Any, word: Any) -> Any:
    """Return `lanes`, with `others` added where the word has a 1."""
    return lanes + others * bits_of(np.array(word))


@compiled_as("lanes.at_most")
def at_most(lanes: Any, others: Any) -> Any:
    """Return the word that has a 1 where a lane is no greater than the other's."""
    return words_of(lanes <= others)[()]


@compiled_as("lanes.add_to")
def add_to(totals: np.ndarray, lanes: Any) -> None:
    """Add the lanes to the first 64 entries of an array of a type at least as wide."""
    totals[:LANES] += lanes
