"""Adjusts prices for the splits that a table's other columns show."""

import re
from typing import Any

import numpy as np

from temperwalk.dates import date_text
from temperwalk.messages import quoted
from temperwalk.quotes import as_log_returns, match_returns
from temperwalk.readers.panel import Panel
from temperwalk.words import LOG_RETURNS, OTHER_FIELDS, PRICES, RETURNS, word

_SMALLEST = 0.04  # as a change in the log price; a stock dividend of 5% is above it
_LARGE = 0.18  # a split of 5 for 4 is above it
_RATIOS = np.log([*range(2, 101), 150, 200, 250, 500, 1000, 3 / 2, 5 / 2, 7 / 2, 4 / 3, 5 / 3, 5 / 4, 1.2, 1.1, 1.05])
_FACTOR = re.compile("split|fac|coef|adj|ajex")
_NO_EVIDENCE = {*PRICES, *OTHER_FIELDS} - {"stocksplits", "change"}


def adjust_for_splits(panel: Panel, prices: np.ndarray) -> tuple[np.ndarray, dict[str, list[str]]]:
    """Return the adjusted prices, and sentences on each asset that changed.

    A price is adjusted only where it jumps by what the evidence says, so adjusted prices never change.
    """
    returns, factors = _evidence(panel, prices)
    if returns is None and not factors:
        return prices, {}
    before, rows, assets, moves = _large_moves(prices)
    jumps, witness = np.zeros(len(rows)), np.empty(len(rows), object)
    actual = np.full(len(rows), np.nan)
    if returns is not None:
        actual = as_log_returns(panel.numbers(returns[0], rows, assets), returns[1])
        jumps, witness[:] = _from_returns(moves, actual, _are_adjacent(panel.dates, before, rows)), returns[0]
    for field in factors:
        shown = _from_factors(panel.numbers(field, before, assets), panel.numbers(field, rows, assets), moves, field)
        headed = bool(_FACTOR.search(word(field)))
        for i in np.flatnonzero(shown):
            # Chance mustn't be able to explain the move. Under another heading, the column may hold anything.
            usual = np.nanmedian(np.abs(np.diff(np.log(_known(prices[:, assets[i]])))))
            exact = np.isnan(actual[i]) and abs(shown[i]) > _LARGE and abs(moves[i] - shown[i]) < 4 * usual
            if abs(shown[i]) > min(5 * usual, 0.4) and (headed or exact):
                jumps[i], witness[i] = shown[i], field
    adjusted, notes = prices.copy() if jumps.any() else prices, dict[str, list[str]]()
    for i in np.flatnonzero(jumps):
        row, asset, factor = rows[i], assets[i], np.exp(jumps[i])
        if not _is_spike(prices[:, asset], before[i], row):
            adjusted[:row, asset] *= factor
            split = f"{1 / factor:.4g} for 1" if factor < 1 else f"1 for {factor:.4g}"
            notes.setdefault(panel.assets[asset], []).append(
                f"its prices before {date_text(panel.dates[row])} are adjusted for a split of {split}, "
                f"which column {quoted(witness[i])} shows"
            )
    return adjusted, notes


def _evidence(panel: Panel, prices: np.ndarray) -> tuple[tuple[str, tuple[int, bool]] | None, list[str]]:
    """Return the column of returns with its form, and the columns that seldom change, as a factor does."""
    fields = [field for field in panel.spare_fields if word(field) not in _NO_EVIDENCE]
    if not fields:
        return None, []
    rows, assets = panel.sample(prices)
    own, fits, factors = prices[rows, assets], [], []
    for field in fields:
        column = panel.numbers(field, rows, assets)
        # A total return differs from the price's by the dividends.
        if fit := match_returns(own, column, 0.5 if word(field) in RETURNS + LOG_RETURNS else 0.05):
            fits.append((fit, field))
        elif _FACTOR.search(word(field)) or 5 * np.count_nonzero(np.diff(np.nan_to_num(column))) <= len(column):
            factors.append(field)
    return next(((field, form) for (_, form), field in sorted(fits)), None), factors


def _large_moves(prices: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows before and after each move that could be a split, its asset, and its size in logs."""
    known = prices > 0
    prices = prices if known.all() else np.where(known, prices, np.nan)  # A rate among the prices may be 0.
    last = np.maximum.accumulate(known * np.arange(len(prices), dtype=np.int32)[:, None], axis=0)[:-1]
    ratios = prices[1:] / (prices[:-1] if known.all() else np.take_along_axis(prices, last, axis=0))
    rows, assets = np.nonzero((ratios > 1 + _SMALLEST / 2) | (ratios < 1 - _SMALLEST / 2))
    return last[rows, assets], rows + 1, assets, np.log(ratios[rows, assets])


def _from_returns(moves: np.ndarray, actual: np.ndarray, adjacent: np.ndarray) -> np.ndarray:
    """The part of each move that its return doesn't have. Across missing rows, only a usual ratio is a split."""
    excess, jumps = moves - actual, np.zeros(len(moves))
    for i in np.flatnonzero((np.abs(excess) > _SMALLEST) & (np.abs(actual) < np.abs(moves) + _LARGE)):
        size = abs(excess[i])
        ratio = _RATIOS[np.abs(_RATIOS - size).argmin()]
        if abs(actual[i]) > abs(moves[i]) and abs(actual[i]) > size / 2:
            continue  # The return has the jump, and the prices don't.
        if abs(ratio - size) < (0.015 if ratio > _LARGE else 0.001) and (adjacent[i] or ratio > 0.6):
            jumps[i] = np.copysign(ratio, excess[i])
        elif adjacent[i] and size > _LARGE:
            jumps[i] = excess[i]
    return jumps


def _from_factors(old: np.ndarray, new: np.ndarray, moves: np.ndarray, field: str) -> np.ndarray:
    """The jump that a factor explains. It may be cumulative or for one day, and either way up."""
    ratios = [np.where(old > 0, new / np.where(old > 0, old, 1), new)]
    if "facpr" in word(field):  # CRSP counts only the additional shares.
        ratios.append(np.where(old > 0, np.nan, 1 + new))
    jumps = np.zeros(len(moves))
    for ratio in ratios:
        logs = np.log(np.where(ratio > 0, ratio, 1))
        shown = -logs if word(field) == "stocksplits" else np.copysign(logs, moves)
        left = np.abs(moves - shown)
        fits = (np.abs(shown) > _SMALLEST) & (left < np.abs(moves) / 2) & (left < np.abs(moves - jumps))
        jumps[fits] = shown[fits]
    return jumps


def _are_adjacent(dates: Any, before: np.ndarray, rows: np.ndarray) -> np.ndarray:
    days = (dates - dates[0]).total_seconds().to_numpy() / 86400
    return (rows == before + 1) & (days[rows] - days[before] <= max(5, 1.5 * np.median(np.diff(days))))


def _is_spike(prices: np.ndarray, before: int, row: int) -> bool:
    """Whether the move undoes one just before it, or is soon undone. That is a faulty price, and no split."""
    move = np.log(prices[row] / prices[before])
    earlier, later = _known(prices[:before])[-3:] / prices[row], _known(prices[row + 1 :])[:3] / prices[before]
    return bool(abs(move) > _LARGE and (np.abs(np.log([*earlier, *later])) < abs(move) / 4).any())


def _known(prices: np.ndarray) -> np.ndarray:
    return prices[prices > 0]
