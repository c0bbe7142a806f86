"""The tables that describe a portfolio. The terminal, JSON, files and the HTML page all show these rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.portfolio.data.dates import date_text
from temperwalk.portfolio.holdout import Holdout
from temperwalk.portfolio.orders import NO_SHARES, SAME_WEIGHT, Orders
from temperwalk.portfolio.problem.problem import UNCAPPED, Problem
from temperwalk.portfolio.problem.rows import Reading, is_group
from temperwalk.portfolio.results import Choice
from temperwalk.tables import Column, Form, Row, Table, fields

CHOICE_FIELDS = (
    *("selected", "objective", "expected_return", "variance", "volatility"),
    *("tracking_error", "turnover", "trading_cost"),
)
"""The attributes of a choice that go into JSON as they are."""
MEASURES = {"expected_return": "Return", "volatility": "Volatility", "tracking_error": "Tracking error"}
"""The attributes that a choice and a holdout both have, with their titles."""

# The titles of the limits that keywords set, by what they bound: a share of the fund, a return or risk, or a count.
_SHARES = {
    "min_weight": "Weight nearest its floor",
    "max_weight": "Weight nearest its cap",
    UNCAPPED: "Largest weight among assets with no cap",
    "max_turnover": "Turnover",
}
_RATES = {"min_return": "Expected return", "max_volatility": "Volatility", "max_tracking_error": "Tracking error"}
_COUNTS = {
    "k": "Number of names",
    "include": "Required names held",
    "exclude": "Excluded names held",
    "max_replacements": "Replacements",
}
_UNSEEN = 1e-8  # Six decimals of a per cent show nothing under this.
_BINDING = 1e-6  # A slack under this share of the value is within the accuracy of the weights.
_ROUNDING = 1e-10  # A slack under this is none, even beside a value of 0.


def percent(value: float, sign: str = "-") -> str:
    """Write two decimals, or as many as six where that would show a small figure as 0."""
    if math.isnan(value):
        return "n/a"
    if abs(value) < _UNSEEN:
        return "0.00%"
    return f"{value:{sign},.{max(2, -math.floor(math.log10(100 * abs(value))))}%}"


def rate_form(in_per_cent: bool) -> Form:
    """Return how returns and risks are written."""
    return percent if in_per_cent else "{:.5g}".format


def objective_text(objective: float) -> str:
    return format(objective, ".6f" if 0.01 <= abs(objective) < 1e12 else ".7g")


def _change(value: float) -> str:
    return percent(value, "+")


def _number(value: float) -> str:
    if abs(value) >= 1e4:
        return f"{value:,.0f}"
    return np.format_float_positional(round(value, 9) + 0.0, 5, fractional=False, trim="-")


_money = "{:,.2f}".format
_shares = "{:,}".format
_SIDE = Column("side", "Side", str.title)
_BOUNDS = [Column(key, key.title(), None) for key in ("lower", "value", "upper", "slack")]
ORDER_COLUMNS = [
    Column("asset", "Order"),
    _SIDE,
    Column("shares", "Shares", _shares),
    Column("price", "Price", lambda price: _money(price) if price >= 1 else f"{price:.4g}"),
    Column("value", "Value", _money),
    Column("shares_before", "Shares before", _shares),
    Column("shares_after", "Shares after", _shares),
    Column("weight_after", "Weight after", percent),
]


@attrs.frozen(eq=False)
class Report:
    """A portfolio, with what was measured of it.

    Attributes
    ----------
    portfolio, problem, orders, holdout
        As for `write_report`.
    groups : mapping
        The group of the asset at each position, to show beside it.
    in_per_cent : bool
        Whether returns and risks are known to be fractions. Other moments may be in any unit.
    lists_exclusions : bool
        Whether the user excluded any names. A cap of 0 excludes one too, which needs no row of its own.
    """

    portfolio: Choice
    problem: Problem
    orders: Orders | None = None
    holdout: Holdout | None = None
    groups: Mapping[int, Any] = attrs.Factory(dict)
    in_per_cent: bool = True
    lists_exclusions: bool = True

    def tables(self) -> list[Table]:
        return [self.weights(), self.limits(), self._holdout(), self._trades(), *self._orders()]

    def as_json(self) -> Row:
        """Return the same facts in JSON's types."""
        orders = self.orders
        return self.figures(self.portfolio) | {
            "limits": [_limit_fields(reading) for reading in self._readings()],
            "orders": orders
            and fields(orders, ("rows", "capital", "cost", "cash")) | {"broken": [*map(_limit_fields, orders.broken)]},
            "holdout": self.holdout and holdout_fields(self.holdout),
        }

    def figures(self, choice: Choice) -> Row:
        """Return the part of the JSON that a runner-up has too."""
        weights = choice.weights[choice.weights != 0].tolist()
        trades = None if choice.trades is None else {str(row["asset"]): row["trade"] for row in self._changes(choice)}
        by_name = {"weights": dict(zip(map(str, choice.selected), weights, strict=True)), "trades": trades}
        return fields(choice, (*CHOICE_FIELDS, "bought", "sold", "replacements")) | by_name

    @property
    def labels(self) -> Sequence[Any]:
        return self.problem.labels or range(self.problem.n)

    @property
    def aim(self) -> str:
        problem = self.problem
        tracks = problem.benchmark is not None
        costs = ", allowing for trading costs" if problem.costs.any() else ""
        if problem.max_sharpe:
            return f"the highest Sharpe ratio{costs}"
        if problem.min_variance:
            return f"the least {'tracking error' if tracks else 'volatility'}{costs}"
        aversion = problem.risk_aversion * problem.risk_scale
        penalty = f" less {aversion:g} times the variance{' against the benchmark' if tracks else ''}"
        return f"the highest expected return{penalty if aversion else ''}{costs}"

    @property
    def is_refitted(self) -> bool:
        """Whether the holdout measured another portfolio, which was chosen on the earlier dates."""
        tested = None if self.holdout is None else self.holdout.portfolio
        return tested is not None and not np.array_equal(tested.weights, self.portfolio.weights)

    def weights(self) -> Table:
        problem, weights = self.problem, self.portfolio.weights
        variances = problem.risk.variances / problem.risk_scale
        vectors = {
            "weight": weights,
            "expected_return": problem.mu,
            "volatility": np.sqrt(np.where(variances < 0, np.nan, variances)),
        }
        if problem.holdings.any():
            vectors["before"] = problem.holdings
        if (benchmark := constituents(problem)) is not None:
            vectors.update(benchmark=benchmark, active=weights - benchmark)
        if not problem.equal:
            vectors.update(floor=problem.floor, cap=problem.cap)
        rows = [
            {"asset": self.labels[i], "group": self.groups.get(i)} | {key: each[i] for key, each in vectors.items()}
            for i in np.flatnonzero(weights).tolist()
        ]
        rate = rate_form(self.in_per_cent)
        columns = [
            Column("asset", "Asset"),
            Column("group", "Group"),
            Column("weight", "Weight", percent),
            Column("expected_return", "Return", rate, "text"),
            Column("volatility", "Risk (volatility)", rate, "text"),
            Column("before", "Held before", percent, "page"),
            Column("benchmark", "Benchmark", percent, "page"),
            Column("active", "Active weight", _change, "page"),
            Column("floor", "Floor", percent, "page"),
            Column("cap", "Cap", percent, "page"),
        ]
        total = {name: getattr(self.portfolio, name) for name in MEASURES}
        return Table("Weights", rows, columns, total=total | {"asset": "Portfolio", "weight": weights.sum()})

    def limits(self) -> Table:
        rows = [self._limit(reading) for reading in self._readings()]
        if rows and self.orders is not None and self.orders.weights.any():
            names = {row["name"] for row in rows}
            rounded = [reading for reading in self.problem.readings(self.orders.weights) if reading.name in names]
            for row, reading in zip(rows, rounded, strict=True):
                row["rounded"] = ("" if reading.kept else "broken: ") + row["form"](reading.value)
        columns = [*_limit_columns("Limit"), Column("status", "Status"), Column("rounded", "In whole shares", format)]
        return Table("Limits", rows, columns, "Slack is the distance to the nearer bound. A binding limit is at it.")

    def _readings(self) -> list[Reading]:
        """Return those of the limits that the user set. A fixed number of names is worth no table by itself."""
        problem, weights = self.problem, self.portfolio.weights
        bans_only_index = problem.benchmark is not None and np.array_equal(problem.banned, problem.benchmark > 0)
        implied = ["exclude"] if bans_only_index or not self.lists_exclusions else []
        readings = [each for each in problem.readings(weights) if each.name not in implied or not each.kept]
        is_plain = len(readings) == 1 and problem.least == problem.most and readings[0].kept
        return [] if is_plain or not weights.any() else readings

    def _limit(self, reading: Reading) -> Row:
        name = reading.name
        title = (_SHARES | _RATES | _COUNTS).get(name, name)
        is_share = name in _SHARES or name.endswith(NO_SHARES) or (name in _RATES and self.in_per_cent)
        lower = -math.inf if reading.lower is None else reading.lower
        upper = math.inf if reading.upper is None else reading.upper
        for row in self.problem.rows:  # The limits on a group's weight and on its names can share a name.
            if (row.name, *row.stated_bounds) == (name, lower, upper):
                title = f"{name} (names)" if row.on_names and not name.startswith("names ") else title
                is_share = is_share or (is_group(row) and not row.on_names)
                break
        shown = {"title": title, "form": percent if is_share else _number, "status": self._status(reading)}
        return _limit_fields(reading) | shown

    def _status(self, reading: Reading) -> str:
        if not reading.kept:
            return "Broken"
        yes_or_no = {"include", "exclude", *(type(each).__name__ for each in self.problem.constraints)}
        if reading.name in yes_or_no or (reading.name == "k" and reading.lower == reading.upper):
            return "Kept"
        return "Binding" if reading.slack <= _BINDING * abs(reading.value) + _ROUNDING else "Kept"

    def _holdout(self) -> Table:
        if (holdout := self.holdout) is None:
            return Table("Holdout", [])
        tested = holdout.portfolio or self.portfolio
        benchmark = holdout.benchmark_return, holdout.benchmark_volatility, None
        rows = [
            {"measure": title, "estimated": getattr(tested, name), "holdout": later, "benchmark": index}
            for (name, title), index in zip(MEASURES.items(), benchmark, strict=True)
            if (later := getattr(holdout, name)) is not None
        ]
        columns = [Column(key, key.title(), percent) for key in ("estimated", "holdout")]
        columns = [Column("measure", "Measure"), *columns, Column("benchmark", "Benchmark in the holdout", percent)]
        note = f"{holdout_span(holdout)}. Figures are annual and before costs, with the weights restored every period."
        if self.is_refitted:
            note += " This tests the method, on the portfolio that it chose from the earlier dates."
        return Table("Holdout", rows, columns, note)

    def _trades(self) -> Table:
        portfolio = self.portfolio
        if portfolio.bought is None or portfolio.sold is None:
            return Table("Trades", [])
        if portfolio.trades is None:
            sides = {"sell": portfolio.sold, "buy": portfolio.bought}
            rows = [{"asset": name, "side": side} for side, names in sides.items() for name in names]
            note = "The holdings were not given as weights, so these are only the names that leave and enter."
        else:
            rows = self._changes(portfolio)
            note = "Trades are shares of the fund. Turnover is half their sum."
        columns = [Column("asset", "Trade"), _SIDE, Column("before", "Before", percent)]
        columns += [Column("after", "After", percent), Column("trade", "Change", _change)]
        return Table("Trades", rows, columns, note, "There are no trades to list.")

    def _changes(self, choice: Choice) -> list[Row]:
        """Return a row for each weight that changes, from the largest sale to the largest purchase."""
        moves = [*zip(self.labels, self.problem.holdings.tolist(), choice.weights.tolist(), strict=True)]
        moves += [(name, weight, 0.0) for name, weight in self.problem.outside.items()]
        rows = [
            {"asset": name, "side": "buy" if trade > 0 else "sell", "before": before, "after": after, "trade": trade}
            for name, before, after in moves
            if abs(trade := after - before) > SAME_WEIGHT or (before and not after)
        ]
        return sorted(rows, key=lambda row: row["trade"])

    def _orders(self) -> list[Table]:
        if (orders := self.orders) is None:
            return []
        sold, bought = (sum(row["value"] for row in orders.rows if row["side"] == side) for side in ("sell", "buy"))
        money = {"Capital": orders.capital, "Sales": sold, "Purchases": bought, "Costs": orders.cost}
        money["Cash left"] = orders.cash
        unpriced = "A holding with no price is sold whole, and is taken to fetch its stated value."
        note = unpriced if any(row["price"] is None for row in orders.rows) else ""
        return [
            Table("Orders", orders.rows, ORDER_COLUMNS, note, "There is nothing to trade in whole shares."),
            Table("Cash", [money], [Column(key, key, _money) for key in money]),
            Table(
                "Limits broken in whole shares",
                [*map(self._limit, orders.broken)],
                _limit_columns("Broken by rounding"),
                "Weights are shares of the fund after costs, cash included.",
                "Rounding breaks no limit.",
            ),
        ]


def _limit_columns(title: str) -> list[Column]:
    """Text names a limit by its keyword, and a page in words."""
    return [Column("name", title, only="text"), Column("title", title, only="page"), *_BOUNDS]


def _limit_fields(reading: Reading) -> Row:
    return attrs.asdict(reading) | {"slack": reading.slack}


def holdout_span(holdout: Holdout) -> str:
    return f"{holdout.n_returns:,} returns from {date_text(holdout.start)} to {date_text(holdout.end)}"


def holdout_fields(holdout: Holdout) -> Row:
    figures = attrs.asdict(holdout, filter=attrs.filters.exclude("portfolio"))
    return figures | {"start": date_text(holdout.start), "end": date_text(holdout.end)}


def constituents(problem: Problem) -> np.ndarray | None:
    """Return the benchmark's weights, unless it is a series that can't be bought and so has none to compare."""
    return None if problem.benchmark is None or not problem.benchmark[~problem.banned].any() else problem.benchmark
