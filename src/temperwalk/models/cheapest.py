"""The cheapest move that tabu search allows. Prices that agree to 11 digits are ties, which `now` breaks."""

import numpy as np

from temperwalk.engine import compiled_as
from temperwalk.models.ranks import LAST, PLACES, place_in, placed

_BOUND = 1e308


def _flip_loop(values: np.ndarray, field: np.ndarray, span: int, free_at: np.ndarray, now: int, bar: float) -> int:
    if not len(values) == len(field) == len(free_at) <= PLACES:
        raise IndexError("the sites are outside the state")
    least = LAST
    for site in range(len(values)):
        price = field[site] * (-float(span) if values[site] == 1 else float(span))
        least = min(least, placed(price, site, now) if (free_at[site] <= now) | (price < bar) else LAST)
    return place_in(least, now) if least < LAST else -1


@compiled_as(_flip_loop)
def cheapest_flip(values: np.ndarray, field: np.ndarray, span: int, free_at: np.ndarray, now: int, bar: float) -> int:
    """Return the site of the cheapest flip that is free or under `bar`, or −1. The two values are `span` apart."""
    prices = field * np.where(values == 1, -span, span)
    return _cheapest(prices, (free_at <= now) | (prices < bar), now)


def _partner_loop(prices: np.ndarray, row: np.ndarray, free_at: np.ndarray, free_by: int, now: int, bar: float) -> int:
    if not len(prices) == len(row) == len(free_at) <= PLACES:
        raise IndexError("the state doesn't match the matrix")
    least = LAST
    for item in range(len(prices)):
        price = prices[item] - 2 * row[item]
        least = min(least, placed(price, item, now) if (free_at[item] <= free_by) | (price < bar) else LAST)
    return place_in(least, now) if least < LAST else -1


@compiled_as(_partner_loop)
def cheapest_partner(
    prices: np.ndarray, row: np.ndarray, free_at: np.ndarray, free_by: int, now: int, bar: float
) -> int:
    """Return the item that is cheapest to add in place of the member with this `row`, or −1.

    It has to be free by `free_by`, or cost less than `bar`.
    """
    prices = prices - 2 * row
    return _cheapest(prices, (free_at <= free_by) | (prices < bar), now)


def _leavers_loop(
    ranks: np.ndarray, members: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray, free_at: np.ndarray, now: int
) -> None:
    if not (len(gradient) == len(diagonal) == len(free_at) and len(ranks) == len(members) <= PLACES):
        raise IndexError("the state doesn't match the matrix")
    last = np.uint64(len(gradient) - 1)
    for place in range(len(members)):
        item = min(np.uint64(members[place]), last)
        ranks[place] = placed(diagonal[item] - gradient[item] if free_at[item] <= now else _BOUND, place, now)


@compiled_as(_leavers_loop)
def rank_leavers(
    ranks: np.ndarray, members: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray, free_at: np.ndarray, now: int
) -> None:
    """Rank the members by what their leaving would cost. Those that are tabu come last."""
    prices = np.where(free_at[members] <= now, diagonal[members] - gradient[members], _BOUND)
    ranks[:] = placed(prices, np.arange(len(members)), now)


def _pop_loop(ranks: np.ndarray, now: int) -> int:
    least = LAST
    for place in range(len(ranks)):
        least = min(least, ranks[place])
    place = place_in(least, now)
    if not place < len(ranks):
        raise IndexError("there is no member left")
    ranks[place] = LAST
    return place


@compiled_as(_pop_loop)
def pop_first(ranks: np.ndarray, now: int) -> int:
    """Strike out the first of the ranked members, and return its place."""
    ranks[place := int(ranks.argmin())] = LAST
    return place


def _cheapest(prices: np.ndarray, allowed: np.ndarray, now: int) -> int:
    least = placed(prices, np.arange(len(prices)), now).min(where=allowed, initial=LAST)
    return int(place_in(least, now)) if least < LAST else -1
