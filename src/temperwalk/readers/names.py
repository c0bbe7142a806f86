"""Lists of asset names, alone or with a group for each."""

from temperwalk.messages import listed, quoted
from temperwalk.readers.files import FilePath, naming
from temperwalk.readers.numbers import looks_like_number
from temperwalk.readers.sources import Row, Sheet, Source, load
from temperwalk.words import GROUPS, SUMMARIES, TICKERS, WEIGHTS, best, word

_TITLE_ROWS = 20
_SURE_HEADINGS = ("ticker", "tickers", "symbol", "symbols", "group", "sector", "weight")


def read_groups(path: FilePath, *, sheet: Sheet | None = None) -> dict[str, str]:
    """Read each asset's group from a CSV or xlsx file.

    Parameters
    ----------
    path : str or path
        Two columns, name then group; or any number under headings such as "Ticker" and "Sector".
    sheet : str or int, optional

    Returns
    -------
    dict
        From name to group, both as typed.
    """
    source = load(path, sheet, _groups, GROUPS)
    with naming(source):
        return _groups(source)


def read_names(path: FilePath, *, sheet: Sheet | None = None) -> list[str]:
    """Read the names of held assets from a CSV or xlsx file.

    Parameters
    ----------
    path : str or path
        A name on each row, or all on one row. A table's names are in its first column, or under a heading such as
        "Ticker"; a row whose weight or quantity is 0 is left out.
    sheet : str or int, optional

    Returns
    -------
    list of str
        As typed, each once.
    """
    source = load(path, sheet, _names, ("holdings", "portfolio", "positions"))
    with naming(source):
        return _names(source)


def _groups(source: Source) -> dict[str, str]:
    header, rows = _table(source)
    name, group = best(header, TICKERS), best(header, GROUPS)
    width = len(rows[0][1])
    if width == 2:
        name = 1 - group if group is not None else name or 0
        group = 1 - name
    if name is None or group is None:
        found = listed(header or rows[0][1])
        raise ValueError(f"expected two columns, or the headings Ticker and Group, but found {found}")
    groups: dict[str, str] = {}
    for line, cells in rows:
        asset, label = cells[name], cells[group]
        if not asset or not label:
            raise ValueError(f"line {line}: {quoted(asset)} has no group" if asset else f"line {line} has no name")
        if groups.setdefault(asset, label) != label:
            raise ValueError(f"line {line}: {quoted(asset)} is in both {quoted(groups[asset])} and {quoted(label)}")
    return groups


def _names(source: Source) -> list[str]:
    header, rows = _table(source)
    if not header and len(rows) == 1 and all(cell.isalnum() or not looks_like_number(cell) for cell in rows[0][1]):
        return list(dict.fromkeys(rows[0][1]))
    name, weight = best(header, TICKERS) or 0, best(header, WEIGHTS)
    if weight is None and len(rows[0][1]) == 2 and all(looks_like_number(cells[1 - name]) for _, cells in rows):
        weight = 1 - name
    if weight is None and not header and any(sum(map(bool, cells)) > 2 for _, cells in rows):
        raise ValueError("expected one name on each row, or a heading such as Ticker above the names")
    if name == weight or not any(cells[name] for _, cells in rows):
        raise ValueError("there are no asset names")
    held = [cells[name] for _, cells in rows if cells[name] and (weight is None or not _is_zero(cells[weight]))]
    return list(dict.fromkeys(held))


def _is_zero(cell: str) -> bool:
    return looks_like_number(cell) and not any(int(c) for c in cell.lower().partition("e")[0] if c.isdecimal())


def _table(source: Source) -> tuple[list[str], list[Row]]:
    """Return the header, which is empty if there is none, and the rows below it."""
    rows = source.rows()[1]
    top = [i for i, (_, cells) in enumerate(rows[:_TITLE_ROWS]) if _headings(cells)]
    start = max(top, key=lambda i: (_headings(rows[i][1]), -i), default=None)
    if start is None and rows and rows[0][1] in (["", "0"], ["0"]):  # as pandas writes a Series with no name
        start = 0
    header, rows = ([], rows) if start is None else (rows[start][1], rows[start + 1 :])
    # A title or a note is a lone cell of several words, in a table that is wider than that.
    rows = [(line, cells) for line, cells in rows if len(cells) == 1 or any(cells[1:]) or " " not in cells[0]]
    rows = [(line, cells) for line, cells in rows if cells[0].isupper() or word(cells[0]) not in SUMMARIES[:3]]
    if not rows:
        raise ValueError("there are no asset names")
    return header, rows


def _headings(cells: list[str]) -> int:
    """Count a row's headings. Short capitals such as ID or CODE are tickers, and a group may be called Fund."""
    words = [word(cell) for cell in cells]
    names, others = sum(name in TICKERS for name in words), sum(name in GROUPS + WEIGHTS for name in words)
    leads = words[0] in TICKERS + WEIGHTS and not (cells[0].isupper() and len(cells[0]) <= 4)
    return names + others if (names and others) or leads or any(name in _SURE_HEADINGS for name in words) else 0
