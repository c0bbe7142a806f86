"""Pictures of searches, samples and studies. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from temperwalk.checks import whole_number
from temperwalk.extras import require
from temperwalk.solvers.results import Result
from temperwalk.solvers.samples import Samples

_MOST_LEGEND_ENTRIES, _MOST_BINS, _PATH_SAMPLES = 12, 40, 150
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}


def convergence(
    results: Result | Sequence[Result] | Mapping[Any, Result],
    ax: Any = None,
    *,
    against: Literal["seconds", "proposals"] = "seconds",
) -> Any:
    """Plot the best cost so far.

    Parameters
    ----------
    results : Result, or a list or dict of them
        A dict's keys label the lines.
    ax : matplotlib.axes.Axes, optional
    against : {"seconds", "proposals"}
    """
    if against not in ("seconds", "proposals"):
        raise ValueError(f"against must be 'seconds' or 'proposals', not {against!r}")
    if not isinstance(results, Mapping):
        listed = results if np.iterable(results) else [results]
        named = {f"search {number}": result for number, result in enumerate(listed, 1)}
    else:
        named = dict(results)
    if not named or not all(isinstance(result, Result) for result in named.values()):
        raise TypeError("convergence needs the result of solve(), or a list or dict of them")
    ax, lines = _axes(ax, against.capitalize(), "Best cost"), []
    for result in named.values():
        spent = getattr(result.trace, against)
        # A log scale has no zero, so the start is drawn at the first proposal.
        spent = np.maximum(spent, 1) if against == "proposals" else spent
        lines += ax.plot(spent, result.trace.costs, drawstyle="steps-post", marker="o", markersize=4, markevery=[-1])
    ax.set_xscale("log")
    if isinstance(results, Mapping) or 1 < len(named) <= _MOST_LEGEND_ENTRIES:
        _legend(ax, lines, list(named), loc="upper right")
    return ax


def ladder(source: Result | Samples, ax: Any = None) -> Any:
    """Plot a ladder's temperatures, with the acceptance rate in each slot and the exchange rate on each edge.

    Parameters
    ----------
    source : Result or Samples
        From `ParallelTempering`.
    ax : matplotlib.axes.Axes, optional
    """
    names = "temperatures", "acceptance_rates", "exchange_rates"
    if isinstance(source, Samples):
        figures = {name: getattr(source, name) for name in names}
    elif not isinstance(source, Result) or "exchange_rates" not in (figures := source.diagnostics):
        raise TypeError("ladder needs a result or samples of ParallelTempering")
    temperatures, accepted, exchanged = (np.array(figures[name], float) for name in names)
    if not len(temperatures):
        raise ValueError("this search has no ladder, because it ended while it was still choosing temperatures")
    ax = _axes(ax, "Temperature", "Rate")
    ax.set(xscale="log", ylim=(0, 1.2), yticks=np.linspace(0, 1, 6))
    bars = ax.bar(temperatures[:-1], exchanged, np.diff(temperatures), align="edge", color="#9ecae1", edgecolor="white")
    (line,) = ax.plot(temperatures, accepted, color="#d95f02", marker="o", markersize=5, clip_on=False)
    ticks = temperatures[:: -(-len(temperatures) // 8)]
    ax.set_xticks(ticks, [f"{temperature:.3g}" for temperature in ticks])
    ax.set_xticks([], minor=True)
    _legend(ax, [line, bars], ["moves in a slot", "exchanges on an edge"], loc="upper center", ncols=2)
    return ax


def cost_histograms(samples: Samples, ax: Any = None) -> Any:
    """Plot the distribution of costs at each temperature. Neighbours have to overlap for exchanges to succeed.

    Parameters
    ----------
    samples : Samples
    ax : matplotlib.axes.Axes, optional
    """
    _check_samples(samples, "cost_histograms")
    ax, edges = _axes(ax, "Cost", "Share of samples"), _bin_edges(samples.costs)
    colours = require("matplotlib", "plot").colormaps["plasma"](np.linspace(0, 0.85, len(samples.temperatures)))
    outlines = []
    for costs, colour in zip(samples.costs.T, colours, strict=True):
        shares = np.histogram(costs, edges)[0] / len(costs)
        outlines.append(ax.stairs(shares, edges, fill=True, facecolor=(colour, 0.15), edgecolor=colour, linewidth=1.2))
    slots = _spread(len(outlines), _MOST_LEGEND_ENTRIES)[::-1]
    labels = [f"{samples.temperatures[slot]:.3g}" for slot in slots]
    _legend(ax, [outlines[slot] for slot in slots], labels, title="Temperature", **_BESIDE)
    return ax


def replica_paths(
    samples: Samples, ax: Any = None, *, replicas: Sequence[int] | None = None, last: int = _PATH_SAMPLES
) -> Any:
    """Plot the slots that replicas pass through. On a good ladder each travels from end to end.

    Parameters
    ----------
    samples : Samples
    ax : matplotlib.axes.Axes, optional
    replicas : list of int, optional
        Those to draw. By default there are three, which began at the ends and in the middle.
    last : int, default 150
        How many of the latest samples to draw.
    """
    _check_samples(samples, "replica_paths")
    count, slots = samples.replicas.shape
    chosen = _spread(slots, 3) if replicas is None else [whole_number("a replica", r, 0, slots - 1) for r in replicas]
    shown = np.arange(max(count - whole_number("last", last, 1), 0), count)
    slot_of, ax = np.argsort(samples.replicas[shown], axis=1), _axes(ax, "Sample", "Temperature")
    lines = [ax.plot(shown, slot_of[:, replica], linewidth=1.3)[0] for replica in chosen]
    ticks = _spread(slots, _MOST_LEGEND_ENTRIES)
    ax.set_yticks(ticks, [f"{samples.temperatures[slot]:.3g}" for slot in ticks])
    ax.set_ylim(-0.3, slots - 0.7)
    ax.margins(x=0)
    _legend(ax, lines, chosen, title="Replica", **_BESIDE)
    return ax


def gap_against_budget(study: Any, ax: Any = None) -> Any:
    """Plot each method's median gap to the reference against its time, with bars from the first to the third quartile.

    The time is the budget in a study of deadlines, and otherwise the mean runtime on each problem. A trial without an
    answer counts as worse than any other. Where the median trial has none, a cross stands at the top edge.

    Parameters
    ----------
    study : Study
        From `run_deadlines`, `compare` or `validate`.
    ax : matplotlib.axes.Axes, optional
    """
    if not hasattr(study, "gaps"):
        raise TypeError(f"gap_against_budget needs the result of a study, not a {type(study).__name__}")
    budgeted = study.runner == "budget"
    curves = {method: _quartiles(points) for method, points in study.gaps().items() if points}
    ax = _axes(ax, "Budget (s)" if budgeted else "Mean runtime (s)", "Normalised gap")
    positive = [gap for curve in curves.values() for gap in curve[1:].flat if 0 < gap < np.inf] or [1e-3]
    least, top = 10 ** np.floor(np.log10(min(positive))), 3 * max(positive)
    ax.set_yscale("symlog", linthresh=least, linscale=0.6)  # logarithmic, but with a place for 0
    ax.set(xscale="log", ylim=(-0.3 * least, top))
    ax.set_yticks([tick for tick in ax.get_yticks() if tick == 0 or least <= tick <= top])
    lines, crosses = [], []
    for number, (seconds, low, median, high) in enumerate(curves.values()):
        # Methods often tie, so each has a hollow marker of its own shape and size.
        style = {"marker": "osD^v<>ph*"[number % 10], "markersize": 9 - number % 5, "fillstyle": "none"}
        lost = np.isinf(median)
        lines += ax.plot(seconds, np.where(lost, np.nan, median), linestyle="-" if budgeted else "none", **style)
        colour = lines[-1].get_color()
        ax.vlines(seconds, np.minimum(low, top), np.minimum(high, top), color=colour, alpha=0.35, linewidth=3)
        if lost.any():
            crosses += ax.plot(seconds[lost], np.full(lost.sum(), top), "x", color=colour, clip_on=False)
    if budgeted:
        budgets = sorted({budget for curve in curves.values() for budget in curve[0]})
        ticks = [budgets[i] for i in _spread(len(budgets), 8)]
        ax.set_xticks(ticks, [f"{budget:g}" for budget in ticks])
        ax.set_xticks([], minor=True)
    _legend(ax, lines + crosses[:1], [*curves, *["no answer"][: len(crosses)]], **_BESIDE)
    return ax


def _quartiles(points: list[tuple[float, list[float]]]) -> np.ndarray:
    """Return four rows: the times, and the three quartiles at each. None is interpolated, as a gap may be infinite."""
    return np.array([[time, *np.quantile(gaps, [0.25, 0.5, 0.75], method="inverted_cdf")] for time, gaps in points]).T


def _check_samples(samples: Any, name: str) -> None:
    if not isinstance(samples, Samples):
        raise TypeError(f"{name} needs the samples of ParallelTempering.sample(), not a {type(samples).__name__}")


def _spread(size: int, most: int) -> list[int]:
    """Return up to `most` evenly spread indices, with both ends."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int).tolist()


def _bin_edges(costs: np.ndarray) -> np.ndarray:
    """Where costs lie on a grid, every bin gets equally many of its points, or the bars would alternate in height."""
    levels = np.unique(costs)
    span, gaps = levels[-1] - levels[0], np.diff(levels)
    gaps = gaps[gaps > max(1e-9 * span, 1e-12 * np.abs(levels).max())]  # Running costs differ by rounding.
    if not len(gaps):
        return levels[0] + np.array([-0.5, 0.5]) * (abs(levels[0]) / 10 or 1)
    step = gaps.min()
    if np.abs(gaps / step - np.round(gaps / step)).max() > 1e-3:
        return np.linspace(levels[0], levels[-1], _MOST_BINS + 1)
    width = step * np.ceil((span / step + 0.5) / _MOST_BINS)
    return levels[0] - step / 2 + width * np.arange((span + step / 2) // width + 2)


def _axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=(6.4, 3.6), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
    ax.set(xlabel=x_label, ylabel=y_label)
    return ax


def _legend(ax: Any, handles: list[Any], labels: Sequence[Any], **options: Any) -> None:
    """Show labels as they are. Matplotlib would read $…$ as a formula, and may hide one that starts with _."""
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False, usetex=False)
