"""Prices only the swaps that a mandate allows: most of them with vector instructions, and one group's by index."""

import math
from typing import Any

import numpy as np

from temperwalk.engine import compiled_as
from temperwalk.models.ranks import LAST, price_of, rank_of

# An item's barriers are bits: it is fresh, its group is full, or it is banned or a member already.
FRESH, GROUP_FULL, SHUT = 1, 2, 4


def _all_loop(out: np.ndarray, state: Any, diagonal: np.ndarray, standing: int) -> float:
    gradient, barriers, least = state.gradient, state.barriers, LAST
    if not len(out) == len(gradient) == len(barriers) == len(diagonal):
        raise IndexError("the state doesn't match the matrix")
    for item in range(len(out)):
        price = gradient[item] + diagonal[item]
        out[item] = price = math.inf if barriers[item] & standing else price
        least = min(least, rank_of(price))
    return price_of(least)


@compiled_as(_all_loop)
def price_all(out: np.ndarray, state: Any, diagonal: np.ndarray, standing: int) -> float:
    """Set `out` to what adding each item would cost, or +inf behind a `standing` barrier, and return the least."""
    np.add(state.gradient, diagonal, out=out)
    out[state.barriers & standing != 0] = math.inf
    return float(out.min())


def _some_loop(out: np.ndarray, state: Any, diagonal: np.ndarray, standing: int, items: np.ndarray) -> float:
    gradient, barriers, least = state.gradient, state.barriers, LAST
    for item in items:
        price = gradient[item] + diagonal[item]
        out[item] = price = math.inf if barriers[item] & standing else price
        least = min(least, rank_of(price))
    return price_of(least)


@compiled_as(_some_loop)
def price_some(out: np.ndarray, state: Any, diagonal: np.ndarray, standing: int, items: np.ndarray) -> float:
    """Do as `price_all` for just these `items`."""
    out[items] = prices = np.where(state.barriers[items] & standing, math.inf, state.gradient[items] + diagonal[items])
    return float(prices.min(initial=math.inf))


def _withdraw_loop(prices: np.ndarray, items: np.ndarray) -> None:
    for item in items:
        prices[item] = math.inf


@compiled_as(_withdraw_loop)
def withdraw(prices: np.ndarray, items: np.ndarray) -> None:
    """Put `items` out of reach."""
    prices[items] = math.inf


def _toggle_loop(barriers: np.ndarray, items: np.ndarray) -> None:
    for item in items:
        barriers[item] ^= GROUP_FULL


@compiled_as(_toggle_loop)
def toggle_full(barriers: np.ndarray, items: np.ndarray) -> None:
    """Note that the group of these `items` has just filled up, or has just stopped being full."""
    barriers[items] ^= GROUP_FULL
