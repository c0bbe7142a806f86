"""Finds a swap that Metropolis accepts by pricing whole rows of swaps at once, with vector instructions."""

import math

import numpy as np

from temperwalk.engine import compiled_as
from temperwalk.models.ranks import LAST, price_of, rank_of

_KEYS = 1 << 30


def _entry_loop(out: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray, x: np.ndarray) -> float:
    if not len(out) == len(gradient) == len(diagonal) == len(x):
        raise IndexError("the state doesn't match the matrix")
    least = LAST
    for item in range(len(out)):
        price = gradient[item] + diagonal[item]
        price = price if abs(price) < math.inf else -math.inf
        out[item] = price = math.inf if x[item] else price
        least = min(least, rank_of(price))
    return price_of(least)


@compiled_as(_entry_loop)
def fill_entry_prices(out: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray, x: np.ndarray) -> float:
    """Set `out` to what adding each item would cost, and return the least.

    A member gets +inf. An overflow gets −inf, so that it is noticed.
    """
    np.add(gradient, diagonal, out=out)
    out[~np.isfinite(out)] = -math.inf
    out[x != 0] = math.inf
    return float(out.min())


def _outsider_loop(bar: float, prices: np.ndarray, matrix: np.ndarray, member: int, draw: float) -> int:
    if not (0 <= member < len(matrix) and len(prices) == matrix.shape[1]):
        raise IndexError("the state doesn't match the matrix")
    row, shuffle, first = matrix[member], int(draw * _KEYS), _KEYS
    for item in range(len(prices)):
        first = min(first, item ^ shuffle if prices[item] - 2 * row[item] < bar else _KEYS)
    return first ^ shuffle if first < _KEYS else -1


@compiled_as(_outsider_loop)
def outsider_under(bar: float, prices: np.ndarray, matrix: np.ndarray, member: int, draw: float) -> int:
    """Return an item that costs less than `bar` to add once `member` has left, or −1 if there is none."""
    return any_under(bar, prices - 2 * matrix[member], draw)


def _under_loop(bar: float, prices: np.ndarray, draw: float) -> int:
    shuffle, first = int(draw * _KEYS), _KEYS
    for item in range(len(prices)):
        first = min(first, item ^ shuffle if prices[item] < bar else _KEYS)
    return first ^ shuffle if first < _KEYS else -1


@compiled_as(_under_loop)
def any_under(bar: float, prices: np.ndarray, draw: float) -> int:
    """Return the place of a price under `bar`, or −1. `draw` decides among several, without a second pass."""
    passing = (prices < bar).nonzero()[0]
    return int(passing[(passing ^ int(draw * _KEYS)).argmin()]) if len(passing) else -1


def _place_loop(item: int, items: np.ndarray) -> int:
    place = 0
    for index in range(len(items)):
        place += index if items[index] == item else 0
    return place


@compiled_as(_place_loop)
def place_of(item: int, items: np.ndarray) -> int:
    """Return where `item` stands among distinct `items`."""
    return int((items == item).argmax())
