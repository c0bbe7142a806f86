"""How much of each asset a statement holds: in weights, values or quantities."""

import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from temperwalk.inputs.messages import quoted
from temperwalk.inputs.options import OptionError, check_choice
from temperwalk.readers.files import FilePath, naming
from temperwalk.readers.listing import QUANTITIES, VALUES, WEIGHTS
from temperwalk.readers.names import Statement, read_statement
from temperwalk.readers.numbers import MARKS, looks_like_number
from temperwalk.readers.sources import Row, Sheet

UNITS = ("weight", "percent", "value", "quantity")

ROUNDING = 0.01
"""How far over 1 the rounded weights of a file may sum."""


@attrs.frozen
class Sizes:
    """One column of a statement.

    Attributes
    ----------
    heading : str
    assets : dict
        From name to size, with lots added up. A blank is NaN.
    cash : float
    """

    heading: str
    assets: dict[str, float]
    cash: float

    @property
    def invested(self) -> float:
        return sum(self.assets.values())


def read_positions(
    path: FilePath,
    *,
    column: str | Sequence[str] | None = None,
    assets: Iterable[object] = (),
    units: str | None = None,
    decimal: str | None = None,
    sheet: Sheet | None = None,
    encoding: str | None = None,
) -> dict[str, Sizes]:
    """Read the sizes of the positions that `read_names` finds, and of the cash beside them.

    Parameters
    ----------
    path, column, assets, sheet, encoding
        As for `read_names`.
    units : {"weight", "percent", "value", "quantity"}, optional
        What the column of sizes holds, where its heading doesn't say.
    decimal : {".", ","}, optional

    Returns
    -------
    dict
        `Sizes` under each of "weight", "value" and "quantity" that the file has. Weights are fractions.
    """
    check_choice("units", units, UNITS)
    check_choice("decimal", decimal, MARKS)
    source, statement = read_statement(path, column, assets, True, sheet, encoding)
    if not statement.held:
        return {"weight": Sizes("", {}, 1.0)}
    with naming(source):
        if units is not None and len(statement.sizes) > 1:
            titles = map(statement.table.title, statement.sizes)
            raise OptionError(f"several columns could hold the {units} of each position", "column", *titles)
        found: dict[str, Sizes] = {}
        for i in statement.sizes:
            kind, sizes = _sizes(statement, i, units, decimal)
            found.setdefault(kind, sizes)
        return found


def _sizes(statement: Statement, column: int, units: str | None, decimal: str | None) -> tuple[str, Sizes]:
    table, title = statement.table, statement.table.title(column)
    rows = statement.held + _with_numbers(statement.cash, column)
    rows = [(line, [cell.lstrip("<") for cell in cells]) for line, cells in rows]
    values, marked = table.numbers(column, decimal, rows), table.in_per_cent(column)
    headed = {"weight": WEIGHTS, "value": VALUES, "quantity": QUANTITIES}
    kind = units or ("weight" if marked else next((k for k in headed if column in table.headed(headed[k])), None))
    total = float(np.nansum(values))
    if kind is None:
        in_per_cent = abs(total / 100 - 1) <= ROUNDING and bool(np.nansum(values % 1))
        if total > 1 + ROUNDING and not in_per_cent:
            raise OptionError(f"can't tell what the numbers in column {quoted(title)} are", "units", *UNITS[1:])
        kind = "weight"
    if not marked and (kind == "percent" or (kind == "weight" and units is None and np.nanmax(values) > 1)):
        kind, values = "weight", values / 100
    kind = "weight" if kind == "percent" else kind
    if kind == "weight" and np.nansum(values) > 1 + ROUNDING:
        cause = f"the weights in column {quoted(title)} sum to {np.nansum(values):.1%}"
        raise OptionError(f"{cause}, so they can only be taken in proportion", "units", "value")
    sizes: dict[str, float] = {}
    for (_, cells), value in zip(statement.held, values.tolist(), strict=False):
        sizes[cells[statement.name]] = sizes.get(cells[statement.name], 0.0) + value
    cash = values[len(statement.held) :]
    for i in table.headed(VALUES)[:1] if kind == "quantity" else ():  # Cash has a value, and seldom a quantity.
        cash = table.numbers(i, decimal, valued) if (valued := _with_numbers(statement.cash, i)) else cash
    return kind, Sizes(title, sizes, math.fsum(cash))


def _with_numbers(rows: list[Row], column: int) -> list[Row]:
    return [(line, cells) for line, cells in rows if looks_like_number(cells[column])]
