"""Lists of asset names, alone or with a group for each."""

import csv

from temperwalk.readers.files import FilePath, parse_file


def read_groups(path: FilePath) -> dict[str, str]:
    """Read rows of an asset's name and its group."""
    return parse_file(path, lambda text: {name: group for name, group in _rows(text)})


def read_names(path: FilePath) -> list[str]:
    """Read an asset's name from each row."""
    return parse_file(path, lambda text: [row[0] for row in _rows(text)])


def _rows(text: str) -> list[list[str]]:
    rows = [[cell.strip() for cell in row] for row in csv.reader(text.splitlines()) if any(row)]
    return rows[1:] if rows and rows[0][0].lower() in ("ticker", "symbol", "asset", "label", "name") else rows
