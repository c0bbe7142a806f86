"""One dated table, wide or long, as a frame with a row for each date and a column for each asset."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from temperwalk.dates import spelling
from temperwalk.extras import require
from temperwalk.messages import listed, quoted
from temperwalk.models.coefficients import check_size
from temperwalk.options import OptionError
from temperwalk.quotes import are_quotes
from temperwalk.readers.body import Body
from temperwalk.readers.fields import choose_columns
from temperwalk.readers.files import check_cells
from temperwalk.readers.header import Header, read_header
from temperwalk.readers.layout import Layout, find_layout
from temperwalk.readers.pivot import date_positions, origins, ticker_positions
from temperwalk.readers.sources import Source


@attrs.frozen
class Choices:
    """The options of `read_prices` and `read_returns`. `kind` is "prices" or "returns"."""

    kind: str
    column: str | None
    date_order: str | None
    decimal: str | None
    units: str | None = None


@attrs.frozen(eq=False)
class History:
    """A table's numbers as they stand, in date order.

    Attributes
    ----------
    locate : callable
        Says where a row and a column of `frame` are in the file.
    fields : list of str
        The headings that were read, such as "Adj Close".
    per_cent : bool
        Whether the cells, or what is above them, say so.
    dropped_rows, dropped_columns : dict
        How many rows were left out for each reason, and why each column was.
    """

    frame: Any
    locate: Callable[[int, int], str]
    fields: list[str]
    per_cent: bool
    dropped_rows: dict[str, int]
    dropped_columns: dict[str, str]


def read_history(source: Source, name: str, choices: Choices) -> History:
    """`name` is for an asset that the table doesn't name."""
    pd = require("pandas", "data")
    layout = find_layout(source)
    header, body = _header_and_body(source, layout, choices)
    _check_one_calendar(layout, header, body)
    columns = choose_columns(header, body, choices.kind, choices.column)
    words = [] if header.fields else body.holding_words(columns)
    remarks = {header.assets[i]: f"it holds words, not {choices.kind}" for i in words}
    headings = {i: header.assets.get(i) or header.fields[i] for i in columns if i not in words}
    values, marked = body.numbers(headings)
    if not header.fields and choices.kind == "prices" and are_quotes(values):
        raise OptionError(f"the columns {listed(headings.values())} behave like one asset's daily quotes", "column")
    filled = ~np.isnan(values).all(axis=1)
    if not filled.any():
        raise ValueError(f"there are no {choices.kind} below the header on line {header.line}")
    table = body.table[[i for i in (layout.date_column, header.time_column, header.ticker_column) if i is not None]]
    table, values = (table, values) if filled.all() else (table[filled], values[filled])
    lines = table.index
    rows, dates = date_positions(table, layout.date_column, header.time_column, choices.date_order)
    if header.ticker_column is None:
        assets, places = [header.assets.get(i, name) for i in headings], np.zeros(len(rows), int)
    else:
        assets, places = ticker_positions(table[header.ticker_column], rows)
        seen = set(table[header.ticker_column].unique()) if not filled.all() else set()
        blank = set(body.table[header.ticker_column][~filled].dropna()) - seen
        remarks |= dict.fromkeys(sorted(blank), f"it has no {choices.kind}")
    check_size("the table", len(assets))
    check_cells(len(dates), len(assets))
    width = values.shape[1]
    origin = origins(rows, places, (len(dates), len(assets) // width), values, lines, dates)
    if not np.array_equal(origin.ravel(), np.arange(len(values), dtype=origin.dtype)):
        values = values[origin]
        values[origin < 0] = np.nan
    counts = {
        f"no {choices.kind}": int((~filled).sum()),
        "a copy of another row": len(rows) - int((origin >= 0).sum()),
        "a total or an average": len(body.summaries),
    }
    fields = list(dict.fromkeys(header.fields[i] for i in headings if i in header.fields))
    return History(
        pd.DataFrame(values.reshape(len(dates), len(assets)), dates.rename("Date"), assets, copy=False),
        lambda row, column: f"line {lines[origin[row, column // width]]}, column {quoted(assets[column])}",
        fields,
        marked or _says_per_cent(layout, header, headings),
        {reason: count for reason, count in counts.items() if count},
        remarks,
    )


def _header_and_body(source: Source, layout: Layout, choices: Choices) -> tuple[Header, Body]:
    def body_of(header: Header) -> Body:
        labels = [i for i in (header.ticker_column, header.time_column) if i is not None]
        return Body(source, layout, header.line, labels, choices.decimal)

    header = read_header(layout, choices.column)
    check_size("the header", len(set(header.assets.values())))
    body, names = body_of(header), header.fields or header.assets
    known = {*names, *header.spare, layout.date_column, header.ticker_column, header.time_column}
    for column in body.table:
        if column not in known and (line := body.table[column].first_valid_index()) is not None:
            cause = f"line {line} has a value in column {column + 1}"
            raise ValueError(f"{cause}, which has no name in the header on line {header.line}")
    dates = body.table[layout.date_column]
    if header.ticker_column is None and not (header.assets and header.fields) and dates.duplicated().mean() > 0.25:
        # Dates repeat, so this is a long table, whose tickers are under a heading that we don't know.
        for column in body.holding_words(list(names), numbers=0.5):
            if body.table.duplicated([layout.date_column, column]).mean() < 0.05:
                fields = {i: name for i, name in names.items() if i != column}
                header = attrs.evolve(header, assets={}, fields=fields, ticker_column=column)
                return header, body_of(header)
    return header, body


def _check_one_calendar(layout: Layout, header: Header, body: Body) -> None:
    """Refuse ``Date,AAA,Date,BBB`` where the dates differ, since BBB's numbers would land on AAA's dates."""
    first, titles = layout.date_column, layout.above[-1][1]
    if header.ticker_column is not None:
        return
    for column, cell in enumerate(layout.sample[0][: len(titles) - 1]):
        repeated = titles[column].partition(".")[0] == titles[first]  # pandas saves a second Date as Date.1
        if column > first + 1 and repeated and spelling(cell) == spelling(layout.sample[0][first]):
            ours, theirs = (body.table[i].astype(str).str.strip().str.removesuffix(".0") for i in (first, column))
            if (differs := (ours != theirs) & body.table[column].notna()).any():
                raise ValueError(
                    f"line {differs.idxmax()} has different dates in columns {first + 1} and {column + 1}; save each "
                    "column of dates with its assets as a file or a sheet, and give them all, to join them on date"
                )


def _says_per_cent(layout: Layout, header: Header, headings: dict[int, str]) -> bool:
    """Whether every column that is read has a per cent sign in its heading or its units."""
    rows = [cells for line, cells in layout.above if line >= header.line]
    return all(any(cells[i].endswith(("%", "%)", "%]")) for cells in rows) for i in headings)
