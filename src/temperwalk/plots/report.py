"""One page about a portfolio, for an investment committee."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.files import atomic_writer
from temperwalk.plots import portfolios
from temperwalk.plots.page import document, element, figures, picture, section
from temperwalk.plots.portfolios import MOST_BARS
from temperwalk.portfolio.data.moments import Moments
from temperwalk.portfolio.data.screening.notices import warnings_on
from temperwalk.portfolio.holdout import Holdout
from temperwalk.portfolio.orders.listing import Orders
from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.provenance import Provenance, estimator_text
from temperwalk.portfolio.report import EXPOSURES, Report, aim_text, percent
from temperwalk.portfolio.results import Choice, Portfolio, gap_text
from temperwalk.validation.items import as_list
from temperwalk.validation.messages import counted

_ENDINGS = {
    "time_limit": "reached its time limit",
    "max_sweeps": "reached its limit on work",
    "target_cost": "reached the objective that it was asked for",
    "interrupted": "was interrupted",
    "converged": "stopped finding better ones",
    "stalled": "stalled",
}


def write_report(
    path: str | os.PathLike[str],
    portfolio: Choice,
    problem: Problem,
    *,
    orders: Orders | None = None,
    holdout: Holdout | None = None,
    history: Any = None,
    moments: Moments | None = None,
    files: Sequence[str | os.PathLike[str]] = (),
    title: str | None = None,
) -> None:
    """Write one HTML file, with no scripts and no links, whole or not at all. This needs the ``plot`` extra.

    Parameters
    ----------
    path : str or path
    portfolio : Portfolio or Choice
        Its returns are shown as per cents, so μ and Σ should be in fractions: 0.05 for 5%.
    problem : Problem
        From `fund_problem`, with the arguments that gave `portfolio`.
    orders : Orders, optional
        From `order_list`. Without it, trades are shown in weights.
    holdout : Holdout, optional
        From `out_of_sample`.
    history : pandas.DataFrame, optional
        Prices by date, for the plot that `growth` draws.
    moments : Moments, optional
        From `sample_moments`, if that gave μ and Σ. The page then names the estimator, and repeats its warnings.
    files : list of str or path, optional
        The data files, to be named on the page.
    title : str, optional
    """
    portfolios.checked_labels(portfolio, problem)
    if orders is not None and len(orders.weights) != problem.n:
        raise ValueError(f"the orders are for {len(orders.weights)} assets, but the problem has {problem.n}")
    provenance = Provenance(files=[*map(str, as_list(files))])
    if moments is not None:
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be the result of sample_moments, not a {type(moments).__name__}")
        estimator = estimator_text(moments, has_forecasts=not np.isin(problem.mu, moments.mu).all())
        warnings = warnings_on(moments, moments.uneven_spacing)
        provenance = attrs.evolve(provenance, estimator=estimator, warnings=warnings)
    with atomic_writer(path) as stream:
        stream.write(report_page(Report(portfolio, problem, orders, holdout, provenance=provenance), history, title))


def report_page(report: Report, history: Any, title: str | None = None) -> str:
    """Return the report's tables as HTML, with a summary and plots."""
    weights, limits, comparison, holdout, *details = attrs.evolve(report, in_per_cent=True).tables()
    weights.rows.sort(key=lambda row: -row["weight"])
    parts = [*_summary(report), *section(comparison), *section(limits), *section(holdout), *_plots(report, history)]
    for table in weights, *details, report.provenance.table():
        parts += section(table)
    return document(title or "Portfolio report", parts)


def _summary(report: Report) -> Iterator[str]:
    portfolio = report.portfolio
    shares = {
        "Expected return": portfolio.expected_return,
        "Volatility": portfolio.volatility,
        "Tracking error": portfolio.tracking_error,
        "Turnover": portfolio.turnover,
        "Trading cost": portfolio.trading_cost or None,
    }
    shown = {name: percent(value) for name, value in shares.items() if value is not None}
    sentences = f"Made on {report.provenance.date.isoformat()}", report.provenance.estimator
    yield element("p", " ".join(f"{each}." for each in sentences if each), "note")
    yield figures({"Names": f"{len(portfolio.selected):,}"} | shown)
    if report.problem.short is not None:
        measures = report.measures(portfolio.weights)
        yield figures({title: percent(measures[key]) for key, title in EXPOSURES.items()})
    yield element("p", f"The aim was {aim_text(report.problem)}. {_proof(portfolio)}")
    if broken := sum(not row["kept"] for row in report.limits().rows):
        yield element("p", f"These weights break {broken} of the limits below.", "alert")
    if count := len(report.provenance.warnings):
        yield element("p", f"See Data, at the end, for {counted(count, 'warning')}.", "warning")
    note = (
        "Return and risk are estimates from the data that chose the portfolio, so they tend to flatter it. They are "
        "for the period of the inputs: a year, if estimated from prices. The return is before costs."
    )
    if report.problem.repaired:
        note += " The covariance was indefinite, and the figures are those of its repair."
    yield element("p", note, "note")


def _proof(portfolio: Choice) -> str:
    if not isinstance(portfolio, Portfolio):
        return "This portfolio is a runner-up, and is not proven optimal."
    if portfolio.optimal:
        return f"This portfolio is proven optimal for its inputs, with an objective of {portfolio.objective:.4g}."
    bound = ""
    if portfolio.lower_bound is not None and math.isfinite(portfolio.lower_bound):
        bound = f" Its objective is {portfolio.objective:.7g}, and no portfolio within the limits has one under"
        bound += f" {portfolio.lower_bound:.7g}: a gap of {gap_text(portfolio)}."
    ending = _ENDINGS.get(portfolio.stop_reason, "ended")
    return f"This portfolio is not proven optimal: it is the best found before the search {ending}.{bound}"


def _plots(report: Report, history: Any) -> Iterator[str]:
    portfolio, problem = report.portfolio, report.problem
    if history is not None:
        holdout = None if report.is_refitted else report.holdout  # Its dates then helped to choose the weights.
        why = "only the holdout is out of sample" if holdout else "any dates that chose the weights flatter them"
        note = f"The chosen weights, restored every period, before costs. This is no track record: {why}."
        yield element("h2", "Growth")
        yield element("p", note, "note")
        yield picture(functools.partial(portfolios.growth, portfolio, problem, history, holdout=holdout), 3, "Growth")
    for name, rows in portfolios.classifications(problem).items():
        draw = functools.partial(portfolios.group_weights, portfolio, problem, name=name)
        yield from _bar_chart(f"Group weights: {name}", draw, len(rows))
    draw = functools.partial(portfolios.weights, portfolio, problem)
    yield from _bar_chart("Largest weights", draw, int(np.logical_or(portfolio.weights, problem.holdings).sum()))


def _bar_chart(title: str, draw: Callable[[Any], Any], count: int) -> Iterator[str]:
    yield element("h2", title)
    if count > MOST_BARS:
        yield element("p", f"The plot shows the {MOST_BARS} largest of {count:,}.", "note")
    yield picture(draw, 0.9 + 0.21 * min(count, MOST_BARS), title)
