"""The cheapest move that tabu search allows. Each NumPy body rounds as its loop does, and takes the first of equals."""

import math

import numpy as np

from temperwalk.engine import compiled_as

Terms = tuple[np.ndarray, np.ndarray, np.ndarray]  # the gradient, the diagonal and the matrix


def _flip_loop(
    values: np.ndarray, field: np.ndarray, both: int, first: int, stop: int, free_at: np.ndarray, now: int, bar: float
) -> tuple[float, int]:
    if not 0 <= first <= stop <= len(values) == len(field) == len(free_at):
        raise IndexError("the sites are outside the state")
    least, best = math.inf, 0
    for site in range(np.uint64(first), np.uint64(stop)):
        price = field[site] * (both - 2 * values[site])
        if price < least and (free_at[site] <= now or price < bar):
            least, best = price, np.int64(site)  # type: ignore[assignment]
    return least, best


@compiled_as(_flip_loop)
def cheapest_flip(
    values: np.ndarray, field: np.ndarray, both: int, first: int, stop: int, free_at: np.ndarray, now: int, bar: float
) -> tuple[float, int]:
    """Return the price and the site of the cheapest flip that is free or under `bar`. The two values sum to `both`."""
    if first == stop:
        return math.inf, 0
    prices = field[first:stop] * (both - 2 * values[first:stop])
    prices[(free_at[first:stop] > now) & (prices >= bar)] = math.inf
    best = int(prices.argmin())
    return prices[best], first + best


def _swap_loop(
    leaving: np.ndarray, outside: np.ndarray, terms: Terms, free_at: np.ndarray, now: int, bar: float
) -> tuple[float, int, int]:
    gradient, diagonal, matrix = terms
    if not len(gradient) == len(diagonal) == len(free_at) == matrix.shape[0] == matrix.shape[1]:
        raise IndexError("the state doesn't match the matrix")
    for items in leaving, outside:
        for item in items:
            if not 0 <= item < len(gradient):
                raise IndexError("an item is outside the matrix")
    least, best_row, best_column = math.inf, 0, 0
    for row in range(len(leaving)):
        old = np.uint64(leaving[row])
        gain, free = gradient[old] - diagonal[old], free_at[old] <= now
        for column in range(len(outside)):
            new = np.uint64(outside[column])
            price = gradient[new] + diagonal[new] - 2 * matrix[old, new] - gain
            if price < least and ((free and free_at[new] <= now) or price < bar):
                least, best_row, best_column = price, row, column
    return least, best_row, best_column


@compiled_as(_swap_loop)
def cheapest_swap(
    leaving: np.ndarray, outside: np.ndarray, terms: Terms, free_at: np.ndarray, now: int, bar: float
) -> tuple[float, int, int]:
    """Return the price of the cheapest swap that is free or under `bar`, and its places in `leaving` and `outside`."""
    if len(leaving) == 0 or len(outside) == 0:
        return math.inf, 0, 0
    (gradient, diagonal, matrix), old = terms, leaving[:, None]
    prices = gradient[outside] + diagonal[outside] - 2 * matrix[old, outside] - (gradient[old] - diagonal[old])
    prices[((free_at[old] > now) | (free_at[outside] > now)) & (prices >= bar)] = math.inf
    row, column = divmod(int(prices.argmin()), len(outside))
    return prices[row, column], row, column
