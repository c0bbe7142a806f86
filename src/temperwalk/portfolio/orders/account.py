"""The positions that orders can reach, and what reaching them costs."""

from functools import cached_property

import attrs
import numpy as np

_ROUNDING = 1e-7  # as a share of a lot


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Account:
    """The names that orders may hold. Positions are numbers of shares, and negative if they are short.

    Amounts are shares of the capital. Methods take one list of positions, or a matrix with a list in each row.

    Attributes
    ----------
    items : ndarray
        Their places among the problem's assets.
    target : ndarray
        Their weights. A name with a weight of 0 is a spare, which may be held long.
    unit : ndarray
        The value of one share.
    lot, before, rates : ndarray
        The size of a lot, the position now, and the cost of trading as a share of the value traded.
    direction : ndarray
        1 where the target's weight is above the holding's, −1 where it is below, and 0 where it is the same.
    priced : ndarray
        A mask. A holding with no price counts as one share, and can't be traded.
    closed_value, closed_cost, closed_count
        The value of the other holdings, which are closed in full, the cost of that, and their number.
    """

    items: np.ndarray
    target: np.ndarray
    unit: np.ndarray
    lot: np.ndarray
    before: np.ndarray
    rates: np.ndarray
    direction: np.ndarray
    priced: np.ndarray
    closed_value: float
    closed_cost: float
    closed_count: int

    @cached_property
    def side(self) -> np.ndarray:
        return np.where(self.target < 0, -1, 1)

    @cached_property
    def origin(self) -> np.ndarray:
        """What lots are added to. A holding on the other side is closed in full first."""
        return np.where(self.before * self.side > 0, self.before, 0.0)

    @cached_property
    def wanted(self) -> np.ndarray:
        """The positions in fractions of shares that have the target's weights after costs, or else stay as they are."""
        shares = self.target / self.unit
        trades = shares * (1 - self.cost(shares)) - self.before
        return self.before + np.where(trades * self.direction > 0, trades, 0.0)

    def traded(self, shares: np.ndarray) -> np.ndarray:
        return np.abs(shares - self.before) * self.unit

    def cost(self, shares: np.ndarray) -> np.ndarray:
        return self.traded(shares) @ self.rates + self.closed_cost

    def against_direction(self, shares: np.ndarray) -> np.ndarray:
        """Return the value of each trade that the target doesn't ask for."""
        return np.where((shares - self.before) * self.direction > 0, 0.0, self.traded(shares))

    def rounded_up(self, shares: np.ndarray) -> np.ndarray:
        return self.origin + self.lot * np.ceil((shares - self.origin) / self.lot - _ROUNDING)

    def rounded_down(self, shares: np.ndarray) -> np.ndarray:
        return self.origin + self.lot * np.floor((shares - self.origin) / self.lot + _ROUNDING)

    def rounded(self, shares: np.ndarray) -> np.ndarray:
        return np.where(shares == 0, 0.0, self.rounded_down(shares + self.lot / 2))
