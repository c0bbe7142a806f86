"""A wide CSV of prices: a row for each date and a column for each asset."""

import io
import warnings
from collections import Counter
from typing import Any

import numpy as np

from temperwalk.extras import require
from temperwalk.readers.dates import looks_like_date, parse_dates
from temperwalk.readers.files import FilePath, parse_file, quoted
from temperwalk.readers.layout import Layout, find_layout
from temperwalk.readers.numbers import MISSING, looks_like_number, parse_numbers

MAX_CELLS = 10**8

_QUOTE_FIELDS = {
    *("open", "high", "low", "close", "adj close", "volume"),
    *("hoch", "tief", "schlusskurs", "volumen"),
    *("otwarcie", "najwyzszy", "najnizszy", "zamkniecie", "wolumen"),
}


def read_prices(path: FilePath) -> Any:
    """Read a wide CSV of prices. This needs the ``data`` extra.

    The separator, decimal mark and spelling of dates are recognised; titles, notes and empty rows are skipped.

    Parameters
    ----------
    path : str or path
        UTF-8 text with a header, a column of dates and a column for each asset.

    Returns
    -------
    pandas.DataFrame
        Ascending dates, and asset names as typed. A missing price is NaN; nothing is filled in.

    Raises
    ------
    ValueError
        If a cell is unreadable or ambiguous, a price isn't positive, or the file is too large.
    """
    require("pandas", "data")
    return parse_file(path, _parse)


def _parse(text: str) -> Any:
    pd = require("pandas", "data")
    lines = text.split("\n")
    layout = find_layout(lines)
    # LOW and OPEN are tickers too, so it takes three such names to tell.
    if len(_QUOTE_FIELDS.intersection(name.lower() for name in layout.names)) >= 3:
        raise ValueError("these are open, high, low and close quotes; give one column of prices for each asset")
    table = _read_table(lines, layout)
    cells = table.pop(layout.date_column).fillna("").to_dict()
    names = _asset_names(table, layout)
    values = _prices(table[list(names)], list(names.values()), layout)
    priced = ~np.isnan(values).all(axis=1)
    dates = parse_dates({line: cells[line] for line in table.index[priced]})
    frame = pd.DataFrame(values[priced], index=dates.rename("Date"), columns=list(names.values()))
    return _one_row_a_date(frame, table.index[priced]).sort_index()


def _read_table(lines: list[str], layout: Layout) -> Any:
    """Read the rows below the header, indexed by line number, with columns numbered from 0."""
    pd = require("pandas", "data")
    separator, header = layout.separator, lines[layout.header_line - 1]
    rows = {
        number: line
        for number, line in enumerate(lines[layout.header_line :], layout.header_line + 1)
        if line.strip(separator + ' \t"') and line != header and not _is_note(line, separator)
    }
    width = max(len(layout.names), 1 + max((line.count(separator) for line in rows.values()), default=0))
    if len(rows) * width > MAX_CELLS:
        raise ValueError(f"{len(rows):,} rows of {width:,} cells are over the size limit of {MAX_CELLS:,} cells")
    if unclosed := next((number for number, line in rows.items() if line.count('"') % 2), None):
        raise ValueError(f"line {unclosed} has an unclosed quotation mark")
    body = "\n".join([separator.join(map(str, range(width))), *rows.values()]).encode()
    options = {"sep": separator, "skipinitialspace": True, "keep_default_na": False, "na_values": MISSING}

    def read(**types: Any) -> Any:
        # A column of mixed types is read again as text, so pandas needn't warn of it.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(io.BytesIO(body), **types, **options)
        return table.set_axis(range(width), axis=1).set_axis(list(rows))

    if separator != ";":
        table = read(converters={layout.date_column: str})
        if all(dtype.kind in "fi" for column, dtype in table.dtypes.items() if column != layout.date_column):
            return table
    return read(dtype=object)  # 1.234 may mean 1234 here, so no column is converted before all have been seen


def _is_note(line: str, separator: str) -> bool:
    """Whether this is a comment, or a line of words such as a credit below the table."""
    start = line[:200].split(separator)
    if line.startswith("#") and start[0] not in MISSING:
        return True
    if looks_like_date(start[0].strip('"')):
        return False
    return not any(looks_like_number(cell.strip('"')) for cell in line.split(separator))


def _asset_names(table: Any, layout: Layout) -> dict[int, str]:
    names = {column: layout.names[column] for column in table if column < len(layout.names) and layout.names[column]}
    if 0 in table and _counts_rows(table[0]) and names.get(0, "").lower() in ("", "#", "index", "unnamed: 0"):
        del table[0]
        names.pop(0, None)
    for column in table:
        if column not in names and (line := table[column].first_valid_index()) is not None:
            raise ValueError(
                f"line {line} has a value in column {column + 1}, "
                f"which has no name in the header on line {layout.header_line}"
            )
    for column in [column for column in names if _holds_remarks(table[column])]:
        warnings.warn(f"column {quoted(names.pop(column))} holds words, not prices, and is left out", stacklevel=5)
    if not names:
        raise ValueError(f"the header on line {layout.header_line} names no assets")
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{quoted(name)} appears more than once in the header (line {layout.header_line}, just above the prices)"
        )
    return names


def _holds_remarks(column: Any) -> bool:
    if column.dtype.kind != "O":
        return False
    words = (cell.strip() for cell in column.dropna())
    return not any(c.isdigit() for cell in column.dropna() for c in cell) and any(word not in MISSING for word in words)


def _counts_rows(column: Any) -> bool:
    return all(str(cell).isdecimal() for cell in column) and column.is_unique


def _prices(table: Any, names: list[str], layout: Layout) -> np.ndarray:
    def locate(position: int) -> str:
        row, column = divmod(position, len(names))
        return f"line {table.index[row]}, column {quoted(names[column])}"

    if any(dtype.kind == "O" for dtype in table.dtypes):
        cells = table.to_numpy(dtype=object, na_value="")
        values = parse_numbers(cells, locate, usually_point=layout.separator != ";")
    else:
        values = table.to_numpy(dtype=float)
    if (wrong := (values <= 0) | np.isinf(values)).any():
        position = int(wrong.argmax())
        raise ValueError(
            f"{locate(position)}: {values.flat[position]:g} isn't a positive, finite price; "
            "the file must hold prices, not returns, with missing ones left empty"
        )
    return values


def _one_row_a_date(frame: Any, lines: Any) -> Any:
    if frame.index.is_unique:
        return frame
    repeats = frame.index.duplicated()
    copies = frame.set_axis(range(1, frame.shape[1] + 1), axis=1).reset_index().duplicated().to_numpy()
    if (clashes := repeats & ~copies).any():
        row = clashes.argmax()
        raise ValueError(f"line {lines[row]} repeats the date {frame.index[row].date()} with other prices")
    return frame[~repeats]
