"""Turns the inverse temperatures that dimod's annealers take into a solver's temperatures."""

from typing import Any

import numpy as np

_MOST_STEPS = 10_000  # A longer anneal makes several sweeps at each.
_EXTREME = 1e100  # It stands for β = ∞, and its inverse for β = 0, as temperatures are positive and finite.


def temperatures_for(beta_range: Any, spacing: str, beta_schedule: Any, steps: int) -> np.ndarray | None:
    """Return those of the schedule, or up to `steps` that span the range. With neither, return None."""
    if spacing not in ("geometric", "linear", "custom"):
        raise ValueError(f"beta_schedule_type must be 'geometric', 'linear' or 'custom', not {spacing!r}")
    if beta_schedule is not None:
        if beta_range is not None:
            raise ValueError("give beta_range or beta_schedule, not both")
        return 1 / _checked("beta_schedule", beta_schedule)
    if spacing == "custom":
        raise ValueError("beta_schedule_type='custom' needs a beta_schedule")
    if beta_range is None:
        return None
    ends = _checked("beta_range", beta_range)
    if len(ends) != 2:
        raise ValueError(f"beta_range must be a pair of numbers, not {beta_range!r}")
    hot, cold = sorted(ends)
    if cold == _EXTREME or (spacing == "geometric" and hot == 1 / _EXTREME):
        raise ValueError(f"beta_range must be finite, and above 0 unless beta_schedule_type='linear': {beta_range!r}")
    divide: Any = np.geomspace if spacing == "geometric" else np.linspace
    return 1 / divide(cold, hot, min(steps, _MOST_STEPS))[::-1]  # A single step is the cold one.


def _checked(name: str, given: Any) -> np.ndarray:
    try:
        betas = np.array(given, float)
    except (TypeError, ValueError):
        betas = np.zeros(0)
    if betas.ndim != 1 or not len(betas) or not (betas >= 0).all():
        raise ValueError(f"{name} must list numbers that are at least 0, not {given!r}")
    return betas.clip(1 / _EXTREME, _EXTREME)
