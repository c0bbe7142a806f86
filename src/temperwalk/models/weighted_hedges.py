"""How well the assets in a portfolio can hedge each of the others, kept up to date in O(kn) for a swap.

M is Σ over its mean variance, plus `_BUDGET` in every cell and `RIDGE` on the diagonal. The first leaves d'Σd as it is
for a change of weights d that keeps their sum, and the second makes M invertible.
"""

import attrs
import numpy as np

from temperwalk.engine import copy_record
from temperwalk.models.weighted_kernels import add_outer, add_squares, blend, clear, combine_rows

RIDGE, _BUDGET = 1e-7, 4.0
_SWAPS_A_SLOT = 8  # before the table is rebuilt, which clears its rounding errors


@attrs.define(eq=False)
class Hedges:
    """The regression of every asset on those in `basis`.

    Attributes
    ----------
    basis : ndarray
        The asset in each slot, or −1.
    table : ndarray, shape (k, n + k)
        With P the inverse of M on the basis, P times the basis's rows of M, and then P.
    residuals : ndarray
        The part of each asset's variance in M that the basis can't hedge.
    """

    basis: np.ndarray
    table: np.ndarray
    residuals: np.ndarray
    row: np.ndarray
    column: np.ndarray
    swaps_left: int = 0

    @classmethod
    def empty(cls, n: int, k: int) -> "Hedges":
        return cls(np.full(k, -1), np.zeros((k, n + k)), np.zeros(n), np.zeros(n + k), np.zeros(k))

    def follow(self, selected: np.ndarray, sigma: np.ndarray, variances: np.ndarray, unit: float) -> None:
        """Make `selected` the basis. `unit` is 1 over the mean variance."""
        n, k, basis, row, column = len(variances), len(selected), self.basis, self.row, self.column
        if self.swaps_left <= 0:
            clear(self.table)
            blend(self.residuals, 0.0, unit, variances, _BUDGET + RIDGE)
            for slot in range(k):
                basis[slot], self.swaps_left = -1, _SWAPS_A_SLOT * k
        for slot in range(k):
            while basis[slot] != selected[slot]:  # Emptying a slot, and then filling it, are each a pivot on `row`.
                factor = self._empty(slot) if basis[slot] >= 0 else self._fill(slot, selected[slot], sigma, unit)
                copy_record(row[n:], column)
                add_squares(self.residuals, -factor, row)
                add_outer(self.table, factor, column, row)

    def _empty(self, slot: int) -> float:
        n, factor = len(self.residuals), -self.own_residual(slot)
        copy_record(self.table[slot], self.row)
        clear(self.table[slot : slot + 1])
        for other in range(len(self.basis)):
            self.table[other, n + slot] = 0.0
        self.row[n + slot], self.basis[slot], self.swaps_left = 0.0, -1, self.swaps_left - 1
        return factor

    def _fill(self, slot: int, asset: int, sigma: np.ndarray, unit: float) -> float:
        n, row, column = len(self.residuals), self.row, self.column
        for other in range(len(column)):
            column[other] = -(unit * sigma[asset, self.basis[other]] + _BUDGET) if self.basis[other] >= 0 else 0.0
        combine_rows(row, column, self.table, None)
        blend(row[:n], 1.0, unit, sigma[asset], _BUDGET)
        row[asset], row[n + slot], self.basis[slot] = row[asset] + RIDGE, 1.0, asset
        return 1 / max(row[asset], RIDGE)

    def own_residual(self, slot: int) -> float:
        """Return the part of a basis asset's variance that the rest of the basis can't hedge."""
        return 1 / max(self.table[slot, len(self.residuals) + slot], 1e-12)
