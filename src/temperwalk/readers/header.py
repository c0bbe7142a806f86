"""Works out from the rows above the data which asset, and which of its fields, each column holds."""

import re
from collections import Counter

import attrs

from temperwalk.readers.layout import Layout
from temperwalk.readers.numbers import looks_like_number
from temperwalk.readers.sources import Row
from temperwalk.words import CLOSES, DATES, FIELDS, PRICES, RETURNS, TICKERS, are_units, best, word

_ROW_NUMBERS = ("", "index", "unnamed0", "no", "sno", "row")


@attrs.frozen
class Header:
    """A header, read. Both mappings are keyed by column, and leave out the dates and the tickers.

    Attributes
    ----------
    line : int
        Its last line.
    assets : dict
        Empty if the file names none, or names them in `ticker_column`.
    fields : dict
        Such as "Close". Empty if each asset has only one column.
    spare : set
        Other columns that are accounted for.
    """

    line: int
    assets: dict[int, str]
    fields: dict[int, str]
    ticker_column: int | None = None
    time_column: int | None = None
    spare: set[int] = attrs.Factory(set)


def read_header(layout: Layout, wanted: str | None) -> Header:
    """`wanted` is a field that the user asked for by name."""
    date = layout.date_column
    named = [(line, cells) for line, cells in layout.above if _names(cells, date)]
    line, cells = max(named, key=lambda row: _merit(row, date))
    spare = {i for i in range(date) if _counts_rows(layout, i, cells[i])}
    names = {i: name for i, name in _names(cells, date).items() if i not in spare}
    time = next((i for i, name in names.items() if word(name) == "time"), None)
    time = time if time is not None and _all(layout, time, r"\d\d?:\d\d(:\d\d)?|\d{6}") else None
    names.pop(time if time is not None else -1, None)
    if (ticker := _ticker_column(layout, names)) is not None:
        return Header(line, {}, {i: name for i, name in names.items() if i != ticker}, ticker, time, spare)
    if stacked := _stacked(named, date, wanted):
        return stacked
    if joined := _joined(names):
        return Header(line, *joined, None, time, spare)
    if _are_fields(list(names.values()), wanted):
        return Header(line, {}, names, None, time, spare)
    return Header(line, names, {}, None, time, spare)


def _names(cells: list[str], date: int) -> dict[int, str]:
    return {i: cell for i, cell in enumerate(cells) if cell and i != date}


def _merit(row: Row, date: int) -> tuple[object, ...]:
    """Rank a row as the one with the column names, against titles, group names and units."""
    line, cells = row
    names, corner = list(_names(cells, date).values()), word(cells[date])
    is_units = are_units(names) or (len(names) > 1 and len(set(names)) == 1)
    is_data = all(looks_like_number(name) for name in names) and not all(name.isdecimal() for name in names)
    is_label = corner in DATES or corner in TICKERS
    return not is_data, not is_units, is_label, len(set(names)), corner in TICKERS[:4], corner in DATES, line


def _all(layout: Layout, column: int, pattern: str) -> bool:
    return all(column < len(row) and re.fullmatch(pattern, row[column]) for row in layout.sample)


def _counts_rows(layout: Layout, column: int, name: str) -> bool:
    if word(name) not in _ROW_NUMBERS or not _all(layout, column, r"0|[1-9]\d*"):
        return False
    return len({row[column] for row in layout.sample}) == len(layout.sample)


def _are_fields(names: list[str], wanted: str | None) -> bool:
    """LOW, OPEN and NAV are tickers too, so one such name among others proves nothing."""
    found = {word(name) for name in names}
    known = found & FIELDS
    if wanted is not None and word(wanted) in found:
        return True
    if not known.isdisjoint(CLOSES) or known >= {"bid", "ask"}:
        return True
    shouted = all(name.isupper() and len(name) <= 5 for name in names if word(name) in known)
    return 2 * len(known) >= len(found) and (len(known) >= 3 or (bool(known) and not shouted and len(names) <= 3))


def _ticker_column(layout: Layout, names: dict[int, str]) -> int | None:
    """Find the column that names the assets of a long table.

    Tickers can be numbers, and a wide table's ticker can be spelt like a heading, as ID and CODE are.
    """
    dates = [row[layout.date_column] for row in layout.sample]
    dates_repeat = len(set(dates)) < len(dates)
    has_values = any(word(name) in (*PRICES, *RETURNS, "value") for name in names.values())

    def holds_tickers(column: int) -> bool:
        cells = [row[column] for row in layout.sample if column < len(row) and row[column]]
        if not cells or any(looks_like_number(cell) and not cell.isalnum() for cell in cells):
            return False
        if word(names[column]) in TICKERS[:4] or dates_repeat:
            return True
        return len(set(cells)) <= 2 and (has_values or len(names) == 2)

    titled = [i for i, name in names.items() if word(name) in TICKERS and holds_tickers(i)]
    found = best([names[i] for i in titled], TICKERS)
    return None if found is None else titled[found]


def _stacked(rows: list[Row], date: int, wanted: str | None) -> Header | None:
    """Read a row of fields and a row of tickers, in either order, as yfinance writes them."""
    field_rows = [row for row in rows if _are_fields(list(_names(row[1], date).values()), wanted)]
    if not field_rows:
        return None
    field_row = max(field_rows, key=lambda row: (len(_names(row[1], date)) > 1, row[0]))
    others = [row for row in rows if row is not field_row and word(row[1][date]) in ("", *DATES, *TICKERS)]
    if not others:
        return None
    asset_row = max(others, key=lambda row: (word(row[1][date]) in TICKERS, _merit(row, date)))
    fields, assets = _names(field_row[1], date), _names(asset_row[1], date)
    if are_units(assets.values()) and word(asset_row[1][date]) not in TICKERS:
        return None
    uniform = fields.keys() == assets.keys() and len(set(assets.values())) == 1
    if asset_row[0] < field_row[0]:
        assets = _spread(assets, fields)
    else:
        fields = _spread(fields, assets)
    pairs = Counter((assets.get(i), fields.get(i)) for i in assets.keys() | fields.keys())
    several = len(set(fields.values())) < len(fields)
    if any(None in pair for pair in pairs) or not (several or uniform or word(asset_row[1][date]) in TICKERS):
        return None
    return Header(max(field_row[0], asset_row[0]), assets, fields)


def _spread(upper: dict[int, str], lower: dict[int, str]) -> dict[int, str]:
    """Repeat each name over the columns below it, since a merged cell is saved only once."""
    spread, name = {}, None
    for i in sorted(upper.keys() | lower.keys()):
        name = upper.get(i, name)
        if name is not None and i in lower:
            spread[i] = name
    return spread


def _joined(names: dict[int, str]) -> tuple[dict[int, str], dict[int, str]] | None:
    """Split names such as ``AAPL.Close`` and ``Adj Close_AAPL``."""
    assets, fields = {}, {}
    for i, name in names.items():
        cuts = [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(r"[._ ]", name[:60])]
        pairs = [(a, b) for pair in cuts for a, b in (pair, pair[::-1]) if a and word(b) in FIELDS]
        if not pairs or word(name) in FIELDS:
            return None
        assets[i], fields[i] = max(pairs, key=lambda pair: len(pair[1]))
    return (assets, fields) if len(set(assets.values())) < len(assets) else None
