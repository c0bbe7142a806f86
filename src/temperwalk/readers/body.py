"""The rows below a header. pandas converts the plain numbers, and only what it can't convert is read as text."""

import io
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from temperwalk.extras import require
from temperwalk.readers.dates import spelling
from temperwalk.readers.files import check_cells, quoted
from temperwalk.readers.layout import Layout
from temperwalk.readers.numbers import MISSING, looks_like_number, parse_numbers, settled_mark
from temperwalk.readers.sources import Source
from temperwalk.readers.words import DATES, SUMMARIES, word


class Body:
    """The dated rows below `header_line`. The date column and the `labels` columns are text, kept as typed.

    Attributes
    ----------
    table : pandas.DataFrame
        Indexed by line number, with columns numbered from 0.
    summaries : list of int
        The lines of totals and averages, which are left out.
    """

    def __init__(
        self, source: Source, layout: Layout, header_line: int, labels: Collection[int], decimal: str | None
    ) -> None:
        self._layout, self._labels = layout, {layout.date_column, *labels}
        sample = [cell for row in layout.sample for i, cell in enumerate(row[:200]) if i not in self._labels]
        self._decimal = decimal or settled_mark(sample)
        self._first_line = _first_line(layout, header_line)
        self._bytes = source.text.encode().split(b"\n", self._first_line - 1)[-1]
        self._width = max(len(layout.above[0][1]), *map(len, layout.sample))
        self.summaries: list[int] = []
        self._skipped: list[int] = []
        self.table = self._read_everything()
        self._leave_out_undated_rows()

    def is_empty(self, column: int) -> bool:
        return bool(self.table[column].isna().all())

    def holding_words(self, columns: Sequence[int]) -> list[int]:
        """The columns that hold text, and no numbers."""
        types, found = self.table.dtypes, []
        for column in (column for column in columns if types[column].kind not in "fiu"):
            cells = [str(cell).strip() for cell in self.table[column].dropna().unique()]
            if not MISSING.issuperset(cells) and not any(map(looks_like_number, cells)):
                found.append(column)
        return found

    def numbers(self, names: dict[int, str]) -> tuple[np.ndarray, bool]:
        """Return these columns as floats, and whether they have per cent signs. Errors use the names."""
        columns, types, usually_point = list(names), self.table.dtypes, self._layout.separator != ";"
        texts = [column for column in columns if types[column].kind not in "fiu"]
        if self._decimal is None and (texts or not usually_point):
            texts = columns  # 1.234 may mean 1234, so no column is converted before all have been seen.
        if not texts:
            return self.table[columns].to_numpy(dtype=float), False

        def locate(row: int, column: int) -> str:
            return f"line {self.table.index[row]}, column {quoted(names[texts[column]])}"

        cells = self._read(object)[texts].to_numpy(dtype=object, na_value="")
        values, is_text = np.empty((len(cells), len(columns))), np.isin(columns, texts)
        values[:, is_text] = parse_numbers(cells, locate, self._decimal, usually_point=usually_point)
        values[:, ~is_text] = self.table[np.array(columns)[~is_text]].to_numpy(dtype=float)
        marked = np.zeros(values.shape, bool)
        if b"%" in self._bytes:
            marked[:, is_text] = np.reshape(["%" in cell for cell in cells.flat], cells.shape)
        if marked.any() and len(bare := np.argwhere(~marked & (np.abs(values) > 0))):
            where = f"line {self.table.index[bare[0, 0]]}, column {quoted(names[columns[bare[0, 1]]])}"
            raise ValueError(f"{where} has no per cent sign, but other cells have one")
        return values, bool(marked.any())

    def _read_everything(self) -> Any:
        parser_error = require("pandas", "data").errors.ParserError
        try:
            return self._read()
        except parser_error:
            lines = self._bytes.split(b"\n")
        if unclosed := [i for i, line in enumerate(lines, self._first_line) if line.count(b'"') % 2]:
            raise ValueError(f"line {unclosed[0]} has an unclosed quotation mark")
        self._width = max(self._width, 1 + max(line.count(self._layout.separator.encode()) for line in lines))
        return self._read()

    def _read(self, dtype: type | None = None) -> Any:
        pd = require("pandas", "data")
        check_cells(self._bytes.count(b"\n") + 1, self._width)
        columns, separator = range(self._width), self._layout.separator
        # A column of mixed types is read again as text, so pandas needn't warn of it.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(
                io.BytesIO(separator.join(map(str, columns)).encode() + b"\n" + self._bytes),
                sep=separator,
                decimal="," if self._decimal == "," != separator else ".",
                header=0,
                names=columns,
                dtype=dtype or dict.fromkeys(self._labels, object),
                na_values={column: [""] if column in self._labels else MISSING for column in columns},
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                skiprows={line - self._first_line + 1 for line in self._skipped} or None,
            )
        if not isinstance(table.index, pd.RangeIndex):  # pandas makes an index of a first row's surplus cells.
            raise pd.errors.ParserError(f"line {self._first_line} has too many cells")
        lines = np.arange(len(table) + len(self._skipped)) + self._first_line
        return table.set_axis(np.delete(lines, np.array(self._skipped, int) - self._first_line))

    def _leave_out_undated_rows(self) -> None:
        """Skip empty rows, notes, totals and repeated headers. Any other row with a number must have a date."""
        codes, dates = self.table[self._layout.date_column].factorize()
        kind = spelling(self._layout.sample[0][self._layout.date_column])
        is_date = np.array([*(spelling(cell) in ("date", kind) for cell in dates), False])
        undated = self.table[~is_date[codes]]
        filled = undated.dropna(how="all")
        for line, row in zip(filled.index, filled.to_numpy(dtype=object), strict=True):
            cells = ["" if cell != cell else str(cell).strip() for cell in row]
            date = cells[self._layout.date_column]
            if word(date or cells[0]) in SUMMARIES:
                self.summaries.append(int(line))
            elif any(map(looks_like_number, cells)) and not _is_remark(cells[0], date):
                raise ValueError(f"line {line}: {quoted(date)} isn't a date; write dates as in 2024-01-31")
        self._skipped = undated.index.tolist()
        spoilt = filled.drop(columns=list(self._labels)).notna().to_numpy().any()
        self.table = self._read() if spoilt else self.table.drop(self._skipped) if self._skipped else self.table


def _first_line(layout: Layout, header_line: int) -> int:
    """Step over rows of units right below the header, which would turn every column into text."""
    for line, cells in layout.above:
        if line == header_line + 1 and not any(map(looks_like_number, cells)):
            header_line = line
    return header_line + 1


def _is_remark(first: str, date: str) -> bool:
    return (first.startswith("#") and first not in MISSING) or word(date) in DATES
