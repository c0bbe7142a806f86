"""Files that give each asset's group."""

from collections.abc import Iterable

from temperwalk.inputs import FilePath
from temperwalk.portfolio.data.cells import Sheet
from temperwalk.portfolio.data.listing import REMARKS, SIZES, Column, Listing, read_listing, titles
from temperwalk.validation.labels import folded
from temperwalk.validation.messages import listed, quoted
from temperwalk.validation.options import OptionError
from temperwalk.validation.placeholders import is_blank

_SHEETS = ("group", "groups", "sector", "sectors", "industry", "country", "region")


def read_groups(
    path: FilePath,
    *,
    column: str | None = None,
    assets: Iterable[object] = (),
    sheet: Sheet | None = None,
    encoding: str | None = None,
) -> dict[str, str]:
    """Read each asset's group from a CSV file or a workbook.

    Parameters
    ----------
    path : str or path
        Two columns, name then group; or any number under headings such as "Ticker" and "Sector".
    column : str, optional
        The heading of the groups, where several columns could hold them.
    assets : iterable, optional
        The universe. It shows which column has the names, and other names may then be in several groups.
    sheet, encoding
        As for `read_prices`.

    Returns
    -------
    dict
        From name to group, both as typed. A name whose group is blank or a dash is left out.
    """
    return read_listing(
        path, lambda table: _groups(table.with_header(column), column), _SHEETS, sheet, encoding, assets
    )


def _groups(table: Listing, title: str | None) -> dict[str, str]:
    if (names := table.name_column()) is None:
        if len(table.columns) != 2:
            found = listed(table.header or table.cells[0])
            raise ValueError(f"expected two columns, or the headings Ticker and Group, but found {found}")
        names = min(table.columns, key=lambda column: column.role == "group")
    return groups_in(table, names, _group_column(table, names) if title is None else table.find(title))


def groups_in(table: Listing, names: Column, labels: Column) -> dict[str, str]:
    """Return each name's group, given the columns of both."""
    groups: dict[str, str] = {}
    for line, asset, label in zip(table.lines, names.cells, labels.cells, strict=True):
        if is_blank(label) or (is_blank(asset) and not table.knows(asset)):
            continue
        if folded(groups.setdefault(asset, label)) != folded(label) and (table.knows(asset) or not table.assets):
            raise ValueError(f"line {line}: {quoted(asset)} is in both {quoted(groups[asset])} and {quoted(label)}")
    return groups


def _group_column(table: Listing, names: Column) -> Column:
    """Return the only column that classifies the assets, by its heading or by words that recur in it."""
    others = [column for column in table.columns if column != names and column.role not in SIZES]
    candidates = [column for column in others if column.role not in REMARKS]
    if headed := [column for column in others if column.role == "group"]:
        recurring = [c for c in candidates if not c.is_numeric and 1 < len(set(c.texts)) < len(c.texts)]
        candidates = [column for column in candidates if column.texts and column in headed + recurring] or headed
    if len(table.columns) == 2 and others:
        return others[0]
    if len(candidates) == 1 and headed:
        return candidates[0]
    if not candidates:
        raise ValueError(f"there is no column of groups among {listed(titles(table.columns))}")
    raise OptionError("can't tell which column holds the groups", "column", *titles(candidates[:6]))
