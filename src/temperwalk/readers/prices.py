"""Prices and returns, from one or more CSV or xlsx files."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from temperwalk.dates import DATE_ORDERS
from temperwalk.extras import require
from temperwalk.messages import quoted
from temperwalk.options import check_choice
from temperwalk.readers.files import FilePath, naming
from temperwalk.readers.french import MISSING_CODES, first_table
from temperwalk.readers.history import Choices, History, read_history
from temperwalk.readers.joining import join
from temperwalk.readers.layout import find_layout, upright
from temperwalk.readers.numbers import MARKS
from temperwalk.readers.sources import Sheet, Source, load
from temperwalk.series import AS_RETURNS, UNITS, as_fractions, check_prices
from temperwalk.words import LOG_RETURNS, PRICES, RETURNS, word

Paths = FilePath | Iterable[FilePath]
Sheets = Sheet | Sequence[Sheet] | None


def read_prices(
    path: Paths,
    *more_paths: FilePath,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: Sheets = None,
    encoding: str | None = None,
) -> Any:
    """Read prices from CSV or xlsx files, and join them on date. This needs the ``data`` extra.

    A table may be wide or long, have yfinance's header rows, or hold one asset's quotes. An option is needed only
    where the file is ambiguous, and the error then names it.

    Parameters
    ----------
    path, *more_paths : str or path, or a list of them
        An asset that its table doesn't name is called after the file.
    column : str, optional
        The heading of the prices. By default the adjusted close, or else the close.
    date_order : {"dmy", "mdy", "ymd"}, optional
    decimal : {".", ","}, optional
    sheet : str or int, or a list of them, optional
        A sheet's name, or its position from 0. By default the one with a dated table. Several are joined like files.
    encoding : str, optional
        For text that isn't UTF-8, UTF-16 or cp1252.

    Returns
    -------
    pandas.DataFrame
        Ascending dates, and asset names as typed. A missing price is NaN; nothing is filled in. Its ``attrs`` has the
        ``files`` and ``columns`` that were read, and the ``dropped_rows`` and ``dropped_columns`` with the reasons.

    Raises
    ------
    ValueError
        If a cell is unreadable or ambiguous, the numbers aren't prices, or a file is too large.
    """
    return _read(path, more_paths, sheet, Choices("prices", column, date_order, decimal), encoding)


def read_returns(
    path: Paths,
    *more_paths: FilePath,
    units: str | None = None,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: Sheets = None,
    encoding: str | None = None,
) -> Any:
    """Read returns from the layouts that `read_prices` takes, or from the first table of a Kenneth French file.

    Parameters
    ----------
    units : {"fraction", "percent", "log"}, optional
        What the file holds. By default per cent if the file says so or many values are below -1, and else fractions.
    path, *more_paths, column, date_order, decimal, sheet, encoding
        As for `read_prices`.

    Returns
    -------
    pandas.DataFrame
        Simple returns as fractions, with NaN for a gap, -99.99 or -999. Its ``attrs`` also has the files' ``units``.
    """
    check_choice("units", units, UNITS)
    return _read(path, more_paths, sheet, Choices("returns", column, date_order, decimal, units), encoding)


def _read(path: Paths, more_paths: Sequence[FilePath], sheet: Sheets, choices: Choices, encoding: str | None) -> Any:
    require("pandas", "data")
    check_choice("date_order", choices.date_order, DATE_ORDERS)
    check_choice("decimal", choices.decimal, MARKS)
    paths = [*([path] if isinstance(path, str | PathLike) else path), *more_paths]
    sheets = [sheet] if sheet is None or isinstance(sheet, str | int) else list(sheet)
    if not paths or not sheets:
        raise ValueError(f"give at least one {'sheet' if paths else 'file'} of {choices.kind}")
    titles = PRICES if choices.kind == "prices" else RETURNS
    histories: dict[str, History] = {}
    units = set()
    for file, page in ((file, page) for file in paths for page in sheets):
        source = load(file, page, lambda source: find_layout(upright(source)), titles, encoding)
        name = source.sheet if source.sheet and len(sheets) > 1 else Path(file).stem
        with naming(source):
            if choices.kind == "prices":
                histories[str(source)] = _prices(source, name, choices)
            else:
                histories[str(source)], unit = _returns(source, name, choices)
                units.add(unit)
    frame = join({source: history.frame for source, history in histories.items()})
    frame.attrs = _account(histories) | ({"units": sorted(units)} if units else {})
    for name, reason in frame.attrs["dropped_columns"].items():
        warnings.warn(f"column {quoted(name)} is left out: {reason}", stacklevel=3)
    return frame


def _prices(source: Source, name: str, choices: Choices) -> History:
    if first_table(source):
        raise ValueError(f"Kenneth French's files hold returns, not prices; {AS_RETURNS}")
    history = read_history(upright(source), name, choices)
    if history.per_cent:
        raise ValueError(f"numbers in per cent are returns, not prices; {AS_RETURNS}")
    check_prices(history.frame.to_numpy(), history.locate)
    return history


def _returns(source: Source, name: str, choices: Choices) -> tuple[History, str]:
    french = first_table(source)
    history = read_history(french or upright(source), name, choices)
    logs = any(word(field) in LOG_RETURNS for field in history.fields)
    stated = "percent" if french or history.per_cent else "log" if logs else None
    frame = history.frame
    values = np.where(np.isin(frame.to_numpy(), MISSING_CODES), np.nan, frame.to_numpy())
    values, units = as_fractions(values, frame.index, choices.units or stated, history.locate)
    return attrs.evolve(history, frame=type(frame)(values, frame.index, frame.columns)), units


def _account(histories: dict[str, History]) -> dict[str, Any]:
    rows: Counter[str] = Counter()
    for history in histories.values():
        rows.update(history.dropped_rows)
    return {
        "files": list(histories),
        "columns": list(dict.fromkeys(field for history in histories.values() for field in history.fields)),
        "dropped_rows": dict(rows),
        "dropped_columns": {k: v for history in histories.values() for k, v in history.dropped_columns.items()},
    }
