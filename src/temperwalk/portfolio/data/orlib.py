"""OR-Library portfolio files (Chang, Meade, Beasley and Sharaiha, 2000)."""

import numpy as np

from temperwalk.inputs import FilePath, parse_file
from temperwalk.validation.coefficients import check_size
from temperwalk.validation.messages import quoted

Line = tuple[int, str]

_ROUNDING = 1e-6  # The files give correlations to six decimal places.


def read_orlib(path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """Read a portfolio problem in the format of OR-Library.

    The file has the number of assets n, then n lines of mean and standard deviation, and then ``i j correlation``
    for every pair, with assets counted from 1. Blank lines, ``#`` comments and titles above n are skipped.

    Returns
    -------
    mu, sigma : ndarray
        In the file's own period; nothing is annualised.
    """
    return parse_file(path, _parse)


def _parse(text: str) -> tuple[np.ndarray, np.ndarray]:
    stripped = (line.partition("#")[0].strip() for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    start = next((i for i, (_, line) in enumerate(lines) if not any(map(str.isalpha, line))), None)
    if start is None or not lines[start][1].isdecimal() or (n := int(lines[start][1])) == 0:
        raise ValueError("an OR-Library port file starts with the number of assets, alone on a line")
    check_size("the file", n)
    asset_lines = lines[start + 1 : start + 1 + n]
    pair_lines = lines[start + 1 + n :]
    if len(pair_lines) < (pairs := n * (n + 1) // 2):
        raise ValueError(f"{n} assets need {n + pairs} more lines, but only {len(lines) - start - 1} follow")
    mu, deviation = _table(asset_lines, 2, "a mean and a standard deviation").T
    _refuse(asset_lines, deviation < 0, "a standard deviation can't be negative")
    return mu.copy(), _correlations(pair_lines, n) * np.outer(deviation, deviation)


def _correlations(lines: list[Line], n: int) -> np.ndarray:
    table = _table(lines, 3, "two asset numbers and a correlation")
    assets = table[:, :2]
    values = table[:, 2]
    _refuse(lines, ~np.isin(assets, np.arange(1, n + 1)).all(axis=1), f"assets are numbered from 1 to {n}")
    i, j = np.sort(assets.astype(np.intp) - 1).T
    _refuse(lines, np.abs(values) > 1 + _ROUNDING, "a correlation lies between -1 and 1")
    _refuse(lines, (i == j) & (np.abs(values - 1) > _ROUNDING), "an asset's correlation with itself is 1")
    matrix = np.full((n, n), np.nan)
    matrix[i, j] = matrix[j, i] = values
    _refuse(lines, matrix[i, j] != values, "another line gives this pair a different correlation")
    if len(missing := np.argwhere(np.isnan(matrix))):
        raise ValueError(f"the correlation of assets {missing[0, 0] + 1} and {missing[0, 1] + 1} is missing")
    return matrix


def _table(lines: list[Line], width: int, content: str) -> np.ndarray:
    table = np.full((len(lines), width), np.nan)
    for row, (_, line) in zip(table, lines, strict=True):
        try:
            row[:] = np.array(line.split(), dtype=float).reshape(width)
        except ValueError:
            break
    _refuse(lines, ~np.isfinite(table).all(axis=1), f"expected {content}")
    return table


def _refuse(lines: list[Line], wrong: np.ndarray | np.bool, reason: str) -> None:
    if wrong.any():
        number, line = lines[int(wrong.argmax())]
        raise ValueError(f"line {number} is {quoted(line)}: {reason}")
