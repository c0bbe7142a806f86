"""Rows of plain values as CSV, as a workbook or as aligned text. Users' text stays text in each."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from temperwalk.extras import require

Row = dict[str, Any]

_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".xltx", ".ods", ".fods", ".numbers", ".parquet", ".zip", ".gz")
_WORKBOOK_COLUMNS, _CELL_CHARACTERS = 16_384, 32_767
_FORMULA_MARKS = ("=", "+", "-", "@")
_as_json = json.JSONEncoder(sort_keys=True, allow_nan=False).encode


def check_table_path(name: str, path: str | os.PathLike[str]) -> None:
    """Raise, before any work is done, unless the option `name` gives a kind of file that `table_bytes` can make."""
    if (suffix := Path(path).suffix.lower()) in _UNWRITTEN:
        raise ValueError(f"{name} can't be a {suffix} file; end it in .csv, .tsv or .xlsx")
    if suffix == ".xlsx":
        require("openpyxl", "data")


def check_json_path(name: str, path: str | os.PathLike[str]) -> None:
    """Raise if the option `name`, which writes JSON, gives the name of a workbook."""
    if (suffix := Path(path).suffix.lower()) in (".xlsx", *_UNWRITTEN):
        raise ValueError(f"{name} writes JSON, so it can't be a {suffix} file; --trials-output writes a table")


def table_bytes(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    """Return the kind of file that the suffix of `path` promises: a workbook, tab-separated text, or else CSV."""
    if (suffix := Path(path).suffix.lower()) == ".xlsx":
        return _workbook_bytes(rows, columns)
    return csv_bytes(rows, columns, "\t" if suffix == ".tsv" else ",")


def _workbook_bytes(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    if len(columns) > _WORKBOOK_COLUMNS:
        raise ValueError(f"{len(columns):,} columns are too many for a workbook; use .csv")
    openpyxl, stream = require("openpyxl", "data"), io.BytesIO()
    book = openpyxl.Workbook()
    for i, values in enumerate([columns, *([row.get(column) for column in columns] for row in rows)], 1):
        for j, value in enumerate(map(_plain, values), 1):
            if not isinstance(value, str) and (value is None or abs(value) < math.inf):
                book.active.cell(i, j, value)
                continue
            # XML has no place for control codes.
            text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(lambda found: repr(found[0])[1:-1], str(value))
            if len(text) > _CELL_CHARACTERS:
                raise ValueError(f"{columns[j - 1]} is too long for a workbook's cell; use .csv")
            cell = book.active.cell(i, j, text.encode("utf-8", "backslashreplace").decode())
            cell.data_type = "s"  # openpyxl takes text that starts with = for a formula.
            cell.quotePrefix = text.startswith(_FORMULA_MARKS)
    book.save(stream)
    return stream.getvalue()


def csv_bytes(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], separator: str = ",") -> bytes:
    """Return a UTF-8 CSV file.

    Numbers keep every digit, None and NaN are empty, and lists and dicts are JSON. Text that a spreadsheet would run as
    a formula gets a leading apostrophe.
    """
    stream = io.StringIO(newline="")
    writer = csv.writer(stream, delimiter=separator)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return stream.getvalue().encode("utf-8", "backslashreplace")


def _plain(value: Any) -> Any:
    if value is None or type(value) in (int, float, bool):
        return value if value == value else None
    if isinstance(value, (np.ndarray, np.generic)):
        return _plain(value.tolist())
    return _as_json(value) if isinstance(value, (list, tuple, dict)) else str(value)


def _cell(value: Any) -> Any:
    if not isinstance(text := _plain(value), str):
        return text
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_MARKS) else text


def aligned(rows: Sequence[Sequence[str]], labels: int = 1) -> list[str]:
    """Return a line for each row. The first `labels` columns are flush left, and control codes are spelled out."""
    cells = [["".join(c if c.isprintable() else repr(c)[1:-1] for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if column < labels else str.rjust for column in range(len(widths))]
    return ["  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in cells]


def plain(value: Any, depth: int = 32) -> Any:
    """Return what a method reported as strict JSON types. NaN becomes None, and an unknown object its repr."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if depth and isinstance(value, dict):
        return {str(key): plain(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [plain(item, depth - 1) for item in value]
    return repr(value)
