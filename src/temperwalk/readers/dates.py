"""A column of dates, however they are spelt."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from temperwalk.extras import require
from temperwalk.options import OptionError
from temperwalk.readers.files import quoted

DATE_ORDERS = ("dmy", "mdy")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:1[7-9]|2[01])\d\d"
_DATE = re.compile(
    rf"""'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<date>
        (?P<first>\d\d?)(?P<mark>[-/.])\ ?(?P<second>\d\d?)(?P=mark)\ ?(?P<year>{_YEAR}|\d\d)
      | {_YEAR}(?:[-/.]\d\d?[-/.]\d\d? | [-/]\d\d? | [01]\d[0-3]\d | -{_MONTH}-\d\d? | -?Q[1-4])
      | (?:{_DAY}[-/\ ]?{_MONTH}[-/,\ ]* | {_MONTH}[-/\ ]{_DAY}[-/,\ ]+)(?:{_YEAR}|\d\d)
      | (?:{_MONTH}[-/\ ]|\d\d?/){_YEAR}
    )
    (?:(?:T|,?\ +)(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[ap]m)?)
       \ ?(?:(?:Z|UTC|GMT)?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)? | Z | UTC | GMT)?)?""",
    re.IGNORECASE | re.VERBOSE,
)
# Numbers that are dates only if the heading says so.
_NUMBERED = re.compile(
    rf"(?P<month>{_YEAR}(?:0[1-9]|1[0-2]))|(?P<year>{_YEAR})|(?P<serial>[1-7]\d{{4}}(?:\.\d+)?)"
    r"|(?P<s>\d{9,10})|(?P<ms>\d{12,13})"
)


def spelling(cell: str) -> str | None:
    """Return ``"date"`` for a plain date, or else the kind of date that a number could be, or None."""
    if _DATE.fullmatch(cell.strip()):
        return "date"
    return match.lastgroup if (match := _NUMBERED.fullmatch(cell.strip())) else None


def parse_dates(cells: Sequence[str], line_of: Callable[[int], int], order: str | None) -> Any:
    """Turn distinct cells into a DatetimeIndex with no time zone. `line_of` gives a cell's line number.

    With one time a day the result is the local dates; with more, times that have an offset are moved to UTC.
    The order of day and month comes from `order` or from the whole column, and is never guessed.
    """
    pd = require("pandas", "data")
    matches = [_DATE.fullmatch(_spelt_out(cell.strip(), pd)) for cell in cells]
    if None in matches:
        i = matches.index(None)
        raise ValueError(f"line {line_of(i)}: {quoted(cells[i])} isn't a date; write dates as in 2024-01-31")
    found = [match for match in matches if match]
    day_first = order == "dmy" if order else _day_comes_first(found, line_of)
    texts = [f"{_unambiguous(match, day_first)} {match['time'] or ''}".strip() for match in found]
    local = pd.to_datetime(texts, format="mixed", errors="coerce")
    if local.hasnans:
        i = local.isna().argmax()
        raise ValueError(f"line {line_of(i)}: the date {quoted(cells[i])} doesn't exist")
    if local.normalize().nunique() == local.nunique():
        return local.normalize()
    return local - pd.to_timedelta([_offset_minutes(match) for match in found], unit="min")


def _spelt_out(cell: str, pd: Any) -> str:
    match spelling(cell):
        case "month" | "year":
            return f"{cell[:4]}-{cell[4:] or '01'}"
        case "serial":
            return str(pd.Timestamp("1899-12-30") + pd.Timedelta(seconds=round(float(cell) * 86400)))
        case "s" | "ms" as unit:
            return str(pd.Timestamp(int(cell), unit=unit))
    return cell


def _offset_minutes(match: re.Match[str]) -> int:
    minutes = 60 * int(match["hours"] or 0) + int(match["minutes"] or 0)
    return -minutes if match["sign"] == "-" else minutes


def _day_comes_first(matches: list[re.Match[str]], line_of: Callable[[int], int]) -> bool:
    numeric = {i: match for i, match in enumerate(matches) if match["first"]}
    day, month = (next((i for i, m in numeric.items() if int(m[part]) > 12), None) for part in ("first", "second"))
    if day is not None and month is not None:
        raise ValueError(f"line {line_of(day)} puts the day first and line {line_of(month)} the month; use one order")
    if day is not None or month is not None:
        return day is not None
    for i, match in numeric.items():
        if match["mark"] != "." and int(match["first"]) != int(match["second"]):
            cause = f"line {line_of(i)}: {quoted(match['date'])} could have the day or the month first"
            raise OptionError(f"{cause}, and no other date settles it", "date_order", *DATE_ORDERS)
    return True  # dotted dates put the day first


def _unambiguous(match: re.Match[str], day_first: bool) -> str:
    if not match["first"]:
        return match["date"]
    day, month = match.group("first", "second") if day_first else match.group("second", "first")
    year = int(match["year"])
    if year < 100:
        year += 1900 if year >= 69 else 2000  # the POSIX rule for two-digit years
    return f"{year}-{month:0>2}-{day:0>2}"
