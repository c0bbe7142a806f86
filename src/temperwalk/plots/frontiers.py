"""The picture of a frontier."""

from collections.abc import Mapping
from typing import Any

from temperwalk.extras import require
from temperwalk.plots.canvas import add_legend, labelled_axes
from temperwalk.portfolio.frontiers.results import Frontier


def frontier(frontiers: Frontier | Mapping[Any, Frontier], ax: Any = None, *, percent: bool = False) -> Any:
    """Plot expected return against volatility. The line only joins the points: no portfolio need lie between two.

    The return is net of trading costs. If every frontier has a benchmark, tracking error replaces volatility.

    Parameters
    ----------
    frontiers : Frontier, or a dict of them
        A dict's keys label the lines.
    ax : matplotlib.axes.Axes, optional
    percent : bool
        Show 0.05 as 5%.
    """
    several = list(frontiers.values()) if isinstance(frontiers, Mapping) else [frontiers]
    if not several or not all(isinstance(each, Frontier) for each in several):
        raise TypeError("plots.frontier needs the result of temperwalk.frontier(), or a dict of them")
    active = all(each.tracking_errors is not None for each in several)
    returns = "Expected return after costs" if any(each.has_costs for each in several) else "Expected return"
    ax = labelled_axes(ax, "Tracking error" if active else "Volatility", returns)
    style = {"marker": "o", "markersize": 4, "linewidth": 0.8}
    lines = [
        ax.plot(each.tracking_errors if active else each.volatilities, each.net_returns, **style)[0] for each in several
    ]
    if percent:
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(require("matplotlib.ticker", "plot").PercentFormatter(1))
    if isinstance(frontiers, Mapping):
        add_legend(ax, lines, list(frontiers), loc="lower right")
    return ax
