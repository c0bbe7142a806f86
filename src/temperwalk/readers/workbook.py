"""The sheets of an xlsx workbook, as tab-separated text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from temperwalk.extras import require
from temperwalk.readers.files import MAX_CELLS

MAX_UNPACKED_BYTES = 500 * 10**6
MAX_PACKING_RATIO = 200  # real workbooks unpack to 5 to 30 times their size

_HARMLESS_BYTES = 10**7
_MAX_ROWS = 2**20  # the format's own limit


@contextmanager
def open_workbook(file: Path) -> Iterator[Any]:
    """Open a workbook for streaming. Formulas give their saved values, and nothing is evaluated."""
    openpyxl = require("openpyxl", "data")
    with file.open("rb") as stream:
        with _reading(), zipfile.ZipFile(stream) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())  # zipfile never yields more than this
        limit = min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, MAX_PACKING_RATIO * file.stat().st_size))
        if unpacked > limit:
            raise ValueError(f"the workbook unpacks to {unpacked:,} bytes, over its size limit of {limit:,}; use CSV")
        with _reading():
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield book


def sheet_text(sheet: Any, most_rows: int | None = None) -> str:
    """Return a line for each of the sheet's rows, so that line numbers are row numbers."""
    sheet.reset_dimensions()  # The stored ones may be wrong.
    rows, text, cells = islice(sheet.iter_rows(values_only=True), most_rows or _MAX_ROWS), io.StringIO(), 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    while True:
        with _reading():
            if not (batch := list(islice(rows, 100))):
                return text.getvalue()
        for row in batch:
            writer.writerow([cell if cell is None or type(cell) is float else _text(cell) for cell in row])
            # A stray cell pads its row, and many cells can share one long string, so the packed size bounds neither.
            if (cells := cells + len(row)) > MAX_CELLS or text.tell() > MAX_UNPACKED_BYTES:
                limits = f"{MAX_CELLS:,} cells or {MAX_UNPACKED_BYTES:,} characters"
                raise ValueError(f"the sheet is over the size limit of {limits}")


def _text(cell: object) -> str:
    return str(cell).upper() if isinstance(cell, bool) else " ".join(str(cell).splitlines())


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl remarks on styles and extensions that it skips.
            yield
    except MemoryError:
        raise
    except Exception as error:  # A damaged file surfaces as almost any error of zipfile, zlib, XML or openpyxl.
        raise ValueError(f"this isn't a readable xlsx workbook ({error}); save it again, with no password") from None
