"""The best few sets of those scored so far."""

import math
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

Progress = Iterator[tuple[np.ndarray | None, int]]
"""For each block of work: the new best set, if it found one, and how many sets it covered."""


@attrs.define(eq=False)
class Podium:
    """Up to `size` distinct sets with their costs, best first. A tie goes to the earlier offer."""

    size: int
    entries: dict[bytes, tuple[float, np.ndarray]] = attrs.Factory(dict)

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        return iter(self.entries.values())

    def contenders(self, costs: np.ndarray) -> np.ndarray:
        """Return the flat positions of the costs that could take a place. +inf never does."""
        bar = next(reversed(self.entries.values()))[0] if len(self.entries) == self.size else math.inf
        cells = np.flatnonzero(costs < bar)
        return cells[np.argsort(costs.ravel()[cells], kind="stable")[: self.size]]

    def offer(self, found: Iterable[tuple[float, np.ndarray]]) -> np.ndarray | None:
        """Take in costs with their ascending indices. Return the leader, if it has changed."""
        fresh = {members.astype(np.int64).tobytes(): (cost, members) for cost, members in found}
        if not fresh:
            return None
        leader = next(iter(self.entries), None)
        merged = [*self.entries.items(), *(entry for entry in fresh.items() if entry[0] not in self.entries)]
        self.entries = dict(sorted(merged, key=lambda entry: entry[1][0])[: self.size])
        key, (_, members) = next(iter(self.entries.items()))
        return None if key == leader else members
