"""Finds the dated table in a text file: its separator, header and date column."""

import csv
from itertools import islice

import attrs

from temperwalk.models.coefficients import check_size
from temperwalk.readers.dates import looks_like_date
from temperwalk.readers.numbers import looks_like_number

_SEPARATORS = "\t;|,"  # the comma is last, because it may be the decimal mark of a file that uses another
_SEARCHED_LINES = 100
_SEARCHED_CHARACTERS = 10_000


@attrs.frozen
class Layout:
    """Where a table is. `header_line` counts from 1, and `date_column` from 0."""

    separator: str
    header_line: int
    names: list[str]
    date_column: int


def find_layout(lines: list[str]) -> Layout:
    """Take the first line with a date and a number as data, and the nearest undated line above as the header."""
    filled = list(islice((i for i, line in enumerate(lines) if line.strip(_SEPARATORS + ' "')), _SEARCHED_LINES))
    headless = False
    for position, index in enumerate(filled):
        for separator in _SEPARATORS:
            cells = _cells(lines[index][:_SEARCHED_CHARACTERS], separator)
            column = next((i for i, cell in enumerate(cells) if looks_like_date(cell)), None)
            if column is None or not any(looks_like_number(cell) for i, cell in enumerate(cells) if i != column):
                continue
            for above in reversed(filled[:position]):
                check_size("the header", lines[above].count(separator))
                names = _cells(lines[above], separator)
                is_note = lines[above].startswith("#") and len(names) < len(cells)
                if not is_note and _can_be_header(names, column):
                    return Layout(separator, above + 1, names, column)
            headless = True
    if headless:
        raise ValueError("there is no header above the prices; add a line such as Date,AAA,BBB")
    raise ValueError(
        "found no row with a date and prices; expected a header such as Date,AAA,BBB, then rows such as "
        "2024-01-31,10.5,20.25, separated by commas, semicolons or tabs (a serial number such as 45322 isn't a date)"
    )


def _can_be_header(names: list[str], date_column: int) -> bool:
    if len(names) <= date_column or not any(names[:date_column] + names[date_column + 1 :]):
        return False
    # Tickers can be numbers, so only the date cell can tell a header from a row whose date is mistyped.
    return not looks_like_date(names[date_column]) and not names[date_column][:1].isdigit()


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise ValueError(f"this isn't a CSV table: {error}") from None
