"""What is raised when a model breaks its contract."""

import math
from typing import Any

from temperwalk.engine.errors import DifferenceError


class ModelError(ValueError):
    """A model's method returned an invalid value, or contradicted another. The message names the method."""


def number_or_nan(value: Any) -> float:
    """Return what a model's method gave as a float, or NaN if it forgot to return anything."""
    return math.nan if value is None else float(value + 0.0)  # The sum unwraps Numba's optional type.


def may_be_miscompiled(error: Exception) -> bool:
    """Whether compiling a user's code may have caused this error, so that Python should repeat the work."""
    return isinstance(error, DifferenceError | ModelError) or getattr(error, "from_checked_code", False)
