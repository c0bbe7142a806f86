"""A portfolio, a frontier and a problem in a few lines. Returns and risks are in the input's units."""

from typing import Any

from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.report import aim_text, contribution_columns, objective_text, percent, rate_form
from temperwalk.portfolio.results import Choice, Portfolio, gap_text
from temperwalk.tables import Column, Table, aligned, fields
from temperwalk.validation.messages import counted, listed

_MOST_NAMES = 10  # With the summary, so many fit on half a screen.
_MOST_POINTS = 25  # A frontier of the default size is shown whole.
_rate = rate_form(in_per_cent=False)
_FIGURES = [
    Column("objective", "Objective", objective_text),
    Column("expected_return", "Return", _rate),
    Column("volatility", "Volatility", _rate),
    Column("tracking_error", "Tracking error", _rate),
    Column("turnover", "Turnover", percent),
]
_KEYS = [column.key for column in _FIGURES]


def choice_text(choice: Choice) -> str:
    """Return the main figures, and the largest positions."""
    figures = fields(choice, _KEYS)
    summary = [("Names", f"{len(choice.selected):,} of {len(choice.weights):,}")]
    summary += [(column.title, cell) for column in _FIGURES if (cell := column.cell(figures, ""))]
    if isinstance(choice, Portfolio):
        gap = "" if choice.optimal or choice.gap is None else f", with a gap of {gap_text(choice)}"
        summary.append(("Stop reason", choice.stop_reason + gap))
    rows = sorted((row for row in choice._analysis.positions() if row["weight"]), key=lambda row: -abs(row["weight"]))
    columns = [Column("asset", "Asset"), Column("weight", "Weight", percent), Column("trade", "Trade", percent)]
    columns += contribution_columns(_rate)
    lines = [*map(str.rstrip, aligned(summary, left=(0, 1))), *Table("", rows[:_MOST_NAMES], columns).lines()]
    if len(rows) > _MOST_NAMES:
        lines.append(f"These are the {_MOST_NAMES} largest positions; to_frame() has all {len(rows):,}.")
    return "\n".join(lines)


def frontier_text(frontier: Any) -> str:
    """Return a line for each point, or for evenly spread points if there are many."""
    count = len(frontier)
    shown = min(count, _MOST_POINTS)
    places = [round(i * (count - 1) / max(shown - 1, 1)) for i in range(shown)]
    rows = [
        fields(frontier[place], [*_KEYS, "stop_reason"])
        | {"place": place, "aversion": frontier[place].risk_aversion, "names": len(frontier[place].selected)}
        for place in places
    ]
    columns = [Column("place", "Point", format), Column("aversion", "Risk aversion", _rate)]
    columns += [Column("names", "Names", format), *_FIGURES[1:], Column("stop_reason", "Stop reason")]
    heading = f"A frontier of {counted(count, 'portfolio')} from {len(frontier.labels):,} assets"
    heading += ", interrupted before its end" * frontier.interrupted
    heading += f", of which {shown} are shown" * (shown < count)
    return "\n".join([heading, *Table("", rows, columns).lines()])


def problem_text(problem: Problem) -> str:
    """Return its size, its aim and the names of its limits, on one line."""
    sizes = f"{_span(problem.least, problem.most)} {'longs' if problem.short else 'names'}"
    if problem.short is not None:
        sizes += f" and {_span(problem.short.least, problem.short.most)} shorts"
    bounds = [] if problem.equal else ["min_weight", "max_weight"]
    keywords = "max_turnover", "max_replacements", "min_trade", "max_trades", "max_volatility", "max_tracking_error"
    names = bounds + [name for name in keywords if getattr(problem, name) is not None]
    names += [row.name.partition(": ")[0] for row in problem.rows]
    names += [each.title for each in problem.concentrations]
    names += [type(each).__name__ for each in problem.constraints]
    limits = f", under {listed(dict.fromkeys(names))}" if names else ""
    return f"<Problem: {sizes} of {problem.n:,} assets, for {aim_text(problem)}{limits}>"


def _span(least: int, most: int) -> str:
    return f"{least}" if least == most else f"{least} to {most}"
