"""Expected returns and covariance matrices in CSV or xlsx files, with or without asset names."""

import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from temperwalk.extras import require
from temperwalk.inputs import FilePath
from temperwalk.portfolio.data.cells import Sheet
from temperwalk.portfolio.data.listing import Listing, is_fraction, read_listing, titles
from temperwalk.portfolio.data.numbers import MISSING, looks_like_number
from temperwalk.portfolio.data.words import COVARIANCES, MEANS, best, word
from temperwalk.validation.coefficients import check_size
from temperwalk.validation.labels import folded
from temperwalk.validation.messages import listed, quoted
from temperwalk.validation.options import OptionError

_TOTALS = ("total", "totals", "grandtotal")
_SAMPLED_ROWS = 50  # enough to show which column has the names, without looking up every cell of a large matrix


def read_vector(
    path: FilePath,
    *,
    column: str | None = None,
    decimal: str | None = None,
    sheet: Sheet | None = None,
    encoding: str | None = None,
) -> Any:
    """Read a number for each asset, down a column or along a row. Names need the ``data`` extra.

    Parameters
    ----------
    path : str or path
    column : str, optional
        The heading of the numbers, if there are several columns and none is called "mu" or "expected return".
    decimal, sheet, encoding
        As for `read_prices`.

    Returns
    -------
    pandas.Series, or ndarray if the file names no assets
    """
    return read_listing(path, lambda table: _vector(table, column), MEANS, sheet, encoding, decimal=decimal)


def read_matrix(
    path: FilePath, *, decimal: str | None = None, sheet: Sheet | None = None, encoding: str | None = None
) -> Any:
    """Read a covariance matrix, with names above it, beside it, both or neither. An empty triangle is mirrored.

    Parameters
    ----------
    path : str or path
    decimal, sheet, encoding
        As for `read_prices`.

    Returns
    -------
    pandas.DataFrame, or ndarray if the file names no assets
    """
    matrix = read_listing(path, _matrix, COVARIANCES, sheet, encoding, decimal=decimal)
    if len(matrix) > 1 and np.allclose(np.diagonal(matrix), 1):
        warnings.warn(f"{path} has ones on its diagonal, so it may hold correlations, not covariances", stacklevel=2)
    return matrix


def _without_totals(table: Listing) -> Listing:
    table = table.where(table.columns[0].test(lambda name: name.isupper() or word(name) not in _TOTALS))
    if not any(map(looks_like_number, table.cells.flat)):
        raise ValueError("there are no numbers")
    return table


def _down_a_column(table: Listing, wanted: str | None) -> Listing:
    """Return the table with its numbers down a column, and with its header taken out."""
    if len(table.columns) == 1:  # The line above the first number is its heading, and several words below are a note.
        start = int(table.columns[0].test(looks_like_number).argmax())
        body = attrs.evolve(table.where(slice(start, None)), header=list(table.cells[:start, 0][-1:]))
        return body.where(body.columns[0].test(lambda cell: looks_like_number(cell) or " " not in cell))
    table = table.with_header(wanted)
    cells = np.vstack([table.header, table.cells]) if table.header else table.cells
    if len(cells) > 1 and all(is_fraction(cell) or cell == "0" for cell in cells[:, 0]):
        raise ValueError("expected a name and a number on each row, but the first column holds numbers")
    top = cells[0]
    last = cells[-1]
    has_names = len(cells) == 2 and not any(map(is_fraction, top)) and best(top[1:], MEANS) is None
    is_row = all(map(looks_like_number, last[1:])) and (looks_like_number(last[0]) or len(last) > 2)
    if is_row and (has_names or len(cells) == 1):
        cells = cells[:, 0 if looks_like_number(last[0]) and top[0] else 1 :].T
        return attrs.evolve(table, header=[], units=[], lines=np.full(len(cells), table.lines[-1]), cells=cells)
    return table


def _vector(table: Listing, wanted: str | None) -> Any:
    table = _down_a_column(_without_totals(table), wanted)
    numeric = [column for column in table.columns if any(map(looks_like_number, column.cells))]
    names = None
    if len(table.columns) > 1:
        names = table.name_column() or min(table.columns, key=numeric.__contains__)
    numeric = [column for column in numeric if column != names]
    found = best(titles(numeric), (word(wanted),) if wanted else MEANS)
    if found is None and (len(numeric) != 1 or wanted):
        cause = f"can't tell which column holds the expected returns, among {listed(table.header or table.cells[0])}"
        is_matrix = names is not None and set(titles(numeric)) <= set(names.cells)
        raise ValueError(cause) if is_matrix or not table.header else OptionError(cause, "column")
    column = numeric[found or 0]

    def locate(row: int, _: int = 0) -> str:
        return f"line {table.lines[row]}" + (f", {quoted(names.cells[row])}" if names else "")

    values = table.parse(column.cells[:, None], locate, column.divisor)[:, 0]
    if not np.isfinite(values).all():
        raise ValueError(f"{locate(int(np.isfinite(values).argmin()))}: the expected return is missing or infinite")
    return require("pandas", "data").Series(values, _distinct(names.cells)) if names else values


def _matrix(table: Listing) -> Any:
    table = _without_totals(table).with_header()
    check_size("the matrix", len(table.lines) - 1)
    cells = _names_first(table) if table.header else table.cells
    height, width = cells.shape
    # Names may be numbers, so the shape decides. A corner that is empty, or a square's title, shows both kinds.
    has_both = not cells[0, 0] or (height == width and not looks_like_number(cells[0, 0]))
    above = int(has_both or height > width)
    beside = int(has_both or width > height)
    top = _distinct(filter(None, cells[0, int(beside and bool(cells[0, -1])) :])) if above else []
    side = _distinct(cells[above:, 0]) if beside else []
    rows = side or top
    columns = top or side
    body = cells[above:, beside:]
    is_square = body.size and body.shape == (len(columns or body),) * 2 and not any(map(is_fraction, columns[:1]))
    if not is_square or (above != beside and not looks_like_number(body[0, 0]) and body[0, 0] not in MISSING - {""}):
        raise ValueError(f"the matrix isn't square: {_what_is_missing(cells)}")

    def locate(row: int, column: int) -> str:
        place = f"the pair {listed([rows[row], columns[column]])}" if rows else f"column {column + 1}"
        return f"line {table.lines[max(row - len(body), -len(table.lines))]}, {place}"

    values = table.parse(body, locate)
    upper = np.triu(np.ones(body.shape, bool), 1)
    if rows == columns and any((half == "").all() for half in (body[upper], body.T[upper])):
        values = np.where(body == "", values.T, values)
    if len(wrong := np.argwhere(~np.isfinite(values))):
        raise ValueError(f"{locate(*wrong[0])}: the covariance is missing or infinite")
    return require("pandas", "data").DataFrame(values, rows, columns) if rows else values


def _names_first(table: Listing) -> np.ndarray:
    """Return the header and the rows, with the column of names in front and without any other column of words."""
    table = attrs.evolve(table, assets=frozenset(map(folded, filter(None, table.header))))
    cells = np.vstack([table.header, table.cells])
    names = table.where(slice(_SAMPLED_ROWS)).name_column()
    if names is None or not names.test(table.knows).any() or names.is_numeric:
        return cells
    kept = [c for c in table.columns if any(map(looks_like_number, c.cells)) or c.heading in cells[1:, names.index]]
    return cells[:, [names.index, *(column.index for column in kept if column != names)]]


def _what_is_missing(cells: np.ndarray) -> str:
    top, side = (
        {name for name in edge if name and not looks_like_number(name)} for edge in (cells[0, 1:], cells[1:, 0])
    )
    if top and side and top != side:
        return f"a row or a column is missing for {listed(sorted(top ^ side))}"
    return "it has {} rows of {} cells".format(*cells.shape)


def _distinct(names: Iterable[str]) -> list[str]:
    counts = Counter(names)
    for name, count in counts.items():
        if not name or count > 1:
            raise ValueError(f"the name {quoted(name)} appears more than once" if name else "a row has no asset name")
    return list(counts)
