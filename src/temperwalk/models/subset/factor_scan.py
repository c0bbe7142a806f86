"""Row operations on a factor model's loadings. Each NumPy body adds in the same order as its loop."""

import math

import numpy as np

from temperwalk.engine import compiled_as


def _cost_loop(loadings: np.ndarray, linear: np.ndarray, members: np.ndarray) -> float:
    total = 0.0
    for member in members:
        if not 0 <= member < min(len(linear), len(loadings)):
            raise IndexError("a member is outside the model")
        total += linear[member]
    for factor in range(loadings.shape[1]):
        exposure = 0.0
        for member in members:
            exposure += loadings[member, factor]
        total += exposure * exposure
    return total


@compiled_as(_cost_loop)
def factor_cost(loadings: np.ndarray, linear: np.ndarray, members: np.ndarray) -> float:
    """Return |B'x|² + c'x, where x is 1 at `members`."""
    if not len(members):
        return 0.0
    exposure = loadings[members].cumsum(0)[-1]
    return float(np.concatenate([linear[members], exposure * exposure]).cumsum()[-1])


def _change_loop(exposure: np.ndarray, added: np.ndarray, removed: np.ndarray, share: float) -> float:
    if not len(exposure) == len(added) == len(removed):
        raise IndexError("the state doesn't match the model")
    total = 0.0
    for factor in range(len(exposure)):
        step = added[factor] - share * removed[factor]
        total += step * (2 * exposure[factor] + step)
    return total


@compiled_as(_change_loop)
def risk_change(exposure: np.ndarray, added: np.ndarray, removed: np.ndarray, share: float) -> float:
    """Return the change in |exposure|² from adding one row and taking off a `share` of another."""
    step = added - share * removed
    return float((step * (2 * exposure + step)).cumsum()[-1])


def _shift_loop(out: np.ndarray, exposure: np.ndarray, row: np.ndarray, sign: float) -> None:
    if not len(out) == len(exposure) == len(row):
        raise IndexError("the state doesn't match the model")
    for factor in range(len(out)):
        out[factor] = exposure[factor] + sign * row[factor]


@compiled_as(_shift_loop)
def shift(out: np.ndarray, exposure: np.ndarray, row: np.ndarray, sign: float) -> None:
    """Set `out` to `exposure` plus or minus a row."""
    out[:] = exposure + sign * row


def _price_loop(out: np.ndarray, alone: np.ndarray, block: np.ndarray, exposure: np.ndarray) -> None:
    if not (len(out) == len(alone) == block.shape[1] and len(exposure) == len(block)):
        raise IndexError("the state doesn't match the model")
    for item in range(len(out)):
        out[item] = alone[item]
    for factor in range(len(exposure)):
        row, weight = block[factor], 2 * exposure[factor]
        for item in range(len(out)):
            out[item] += weight * row[item]


@compiled_as(_price_loop)
def price_block(out: np.ndarray, alone: np.ndarray, block: np.ndarray, exposure: np.ndarray) -> None:
    """Set `out` to what each item of a block would add to the cost of a portfolio with this `exposure`."""
    np.vstack([alone, 2 * exposure[:, None] * block]).sum(0, out=out)


def _strike_loop(prices: np.ndarray, ranks: np.ndarray, members: np.ndarray, first: int) -> None:
    for member in members:
        if 0 <= member < len(ranks) and 0 <= ranks[member] - first < len(prices):
            prices[ranks[member] - first] = math.inf


@compiled_as(_strike_loop)
def strike_members(prices: np.ndarray, ranks: np.ndarray, members: np.ndarray, first: int) -> None:
    """Rule out the members in the block that begins at rank `first`."""
    places = ranks[members] - first
    prices[places[(places >= 0) & (places < len(prices))]] = math.inf
