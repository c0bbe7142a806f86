"""Lists of asset names, and statements of what is held."""

import re
import warnings
from collections.abc import Iterable, Sequence

import attrs

from temperwalk.inputs.history.dates import spelling
from temperwalk.inputs.labels import folded
from temperwalk.inputs.messages import listed, quoted
from temperwalk.inputs.options import OptionError
from temperwalk.inputs.placeholders import describes_cash, is_blank, is_cash_or_total, is_total
from temperwalk.readers.files import FilePath, naming
from temperwalk.readers.listing import GROUPS, HELD, QUANTITIES, SIZES, WEIGHTS, Listing
from temperwalk.readers.numbers import looks_like_number
from temperwalk.readers.snapshots import date_columns, filled_down, is_as_of, latest_column, latest_rows, names_down
from temperwalk.readers.sources import Row, Sheet, Source, load

_ANSWERS = dict.fromkeys(("yes", "y", "true", "x", "✓", "✔"), 1) | dict.fromkeys(("no", "n", "false"), 0)
_STATES = {"long": 1, "held": 1, "owned": 1, "open": 1, "sold": 0, "closed": 0, "not held": 0, "short": -1}
_SALES = re.compile(r"(?:date)?(?:sold|sell|sale|closed|exit|exited)(?:date|on)?|closedate|status|side|ls|.*action")
_TERMS = re.compile(r".*(?:term|period|duration|horizon)")  # Here "Short" is a length of time.
_KINDS_OF_ACCOUNT = re.compile(r"account.*|type")  # Here "Cash" is the opposite of "Margin".
_NEGATIVE = re.compile(r"\D*[-−–(].*|.*-")


@attrs.frozen
class Statement:
    """The rows of a table that count.

    Attributes
    ----------
    table : Listing
    name : int
        The column of the names.
    sizes : list of int
        The columns that say how much is held.
    held, cash : list
        The rows of held assets, and of cash.
    """

    table: Listing
    name: int
    sizes: list[int] = attrs.Factory(list)
    held: list[Row] = attrs.Factory(list)
    cash: list[Row] = attrs.Factory(list)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(cells[self.name] for _, cells in self.held))


def read_names(
    path: FilePath,
    *,
    column: str | Sequence[str] | None = None,
    assets: Iterable[object] = (),
    holdings: bool = True,
    sheet: Sheet | None = None,
    encoding: str | None = None,
) -> list[str]:
    """Read the names of held assets from a CSV file or a workbook.

    Parameters
    ----------
    path : str or path
        A name on each row, or all on one row, or a table of positions. A row whose quantity or weight is 0 or blank
        isn't held, and nor is cash. Of several dates the last counts. A short position is an error.
    column : str or list of str, optional
        The heading of the column that says what is held, or ``"Heading=value"`` to read only such rows. The names'
        own heading says that dates and unknown columns don't matter.
    assets : iterable, optional
        The universe. It shows which column has the names, and that CASH or USD is a ticker.
    holdings : bool
        False for another kind of list, such as of exclusions, where dates, remarks and signs mean nothing.
    sheet : str or int, optional
    encoding : str, optional

    Returns
    -------
    list of str
        As typed, each once.
    """
    return read_statement(path, column, assets, holdings, sheet, encoding)[1].names


def read_statement(
    path: FilePath,
    column: str | Sequence[str] | None,
    assets: Iterable[object],
    holdings: bool,
    sheet: Sheet | None,
    encoding: str | None,
) -> tuple[Source, Statement]:
    """Find what is held, given the arguments of `read_names`."""
    assets, wanted = list(assets), [column] if isinstance(column, str) else list(column or ())

    def parse(source: Source) -> Statement:
        return _statement(Listing.of(source, assets, wanted[0].partition("=")[0] if wanted else None), wanted, holdings)

    source = load(path, sheet, parse, ("holdings", "portfolio", "positions"), encoding)
    with naming(source):
        return source, parse(source)


def _statement(table: Listing, wanted: list[str], holdings: bool) -> Statement:
    line, first = table.rows[0]
    one_row = not table.header and len(table.rows) == 1
    if one_row and all(cell.isalnum() or not looks_like_number(cell) for cell in first):
        table = attrs.evolve(table, rows=[(line, [cell]) for cell in first])
    whole = table = names_down(table)
    name = table.name_column()
    if name is None and not table.header and len(table.columns) > 2:
        raise ValueError("expected one name on each row, or a heading such as Ticker above the names")
    if name is None and 0 in date_columns(table) and (is_as_of(table.title(0)) or not table.is_numeric(0)):
        raise ValueError("the first column holds dates, and no column has the assets' names: head theirs Ticker")
    name = name or 0
    if not any(table.cells(name)) or name in table.headed(WEIGHTS):
        raise ValueError("there are no asset names")
    if not (table := _securities(table, name, dated=True)).rows:  # The last date may have only cash.
        return Statement(table, name)
    dates = [i for i in date_columns(table) if i != name and i not in table.headed(_SALES)]
    for i in dates:
        table, whole = filled_down(table, i), filled_down(whole, i)
    unfiltered = table
    chosen, settled = [], set()
    for text in wanted:
        if "=" in text and text not in table.header:
            title, _, value = text.partition("=")
            settled.add(found := table.find(title))
            table = _only(table, found, value)
        else:
            chosen.append(table.find(text))
    if holdings and name not in chosen:
        for i in sorted(set(dates) - settled):
            table = latest_rows(table, name, i)
    filters = [i for i in {*settled, *dates} if i in settled or set(table.cells(i)) != set(unfiltered.cells(i))]
    cash = _cash(whole, name, {i: set(map(folded, table.cells(i))) for i in filters})
    if not (table := _securities(table, name)).rows:
        return Statement(table, name)
    rest = [i for i in table.columns if i != name and i not in settled]
    sizes, marks = _telling_columns(table, rest)
    amounts = sizes
    if told := [i for i in chosen if i != name]:
        sizes, marks = [], told
    elif not chosen:
        unread = [i for i in rest if i not in sizes + marks + dates]
        _ask_about(table, name, unread, sizes, bool(marks or settled - set(dates)), holdings)
    held = list(_held(table, name, sizes, marks, holdings))
    return Statement(table, name, [i for i in told if table.is_numeric(i)] or amounts, held, cash)


def _cash(table: Listing, name: int, filters: dict[int, set[str]]) -> list[Row]:
    """Return the rows of cash whose cells are among the `filters` of their columns, or are empty there."""
    securities = {(line, cells[name]) for line, cells in _securities(table, name).rows}
    described = [i for i in table.columns if i not in table.headed(_KINDS_OF_ACCOUNT)]
    return [
        (line, cells)
        for line, cells in table.rows
        if (line, cells[name]) not in securities
        and not is_total(cells[name] or cells[0])
        and (is_cash_or_total(cells[name] or cells[0]) or any(describes_cash(cells[i]) for i in described))
        and all(not cells[i] or folded(cells[i]) in allowed for i, allowed in filters.items())
    ]


def _securities(table: Listing, name: int, dated: bool = False) -> Listing:
    """Leave out the rows of cash, totals and notes. With `dated`, those that have a date stay."""
    described = [i for i in table.columns if i not in table.headed(_KINDS_OF_ACCOUNT)]
    quantities = [i for i in table.headed(QUANTITIES) if table.filled(i)]

    def is_security(cells: list[str]) -> bool:
        text = cells[name]
        if table.knows(text) or (text.isupper() and len(cells) == 1 and not table.assets):
            return True
        uncounted = bool(quantities) and not any(looks_like_number(cells[i]) for i in quantities)
        is_note = uncounted and (" " in text or bool(table.assets))
        is_sum = is_cash_or_total(text) or (is_blank(text) and is_cash_or_total(cells[0]))
        return not (is_note or is_sum or any(describes_cash(cells[i]) for i in described))

    as_of = [i for i in table.columns if dated and is_as_of(table.title(i))]
    rows = [(line, cells) for line, cells in table.rows if is_security(cells) or any(spelling(cells[i]) for i in as_of)]
    return attrs.evolve(table, rows=rows)


def _only(table: Listing, column: int, value: str) -> Listing:
    if not (rows := [(line, cells) for line, cells in table.rows if folded(cells[column]) == folded(value)]):
        found = listed(dict.fromkeys(table.cells(column)))
        raise OptionError(f"column {quoted(table.title(column))} has no {quoted(value)} among {found}", "column")
    return attrs.evolve(table, rows=rows)


def _sign(cell: str) -> int | None:
    """Return 1 for held, 0 for not held, -1 for short, or None if the cell says none of these."""
    if is_blank(cell):
        return 0
    if not looks_like_number(cell.lstrip("<")):
        return _ANSWERS.get(folded(cell), _STATES.get(folded(cell)))
    if not any(int(c) for c in re.split(r"(?<=\d)[eE][-+]?\d", cell)[0] if c.isdecimal()):
        return 0
    return -1 if _NEGATIVE.fullmatch(cell) else 1


def _telling_columns(table: Listing, columns: list[int]) -> tuple[list[int], list[int]]:
    """Return the columns of the positions' sizes, and those that mark a row as held, sold or short."""
    sizes = [i for pattern in SIZES for i in table.headed(pattern) if i in columns]
    if (latest := latest_column(table)) is not None and not sizes:
        sizes = [latest]
    if len(table.columns) == 2 and table.header in ([], ["", "0"]):
        sizes = [i for i in columns if None not in map(_sign, table.cells(i))]
    filled = [i for i in columns if table.filled(i)]
    stated = [i for i in filled if _STATES.keys() >= set(map(folded, table.cells(i))) and i not in table.headed(_TERMS)]
    marks = [i for i in filled if i in table.headed(HELD) + stated]
    sizes = [i for i in sizes if i in filled and i not in marks]
    ranks = [str(rank + 1) for rank in range(len(table.rows))]  # "Position" may only number the rows.
    return [i for i in sizes if folded(table.title(i)) != "position" or table.cells(i) != ranks], marks


def _ask_about(table: Listing, name: int, unread: list[int], sizes: list[int], marked: bool, holdings: bool) -> None:
    """Raise if a column that wasn't understood could tell held rows from others."""
    counted = marked or any(i in sizes for i in table.headed(QUANTITIES))
    sales, classes, dated = table.headed(_SALES), table.headed(GROUPS), latest_column(table) in sizes
    empty = [i for pattern in (*SIZES, HELD) for i in table.headed(pattern) if not sizes and not marked]
    rounded = [cells for _, cells in table.rows if sizes and all(re.match(r"0[.,]00+ ?%?$", cells[i]) for i in sizes)]

    def is_doubtful(column: int) -> bool:
        cells = table.cells(column)
        values, signs = set(map(folded, cells)), set(map(_sign, cells))
        is_answer = bool(table.filled(column)) and _ANSWERS.keys() >= set(map(folded, table.filled(column)))
        if not holdings:
            return is_answer and 0 in signs
        if column in empty or (column in sales and (len(values) > 1 or (is_answer and 1 in signs))):
            return True
        if values & {"sold", "closed"} or (
            len(values) > 1 and is_as_of(table.title(column)) and not (dated or table.is_numeric(column))
        ):
            return True
        is_flag = values == {"0", "1"} and table.header[column : column + 1] != [""]
        if (is_answer or is_flag) and 0 in signs and not marked and not table.is_remark(column):
            return True
        if counted or dated or table.is_remark(column) or column in classes or not table.filled(column):
            return False
        if table.header[column : column + 1] == [""] and all(map(str.isdecimal, cells)):  # pandas' row numbers
            return False
        if sizes:  # A weight may be too small to show.
            return any(_sign(row[column]) == 1 for row in rounded)
        is_prose = len(values) == len(cells) and all(cells) and any(" " in cell for cell in cells) and signs == {None}
        return signs != {1} and not is_prose and (len(values) > 1 or None not in signs)

    for column in filter(is_doubtful, unread):
        title, words = table.title(column), list(dict.fromkeys(table.filled(column)))
        if not words:
            raise OptionError(f"column {quoted(title)} is blank, as if nothing were held", "column", table.title(name))
        readable = column not in sales and None not in (signs := set(map(_sign, words))) and signs != {0}
        values = [*([""] if "" in table.cells(column) else []), *words][:3]
        choices = [title] if readable else [f"{title}={value}" for value in values]
        cause = (
            f"can't tell whether column {quoted(title)} says which rows count ({quoted(table.title(name))} ignores it)"
        )
        raise OptionError(cause, "column", *choices, table.title(name))


def _held(table: Listing, name: int, sizes: list[int], marks: list[int], holdings: bool) -> Iterable[Row]:
    kinds = [[i for i in table.headed(pattern) if i in sizes] for pattern in SIZES]
    sides = [i for i in table.columns if i != name and i not in table.headed(_TERMS)]
    for line, cells in table.rows:
        asset, signs = cells[name], {i: _sign(cells[i]) for i in sizes + marks}
        if unread := [i for i, sign in signs.items() if sign is None]:
            if " " in asset and not table.knows(asset) and not any(map(looks_like_number, cells)):
                continue  # a footnote
            title, cell = table.title(unread[0]), cells[unread[0]]
            if unread[0] in sizes:
                raise ValueError(f"line {line}, column {quoted(title)}: {quoted(cell)} isn't a number")
            cause = f"line {line}: can't tell from {quoted(cell)} in column {quoted(title)} if {quoted(asset)} is held"
            raise OptionError(
                cause, "column", *(f"{title}={value}" for value in sorted(set(table.filled(unread[0])))[:4])
            )
        if not all(signs[i] for i in marks) or (sizes and not any(signs[i] for i in sizes)):
            continue
        if is_blank(asset) and not table.knows(asset):
            if any(not is_blank(cell) and _sign(cell) is None for cell in cells):
                warnings.warn(
                    f"line {line} has no name in column {quoted(table.title(name))}, and is left out", stacklevel=2
                )
            continue
        if holdings and (-1 in signs.values() or any(cells[i].lower() == "short" for i in sides)):
            raise ValueError(f"line {line}: {quoted(asset)} is a short position, and portfolios here are long only")
        # A weight or a value can round to nothing, but a quantity of 0 is exact.
        none = [i for i in kinds[0] if not signs[i] and not is_blank(cells[i])]
        if rivals := (sizes if none else next((kind for kind in kinds if len({signs[i] for i in kind}) > 1), None)):
            cause = f"line {line}: the columns disagree on whether {quoted(asset)} is held"
            raise OptionError(cause, "column", *map(table.title, rivals))
        yield line, cells
