"""The sheets of a workbook, as tab-separated text."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from temperwalk.extras import require

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of xlsx, xlsb and ods, which are zip files, and of xls
MAX_UNPACKED_BYTES = 500 * 10**6
MAX_PACKING_RATIO = 200  # real workbooks unpack to 5 to 30 times their size

_HARMLESS_BYTES = 10**7


class Workbook:
    """Formulas give their saved values, and nothing is evaluated. calamine refuses a sheet of over 10⁸ cells.

    Attributes
    ----------
    titles, visible : list of str
        The worksheets, and those of them that aren't hidden.
    """

    def __init__(self, content: bytes) -> None:
        calamine = require("python_calamine", "data")
        if content.startswith(SIGNATURES[0]):
            _check_unpacked_size(content)
        with _reading():
            self._book = calamine.load_workbook(io.BytesIO(content))
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        self.titles = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]

    def text(self, title: str, most_rows: int | None = None) -> str:
        """Return a line for each of the sheet's rows, so that line numbers are row numbers."""
        with _reading():
            sheet = self._book.get_sheet_by_name(title, load_merged_cells=False)
        writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
        for row in islice(sheet.iter_rows() if sheet.start else (), most_rows):
            writer.writerow([""] * sheet.start[1] + [_text(cell) for cell in row])
            # A stray cell pads every row, and many cells can share one long string, so the packed size is no bound.
            if text.tell() > MAX_UNPACKED_BYTES:
                raise ValueError(f"the sheet is over the size limit of {MAX_UNPACKED_BYTES:,} characters")
        return text.getvalue()


def _check_unpacked_size(content: bytes) -> None:
    with _reading(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, MAX_PACKING_RATIO * len(content)))
    if unpacked > limit:
        raise ValueError(f"the workbook unpacks to {unpacked:,} bytes, over its size limit of {limit:,}; use CSV")


def _text(cell: object) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")  # Every number is a float, the ticker 7203 and the date 20240131 too.
    return str(cell).upper() if isinstance(cell, bool) else " ".join(str(cell).splitlines())


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (require("python_calamine", "data").CalamineError, zipfile.BadZipFile, OSError) as error:
        raise ValueError(f"this isn't a readable workbook ({error}); save it as xlsx, with no password") from None
