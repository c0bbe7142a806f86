"""The intervals that positions may lie in. An asset's weight is 0, or lies in one of its intervals."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.portfolio.problem.rows import SAME_WEIGHT, Row

_ROUNDING = 1e-12  # Two ends that cross by less than this meet in a point.


@attrs.frozen(eq=False)
class Intervals:
    """All that the solvers choose among. A *set* has from `least` to `most` intervals, and at most one of each asset.

    The intervals are in the order of their assets, and every asset has at least one, which may be banned. So where no
    asset has two, an interval's index is its asset's. The intervals of one asset may touch or overlap.

    Attributes
    ----------
    asset : ndarray of int
    lower, upper : ndarray
        The signed bounds on the weight. They are equal for a holding that isn't traded.
    banned : ndarray of bool
        The intervals that can't be chosen.
    cost : ndarray
        What a unit of signed weight adds to the objective, beside its asset's own `linear` term.
    required : ndarray of bool
        The assets that have to take one of their intervals. It is the only array that is by asset.
    rows : tuple of Row
        The linear limits other than the budget, the turnover and the replacements, with a value for each interval.
    """

    asset: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    banned: np.ndarray
    cost: np.ndarray
    required: np.ndarray
    least: int
    most: int
    rows: tuple[Row, ...] = ()

    def __len__(self) -> int:
        return len(self.asset)

    @property
    def available(self) -> np.ndarray:
        """A mask of the assets that have an interval which isn't banned."""
        return np.bincount(self.asset[~self.banned], minlength=len(self.required)) > 0

    @property
    def has_no_set(self) -> bool:
        """Whether the required assets or the number of names rule out every set."""
        available = self.available
        too_few = min(self.most, available.sum()) < max(self.least, self.required.sum())
        return bool(too_few or (self.required & ~available).any())

    def sets_of(self, assets: np.ndarray, most_sets: int) -> np.ndarray | None:
        """Return every way to give an interval to each asset in a row of `assets`, or None if there are too many."""
        allowed = np.flatnonzero(~self.banned)
        counts = np.bincount(self.asset[allowed], minlength=len(self.required))
        if counts[assets].prod(1, dtype=float).sum() > most_sets:
            return None
        firsts = counts.cumsum() - counts
        sets = assets
        for column in range(assets.shape[1]):
            ways = counts[sets[:, column]]
            sets = sets.repeat(ways, 0)
            choice = np.arange(len(sets)) - (ways.cumsum() - ways).repeat(ways)
            sets[:, column] = allowed[firsts[sets[:, column]] + choice]
        return sets

    def split(self, ranges: Sequence[tuple[Any, Any]]) -> "Intervals":
        """Return the parts of each interval that lie in these ranges, with no costs or rows.

        Each end of a range is one number, or an array by asset.
        """
        n = len(self.required)
        asset = np.tile(self.asset, len(ranges))
        lower = np.concatenate([np.maximum(self.lower, np.broadcast_to(low, n)[self.asset]) for low, _ in ranges])
        upper = np.concatenate([np.minimum(self.upper, np.broadcast_to(high, n)[self.asset]) for _, high in ranges])
        banned = np.tile(self.banned, len(ranges)) | (lower > upper + _ROUNDING)
        lower = np.minimum(lower, upper)
        order = np.lexsort((lower, -upper, banned, asset))
        is_first = np.diff(asset[order], prepend=-1) != 0
        is_new = (np.diff(lower[order], prepend=0) != 0) | (np.diff(upper[order], prepend=0) != 0)
        kept = order[is_first | (is_new & ~banned[order])]
        parts = asset[kept], lower[kept], upper[kept], banned[kept]
        return Intervals(*parts, np.zeros(len(kept)), self.required, self.least, self.most)

    def containing(self, weights: np.ndarray) -> np.ndarray:
        """Return the interval of each asset that is held: the nearest to its weight, and of several the lowest.

        A point comes before a range, so a holding that is kept counts as no trade.
        """
        each = weights[self.asset]
        distance = np.maximum(np.maximum(self.lower - each, each - self.upper), SAME_WEIGHT)
        order = np.lexsort((self.upper, self.lower < self.upper, distance, self.banned, self.asset))
        nearest = order[np.diff(self.asset[order], prepend=-1) != 0]
        return nearest[weights != 0]
