"""The flags that say how to read a file."""

import argparse
from typing import Any

from temperwalk.inputs.history.dates import DATE_ORDERS
from temperwalk.inputs.history.series import UNITS
from temperwalk.readers import read_prices, read_returns
from temperwalk.readers.numbers import MARKS

READING = ("column", "date_column", "asset_column", "wide", "date_order", "decimal", "sheet")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files (needed only where a file is ambiguous)").add_argument
    add("--column", metavar="NAME", help="the heading of the prices or returns (default: adjusted close, or close)")
    add("--date-column", metavar="NAME", help="the heading of the dates")
    add(
        "--asset-column",
        action="append",
        metavar="NAME",
        help="the heading of the assets' names; repeat it for several",
    )
    add("--wide", action="store_true", default=None, help="every column beside the dates is an asset")
    add("--date-order", choices=DATE_ORDERS, help="whether 01/02/2024 has the day or the month first")
    add("--decimal", choices=MARKS, metavar="MARK", help="the decimal mark, '.' or ','")
    add("--sheet", action="append", metavar="NAME", help="a workbook's sheet; repeat it for several")
    add("--units", choices=UNITS, help="what a --returns file holds")
    add("--encoding", metavar="NAME", help="of text files that aren't UTF-8, UTF-16 or cp1252, such as cp1251")


def read_table(arguments: argparse.Namespace) -> Any:
    """Read the ``--prices`` or the ``--returns``."""
    options = {name: getattr(arguments, name) for name in (*READING, "encoding")}
    if arguments.prices:
        return read_prices(arguments.prices, **options)
    return read_returns(arguments.returns, units=arguments.units, **options)
