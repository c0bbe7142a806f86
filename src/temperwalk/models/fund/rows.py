"""One linear limit, and how a portfolio stands against it."""

import math

import attrs
import numpy as np

TOLERANCE = 1e-10
"""The breach that counts as none, as a share of the range of a limit's values."""


@attrs.frozen
class Reading:
    """Where a portfolio stands against one limit.

    Attributes
    ----------
    name : str
    value : float
    lower, upper : float or None
    kept : bool
        Whether the value is within its bounds, up to rounding.
    """

    name: str
    value: float
    lower: float | None
    upper: float | None
    kept: bool

    @classmethod
    def of(cls, name: str, value: float, lower: float, upper: float, unit: float = 1.0) -> "Reading":
        kept = max(lower - value, value - upper) <= 10 * TOLERANCE * unit
        low, high = (float(bound) if math.isfinite(bound) else None for bound in (lower, upper))
        return cls(name, float(value), low, high, bool(kept))

    @property
    def slack(self) -> float:
        """The distance to the nearer bound, which is negative if the limit is broken."""
        below = math.inf if self.lower is None else self.value - self.lower
        slack = min(below, math.inf if self.upper is None else self.upper - self.value)
        return max(slack, 0.0) if self.kept else slack


@attrs.frozen(eq=False)
class Row:
    """``lower ≤ values'w ≤ upper``, or the same `on_names`, for the 0/1 vector."""

    name: str
    values: np.ndarray
    lower: float = -math.inf
    upper: float = math.inf
    on_names: bool = False

    def reading(self, weights: np.ndarray) -> Reading:
        level = self.values @ (weights > 0 if self.on_names else weights)
        unit = np.ptp(self.values) + 1e-5 * np.abs(self.values).max() or 1.0
        return Reading.of(self.name, level, self.lower, self.upper, unit)

    def scaled(self, items: np.ndarray, most_names: int) -> "Row":
        """Return the row on these items, in units where moving all the weight changes it by about 1."""
        values = self.values[items]
        if self.on_names:
            shift, unit = 0.0, most_names * np.abs(values).max() or 1.0
        else:  # Weights sum to 1, so a common level can go to the bounds.
            shift = 0.0 if values.min() <= 0 or not np.ptp(values) else values.mean()
            unit = np.ptp(values) or np.abs(values).max() or 1.0
        unit = 1.0 if self.name == "max_replacements" else unit
        bounds = (self.lower - shift) / unit, (self.upper - shift) / unit
        return Row(self.name, (values - shift) / unit, *bounds, self.on_names)


def is_group(row: Row) -> bool:
    return ": " in row.name and bool(np.isin(row.values, (0, 1)).all())
