"""The flags that say how to read a file, and the readers of lists that are typed or kept in one."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from temperwalk import readers
from temperwalk.portfolio.data.dates import DATE_ORDERS
from temperwalk.portfolio.data.numbers import MARKS
from temperwalk.portfolio.data.screening.series import UNITS
from temperwalk.runtime.options import warn_if_given
from temperwalk.validation.labels import folded
from temperwalk.validation.options import OptionError

READING = ("column", "date_column", "asset_column", "wide", "date_order", "decimal", "sheet")
FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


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
        return readers.read_prices(arguments.prices, **options)
    return readers.read_returns(arguments.returns, units=arguments.units, **options)


def read_file(arguments: argparse.Namespace, flag: str, reader: Callable[..., Any], path: str, **options: Any) -> Any:
    """Read the file of a flag, which may have a column and a sheet flag of its own."""
    flags = {keyword: f"{flag}_{keyword}" for keyword in ("column", "sheet")}
    own = {keyword: getattr(arguments, name) for keyword, name in flags.items() if hasattr(arguments, name)}
    try:
        return reader(path, encoding=arguments.encoding, **own, **options)
    except OptionError as error:
        cause, keyword, *values = error.args
        raise OptionError(
            cause, f"{flag}_{keyword}" if keyword in (*flags, "units", "cash") else keyword, *values
        ) from None


def names_a_file(word: str, assets: Sequence[str] = ()) -> bool:
    return word not in assets and (word.lower().endswith(FILE_SUFFIXES) or os.path.isfile(word))


def warn_idle_flags(arguments: argparse.Namespace, flags: Sequence[str], cause: str) -> None:
    """Warn of those of the flags that were given."""
    warn_if_given({f"--{flag.replace('_', '-')}": getattr(arguments, flag, None) for flag in flags}, cause)


def read_list(
    arguments: argparse.Namespace, flag: str, assets: Sequence[str], shorts: bool = False
) -> list[str] | None:
    """Expand a flag's lists and files into names. An asset's own name may hold a comma or a space, or be a file's."""
    if (words := getattr(arguments, flag, None)) is None:
        return None
    known = set(map(folded, assets))
    found = []
    for word in words:
        if names_a_file(word, assets):
            options = {"assets": assets, "holdings": flag == "holdings", "shorts": shorts}
            found += read_file(arguments, flag, readers.read_names, word, **options)
            continue
        for part in [word] if folded(word) in known else map(str.strip, re.split("[,;]", word)):
            found += [part] if folded(part) in known or not known.issuperset(folded(part).split()) else part.split()
    return found


def names(text: str) -> list[str]:
    """Split a list at commas, semicolons or spaces."""
    if not (words := re.findall(r"[^,;\s\[\]]+", text)):
        raise argparse.ArgumentTypeError("the list is empty")
    return words


def whole_numbers(text: str) -> list[int]:
    """Read a list such as ``0,1,10-19``. A range includes both ends."""
    numbers: list[int] = []
    from temperwalk.study.design import MAX_TRIALS

    for word in names(text):
        found = re.fullmatch(r"(\d{1,40})(?:-(\d{1,40}))?", word)
        if not found or (last := int(found[2] or found[1])) < (first := int(found[1])):
            raise argparse.ArgumentTypeError(f"{word!r} isn't a whole number from 0 up, or a range such as 0-9")
        if len(numbers) + last - first >= MAX_TRIALS:
            raise argparse.ArgumentTypeError(f"a study has at most {MAX_TRIALS:,} trials")
        numbers += range(first, last + 1)
    return numbers


def real_numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in names(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} isn't a list of numbers, such as 0.5,1,2") from None
