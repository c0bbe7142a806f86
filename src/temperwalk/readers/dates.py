"""A column of dates, however they are spelt."""

import re
from typing import Any

from temperwalk.extras import require
from temperwalk.readers.files import quoted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:1[7-9]|2[01])\d\d"
_DATE = re.compile(
    rf"""'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<date>
        (?P<first>\d\d?)(?P<mark>[-/.])\ ?(?P<second>\d\d?)(?P=mark)\ ?(?P<year>{_YEAR}|\d\d)
      | {_YEAR}(?:[-/.]\d\d?[-/.]\d\d? | [-/]\d\d? | [01]\d[0-3]\d | -{_MONTH}-\d\d?)
      | (?:{_DAY}[-/\ ]?{_MONTH}[-/,\ ]* | {_MONTH}[-/\ ]{_DAY}[-/,\ ]+)(?:{_YEAR}|\d\d)
      | (?:{_MONTH}[-/\ ]|\d\d?/){_YEAR}
    )
    (?:(?:T|,?\ +)(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[ap]m)?)\ ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?""",
    re.IGNORECASE | re.VERBOSE,
)


def looks_like_date(cell: str) -> bool:
    return _DATE.fullmatch(cell.strip()) is not None


def parse_dates(cells: dict[int, str]) -> Any:
    """Turn cells, keyed by line number, into a DatetimeIndex of local times.

    The order of day and month comes from the whole column, and is never guessed.
    """
    pd = require("pandas", "data")
    matches = {}
    for line, cell in cells.items():
        if (match := _DATE.fullmatch(cell.strip())) is None:
            raise ValueError(f"line {line}: {quoted(cell)} isn't a date; write dates as in 2024-01-31")
        matches[line] = match
    day_first = _day_comes_first({line: match for line, match in matches.items() if match["first"]})
    texts = [f"{_unambiguous(match, day_first)} {match['time'] or ''}".strip() for match in matches.values()]
    dates = pd.to_datetime(texts, format="mixed", errors="coerce")
    if dates.hasnans:
        line = list(cells)[dates.isna().argmax()]
        raise ValueError(f"line {line}: the date {quoted(cells[line])} doesn't exist")
    return dates


def _day_comes_first(matches: dict[int, re.Match[str]]) -> bool:
    day_first = next((line for line, match in matches.items() if int(match["first"]) > 12), None)
    month_first = next((line for line, match in matches.items() if int(match["second"]) > 12), None)
    if day_first and month_first:
        raise ValueError(f"line {day_first} puts the day first and line {month_first} the month; use one order")
    if day_first or month_first:
        return bool(day_first)
    for line, match in matches.items():
        if match["mark"] != "." and int(match["first"]) != int(match["second"]):
            raise ValueError(
                f"line {line}: {quoted(match['date'])} could have the day or the month first, "
                "and no other date settles it; write dates as in 2024-01-31"
            )
    return True  # dotted dates put the day first


def _unambiguous(match: re.Match[str], day_first: bool) -> str:
    if not match["first"]:
        return match["date"]
    day, month = match.group("first", "second") if day_first else match.group("second", "first")
    year = int(match["year"])
    if year < 100:
        year += 1900 if year >= 69 else 2000  # the POSIX rule for two-digit years
    return f"{year}-{month:0>2}-{day:0>2}"
