"""Rows of plain values as CSV or as aligned text. Users' text stays text in each."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]

_FORMULA_MARKS = ("=", "+", "-", "@")
_as_json = json.JSONEncoder(sort_keys=True, allow_nan=False).encode


def csv_bytes(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    """Return a UTF-8 CSV file.

    Numbers keep every digit, None and NaN are empty, and lists and dicts are JSON. Text that a spreadsheet would run as
    a formula gets a leading apostrophe.
    """
    stream = io.StringIO(newline="")
    writer = csv.writer(stream)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return stream.getvalue().encode("utf-8", "backslashreplace")


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float, bool):
        return value if value == value else None
    if isinstance(value, (np.ndarray, np.generic)):
        return _cell(value.tolist())
    if isinstance(value, (list, tuple, dict)):
        return _as_json(value)
    text = str(value)
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_MARKS) else text


def aligned(rows: Sequence[Sequence[str]], labels: int = 1) -> list[str]:
    """Return a line for each row. The first `labels` columns are flush left, and control codes are spelled out."""
    cells = [["".join(c if c.isprintable() else repr(c)[1:-1] for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if column < labels else str.rjust for column in range(len(widths))]
    return ["  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in cells]
