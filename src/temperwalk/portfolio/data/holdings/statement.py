"""What each row of a statement is, and which columns hold its values, weights and quantities."""

import contextlib
import itertools
import re
from collections.abc import Mapping

import attrs
import numpy as np

from temperwalk.portfolio.data.listing import SIZES, Column, Listing
from temperwalk.portfolio.data.numbers import looks_like_number
from temperwalk.portfolio.data.words import word
from temperwalk.validation.labels import folded
from temperwalk.validation.placeholders import describes_cash, is_blank, is_cash_or_total, is_total

ROUNDING = 0.01
"""How far from 1 the rounded weights of a whole portfolio may sum."""

MOSTLY_INVESTED = 0.5
"""Numbers that would leave more of a fund than this in cash are unlikely to be its weights."""

WITHOUT_LINES = "#!="
"""How a `column` option starts that leaves out lines of the file."""

_SHARE_OF = re.compile(r"(?:%|percent) ?of", re.IGNORECASE)
_PRODUCT_GAP = 0.02  # the median gap under which quantity times price identifies a column as the values
_SEARCHED_COLUMNS = 40  # Every pair of columns is tried, and no statement has more figures than this.


@attrs.define(eq=False)
class Statement:
    """A table of holdings. Each array has an entry for each row, with NaN where there is no number.

    Attributes
    ----------
    table : Listing
    names : Column
    kinds : ndarray of str
        What each row is: "held", "cash", "total", "unnamed" if it is none of these, or "" if it isn't held.
    figures : dict
        The numbers in each other column. Per cents are fractions.
    sizes : dict
        The columns that may hold each of `SIZES`.
    prices, last_prices : ndarray
        The statement's own, and the caller's.
    chosen : list of Column
        Those that the user named.
    is_filtered : bool
        Whether the user left rows out, so that the rest needn't add up to the whole.
    short_rows : list of int
    """

    table: Listing
    names: Column
    kinds: np.ndarray
    figures: dict[Column, np.ndarray]
    sizes: dict[str, list[Column]]
    prices: np.ndarray
    last_prices: np.ndarray
    chosen: list[Column] = attrs.Factory(list)
    is_filtered: bool = False
    short_rows: list[int] = attrs.Factory(list)

    @classmethod
    def of(cls, table: Listing, name: int, last_prices: Mapping[str, float]) -> "Statement":
        """Know the columns by their headings, or else by their arithmetic. `last_prices` is by `folded` name."""
        names = table.columns[name]
        kinds = row_kinds(table, name)
        parts = kinds != "total"
        missing = np.full(len(kinds), np.nan)
        figures = {column: missing for column in table.columns if column != names}
        for column in figures:
            with contextlib.suppress(ValueError):  # The fault matters only if this column is used.
                figures[column] = numbers_in(table, column)
        filled = [column for column in figures if column.where(parts).texts]
        per_cents = [column for column in filled if column.in_per_cent or "percent" in word(column.title)]
        amounts = [column for column in filled if column not in per_cents]
        sizes = {kind: [c for c in (filled if kind == "weight" else amounts) if c.role == kind] for kind in SIZES}
        prices = [figures[column] for column in amounts if column.role == "price"] or [missing]
        last = np.array([last_prices.get(folded(cell), np.nan) for cell in names.cells], float)

        # A column of ones, such as of exchange rates, would pass for the quantities of any column of prices.
        unknown = [c for c in amounts if c.role not in (*SIZES, "price") and (abs(figures[c] - 1) > 0).any()]
        pairs = itertools.product(*(sizes[kind] or unknown[:_SEARCHED_COLUMNS] for kind in ("quantity", "value")))
        least = _PRODUCT_GAP
        quoted = prices[0]
        found = None
        for (quantity, value), price in itertools.product(pairs, [*prices, last]):
            if quantity != value and (gap := _median_gap(figures[quantity] * price, figures[value])) < least:
                least = gap
                found = (quantity, value)
                quoted = prices[0] if price is last else price
        if found:
            sizes |= {"quantity": [found[0]], "value": sizes["value"] or [found[1]]}

        def are_weights(column: Column) -> bool:
            shares = as_fractions(column, np.where(parts, figures[column], np.nan))
            gaps = [abs(scaled(figures[value], shares) - shares) for value in sizes["value"]]
            follows = any(not (gap > weight_margin(shares)).any() for gap in gaps) or _SHARE_OF.search(column.title)
            return bool(abs(np.nansum(shares) - 1) <= ROUNDING or (np.nansum(shares) > MOSTLY_INVESTED and follows))

        sizes["weight"] = sizes["weight"] or list(filter(are_weights, per_cents))
        for column in sizes["quantity"][:1]:  # A row with no quantity is no security, unless its name is known.
            is_label = names.test(lambda text: not table.knows(text) and (" " in text or table.assets))
            kinds[(kinds == "held") & column.test(is_blank) & is_label] = "unnamed"
        return cls(table, names, kinds, figures, sizes, quoted, last)

    def rows(self, *kinds: str) -> np.ndarray:
        return np.isin(self.kinds, kinds)

    def signed(self, sizes: np.ndarray) -> np.ndarray:
        """Make the sizes of shorts negative. A statement may show the side in only one column."""
        return np.where(np.isin(np.arange(len(sizes)), self.short_rows), -abs(sizes), sizes)

    @property
    def size_columns(self) -> dict[Column, str]:
        return {column: kind for kind, columns in self.sizes.items() for column in columns}

    def is_whole(self) -> bool:
        """Whether every security has a weight and the weights sum to 1, which shows that the rows are one portfolio."""
        for column in self.sizes["weight"]:
            weights = as_fractions(column, np.where(self.rows("total"), 0, self.figures[column]))
            held = weights[self.rows("held")]
            unseen = (held == 0).sum() * rounding(held, 4)  # what a broad fund's weights of 0.00% may come to
            if -ROUNDING - unseen <= np.nansum(weights) - 1 <= ROUNDING and not np.isnan(held).any():
                return True
        return False

    def option_without(self, unwanted: np.ndarray) -> str:
        """Return a `column` option that leaves out just these rows: by a label if one does it, or else by line."""
        kept = ~unwanted & self.rows("held", "cash", "unnamed")
        for column in self.table.columns:
            dropped = set(column.cells[unwanted])
            labels = set(map(folded, column.cells[kept]))
            if len(dropped) == 1 and not column.is_numeric and labels.isdisjoint(map(folded, dropped)):
                return f"{column.title}!={dropped.pop()}"
        return WITHOUT_LINES + ",".join(map(str, self.table.lines[unwanted]))


def row_kinds(table: Listing, name: int) -> np.ndarray:
    """Tell the rows of securities from those of cash and totals, by their labels."""
    described = [column.index for column in table.columns if column.role != "account"]  # An account type is "Cash".

    def kind(cells: np.ndarray) -> str:
        text = cells[name]
        if table.knows(text) or (text.isupper() and len(cells) == 1 and not table.assets):
            return "held"
        labels = [cells[0], *cells[described]] if is_blank(text) else [text]
        if any(map(is_total, labels)):
            return "total"
        if is_cash_or_total(labels[0]) or any(map(describes_cash, cells[described])):
            return "cash"
        is_note = " " in text and len(cells) > 1 and set(cells) <= {text, ""}
        return "unnamed" if is_blank(text) or is_note else "held"

    return np.array(list(map(kind, table.cells)), object)


def numbers_in(table: Listing, column: Column) -> np.ndarray:
    """Convert the cells that are numbers. A weight of "<0.01" counts as 0.01."""
    bare = (cell.lstrip("<") for cell in column.cells)
    cells = np.array([cell if looks_like_number(cell) else "" for cell in bare], object)
    return table.numbers(attrs.evolve(column, cells=cells))


def as_fractions(column: Column, weights: np.ndarray) -> np.ndarray:
    """Weights that aren't marked as per cents are in per cent if any is over 1."""
    return weights / 100 if not column.in_per_cent and (abs(weights) > 1).any() else weights


def rounding(numbers: np.ndarray, coarsest: int = 0) -> float:
    """Return half a unit of the last decimal place that any of the numbers uses, and at least of the `coarsest`."""
    used = (d for d in range(coarsest, 8) if np.allclose(numbers, numbers.round(d), 1e-12, 0, equal_nan=True))
    return 0.5 * 10.0 ** -next(used, 8)


def scaled(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weight that each value but 0 would have, if the largest weight is right."""
    values = np.where(values != 0, values, np.nan)
    largest = np.nan_to_num(weights * (values > 0)).argmax()
    return values * weights[largest] / values[largest]


def weight_margin(weights: np.ndarray, slack: float = 0.01) -> np.ndarray:
    """Return how far `scaled` may be from the weights: by the rounding of two of them, and a relative `slack`."""
    return 2 * max(rounding(weights, 2), 1e-4) + slack * abs(weights)  # A weight may be shown as "<0.01%".


def _median_gap(products: np.ndarray, values: np.ndarray) -> float:
    both = (abs(products) > 0) & ~np.isnan(values)
    gaps = abs(abs(values[both] / products[both]) - 1)
    return float(np.quantile(gaps, 0.5, method="lower")) if both.any() else np.inf
