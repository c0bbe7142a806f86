"""Lists of asset names, and the rows of a statement that are held."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from temperwalk.inputs import FilePath
from temperwalk.portfolio.data.cells import Sheet
from temperwalk.portfolio.data.holdings import snapshots
from temperwalk.portfolio.data.holdings.statement import WITHOUT_LINES, Statement, row_kinds
from temperwalk.portfolio.data.listing import REMARKS, SIZES, Column, Listing, is_fraction, read_listing, titles
from temperwalk.portfolio.data.numbers import looks_like_number, loose_number
from temperwalk.portfolio.data.words import word
from temperwalk.validation.labels import folded
from temperwalk.validation.messages import listed, quoted
from temperwalk.validation.options import OptionError
from temperwalk.validation.placeholders import is_blank

SHEETS = ("holdings", "portfolio", "positions")

_ANSWERS = {"yes": 1, "y": 1, "true": 1, "x": 1, "✓": 1, "✔": 1, "no": 0, "n": 0, "false": 0}
_STATES = {"long": 1, "held": 1, "owned": 1, "open": 1, "sold": 0, "closed": 0, "not held": 0, "short": -1}
_SIDE_HEADINGS = ("side", "ls", "longshort", "direction")  # Under these, S stands for short.
_ROUNDED_TO_ZERO = re.compile(r"0[.,]00+ ?%?")


def read_names(
    path: FilePath,
    *,
    column: str | Sequence[str] | None = None,
    assets: Iterable[object] = (),
    holdings: bool = True,
    shorts: bool = False,
    sheet: Sheet | None = None,
    encoding: str | None = None,
) -> list[str]:
    """Read the names of held assets from a CSV file or a workbook.

    Parameters
    ----------
    path : str or path
        A name on each row, or all on one row, or a table of positions. A row whose quantity or weight is 0 or blank
        isn't held, and nor is cash. Of several dates the last counts.
    column : str or list of str, optional
        The heading of the column that says what is held, or ``"Heading=value"`` to read only such rows, or
        ``"Heading!=value"`` to leave them out, or ``"#!=5,6"`` to leave out those lines. The names' own heading says
        that every row counts as it stands.
    assets : iterable, optional
        The universe. It shows which column has the names, and that CASH or USD is a ticker.
    holdings : bool
        False for another kind of list, such as of exclusions, where dates, remarks and signs mean nothing.
    shorts : bool
        Whether a position may be short. Otherwise that is an error.
    sheet, encoding
        As for `read_prices`.

    Returns
    -------
    list of str
        As typed, each once.
    """
    statement = read_listing(
        path, lambda table: find_held(table, column, {}, holdings), SHEETS, sheet, encoding, assets
    )
    if not shorts:
        refuse_shorts(statement)
    return list(dict.fromkeys(statement.names.cells[statement.rows("held")]))


def refuse_shorts(statement: Statement) -> None:
    for row in statement.short_rows[:1]:
        place = f"{statement.table.source}: line {statement.table.lines[row]}: {quoted(statement.names.cells[row])}"
        raise ValueError(
            f"{place} is a short position: give the mandate a short side with --short-k, or a reader shorts=True"
        )


def find_held(
    table: Listing, column: str | Sequence[str] | None, last_prices: Mapping[str, float], holdings: bool = True
) -> Statement:
    """Apply the `column` option, keep the last date, and mark the rows that are held."""
    wanted = [column] if isinstance(column, str) else list(column or ())
    table, name = _with_names(table.with_header(re.split("!?=", wanted[0])[0] if wanted else None).first_table())
    filters = [text for text in wanted if "=" in text and text not in table.header]
    chosen = [table.find(text) for text in wanted if text not in filters]
    securities = table.where(row_kinds(table, name) == "held")
    dated = [c.index for c in securities.columns if c.index != name and snapshots.may_date_portfolios(c)]
    for index in dated:
        snapshots.fill_down(table.columns[index])
    for text in filters:
        table = table.where(_passing(table, name, text))
    settled = [table.find(re.split("!?=", text)[0]) for text in filters if not text.startswith(WITHOUT_LINES)]
    statement = Statement.of(table, name, last_prices)
    if holdings and dated and statement.names not in chosen and not statement.is_whole():
        for index in dated:
            if table.columns[index] not in settled:
                table = table.where(snapshots.latest_rows(table.columns[index], table.columns[name]))
        statement = Statement.of(table, name, last_prices)
    statement.chosen = chosen
    statement.is_filtered = bool(filters)
    if statement.rows("held").any():
        _clear_unheld(statement, settled, holdings)
    return statement


def _with_names(table: Listing) -> tuple[Listing, int]:
    """Return the table with its names down a column, and that column's index."""
    if not table.header and len(table.lines) == 1 and not any(map(is_fraction, table.cells[0])):
        table = attrs.evolve(table, lines=table.lines.repeat(table.cells.size), cells=table.cells.T)
    table = snapshots.names_down(table)
    if (names := table.name_column()) is None:
        names = table.columns[0]
        if not table.header and len(table.columns) > 2:
            raise ValueError("expected one name on each row, or a heading such as Ticker above the names")
        if snapshots.holds_dates(names) and (snapshots.is_as_of(names) or not names.is_numeric):
            raise ValueError("the first column holds dates, and no column has the assets' names: head theirs Ticker")
    if not any(names.cells) or names.role == "weight":
        raise ValueError("there are no asset names")
    return table, names.index


def _passing(table: Listing, name: int, text: str) -> np.ndarray:
    """Return the rows that pass "Heading=value", "Heading!=value" or "#!=5,6". Cash that is blank there stays."""
    if text.startswith(WITHOUT_LINES):
        passing = ~np.isin(table.lines.astype(str), re.findall(r"\d+", text))
        if not passing.any():
            raise OptionError(f"{quoted(text)} leaves no rows", "column")
        return passing
    title, operator, value = re.split("(!?=)", text, maxsplit=1)
    column = table.find(title)
    matches = column.test(lambda cell: folded(cell) == folded(value))
    if not matches.any() or (operator == "!=" and matches.all()):
        labels = listed(dict.fromkeys(column.cells))
        raise OptionError(f"{quoted(text)} doesn't divide the rows, which have {labels}", "column")
    return matches | (column.test(is_blank) & (row_kinds(table, name) != "held")) if operator == "=" else ~matches


def _sign(cell: str) -> int | None:
    """Return 1 for held, 0 for not held, -1 for short, or None if the cell says none of these."""
    if is_blank(cell):
        return 0
    if looks_like_number(number := cell.lstrip("<")):
        return int(np.sign(loose_number(number, None)))
    return _ANSWERS.get(folded(cell), _STATES.get(folded(cell)))


def unheaded_sizes(statement: Statement) -> list[Column]:
    """Return the column under the last date, or the one beside the names in a table with no headings."""
    table = statement.table
    if len(table.columns) == 2 and table.header in ([], ["", "0"]):
        return [c for c in statement.figures if None not in map(_sign, c.cells[statement.rows("held")])]
    return [latest] if (latest := snapshots.latest_column(table)) else []


def _clear_unheld(statement: Statement, settled: list[Column], holdings: bool) -> None:
    """Clear the kind of each security that its sizes, or a column such as "Held", show not to be held.

    Mark the others that they show to be short.
    """
    held = statement.rows("held")
    table = statement.table.where(held)
    columns = [column for column in table.columns if column != statement.names]
    sides = [column for column in columns if column.role != "lot"]  # A lot's term may be "Short".
    stated = [column for column in sides if _STATES.keys() >= set(map(folded, column.cells))]
    marks = [c for c in columns if c.texts and c not in settled and (c.role == "held" or c in stated)]
    candidates = statement.size_columns or unheaded_sizes(statement)
    sizes = [column for column in columns if column.texts and column in candidates and column not in marks]
    if told := [column for column in columns if column in statement.chosen]:
        sizes = []
        marks = told
    elif not statement.chosen and not (len(sizes) > 1 and statement.is_whole()):
        is_marked = bool(marks) or not all(map(snapshots.holds_dates, settled))
        for column in columns:
            may_be_size = holdings and bool(column.heading or not table.header)  # pandas numbers rows under no heading.
            if column not in sizes + marks + settled and _may_say_what_is_held(column, sizes, is_marked, may_be_size):
                raise _question(column, statement.names)
    for row, (line, cells) in zip(np.flatnonzero(held), table.rows, strict=True):
        asset = quoted(cells[statement.names.index])
        signs = {column: _sign(cells[column.index]) for column in sizes + marks}
        for column in (column for column, sign in signs.items() if sign is None):
            cause = f"line {line}, column {quoted(column.title)}: {quoted(cells[column.index])} isn't a number"
            if column in sizes:
                raise ValueError(cause)
            raise OptionError(f"{cause}, a yes or a no", "column", f"{column.title}!={cells[column.index]}")
        if not all(map(signs.get, marks)) or (sizes and not any(map(signs.get, sizes))):
            statement.kinds[row] = ""
        elif holdings and (-1 in signs.values() or any(_says_short(side, cells[side.index]) for side in sides)):
            statement.short_rows.append(int(row))
        elif sizes and _disagree(statement, cells, signs):
            raise OptionError(f"line {line}: the columns disagree on whether {asset} is held", "column", *titles(sizes))
    for column in statement.size_columns:
        statement.figures[column] = statement.signed(statement.figures[column])
    for column in statement.sizes["quantity"][:1]:
        for line in statement.table.lines[statement.rows("unnamed") & column.test(_sign)]:
            warnings.warn(f"line {line} has no name in column {quoted(statement.names.title)}", stacklevel=2)


def _says_short(column: Column, cell: str) -> bool:
    return folded(cell) == "short" or (folded(cell) == "s" and word(column.heading) in _SIDE_HEADINGS)


def _disagree(statement: Statement, cells: list[str], signs: dict[Column, int | None]) -> bool:
    """A weight or a value can round to nothing, but a quantity of 0 is exact, and columns of one kind must agree."""
    has_none = any(signs.get(c) == 0 and not is_blank(cells[c.index]) for c in statement.sizes["quantity"])
    return has_none or any({0, 1} <= set(map(signs.get, columns)) for columns in statement.sizes.values())


def _may_say_what_is_held(column: Column, sizes: list[Column], is_marked: bool, may_be_size: bool) -> bool:
    """Whether a column that wasn't understood could tell held rows from others."""
    words = set(map(folded, column.cells))
    signs = set(map(_sign, column.cells))
    is_answer = bool(column.texts) and _ANSWERS.keys() >= set(map(folded, column.texts))
    if not may_be_size:
        return is_answer and 0 in signs
    if words & {"sold", "closed"}:
        return True
    if words <= {"l", "s", "long", "short"} and word(column.heading) in _SIDE_HEADINGS:
        return False
    if column.role == "sale":
        return len(words) > 1 or (is_answer and 1 in signs)
    if snapshots.holds_dates(column):
        return False
    if snapshots.is_as_of(column) and not column.is_numeric:
        return len(words) > 1
    if is_marked or column.role in (*REMARKS, "group"):
        return False
    if not column.texts:
        return not sizes and column.role in (*SIZES, "held")
    if sizes:
        is_too_small = np.all([size.test(_ROUNDED_TO_ZERO.fullmatch) for size in sizes], axis=0)
        return (is_answer and 0 in signs) or words == {"0", "1"} or any(map(_sign, column.cells[is_too_small]))
    is_prose = len(words) == len(column.texts) and " " in "".join(words) and signs == {None}
    return signs != {1} and not is_prose and (len(words) > 1 or None not in signs)


def _question(column: Column, names: Column) -> OptionError:
    title = quoted(column.title)
    if not column.texts:
        return OptionError(f"column {title} is blank, as if nothing were held", "column", names.title)
    signs = set(map(_sign, column.texts))
    labels = sorted(dict.fromkeys(column.cells), key=bool)[:3]  # A blank comes first, as under "Date sold".
    is_readable = column.role != "sale" and None not in signs and signs != {0}
    choices = [column.title] if is_readable else [f"{column.title}={label}" for label in labels]
    cause = f"can't tell whether column {title} says which rows count ({quoted(names.title)} ignores it)"
    return OptionError(cause, "column", *choices, names.title)
