"""Prices as integers that sort alike, because a minimum vectorises only over integers."""

from typing import Any

import numpy as np

_MAGNITUDE = (1 << 63) - 1
PLACES = 1 << 15
LAST = _MAGNITUDE >> 52 << 52  # the rank of +inf


def rank_of(price: Any) -> Any:
    """Return a float's bits, with a negative's turned over."""
    bits = np.float64(price).view(np.int64)
    return bits ^ (bits >> 63 & _MAGNITUDE)


def price_of(rank: Any) -> Any:
    return np.int64(rank ^ (rank >> 63 & _MAGNITUDE)).view(np.float64)


def placed(price: Any, place: Any, turn: int) -> Any:
    """Return the rank with `place` in its last bits, so that one minimum finds both. `turn` reshuffles the ties."""
    return rank_of(price) & -PLACES | (place ^ turn * 20251) & PLACES - 1


def place_in(rank: Any, turn: int) -> Any:
    return (rank ^ turn * 20251) & PLACES - 1
