"""Pictures of searches and samples."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from temperwalk.extras import require
from temperwalk.plots.canvas import BESIDE, add_legend, labelled_axes, spread
from temperwalk.runtime.results import Result
from temperwalk.solvers.sampling.samples import Samples
from temperwalk.validation.scalars import whole_number

_MOST_LEGEND_ENTRIES = 12  # So many fit beside the axes.
_MOST_BINS = 40  # More would show noise.
_PATH_SAMPLES = 150  # Over more samples, single moves can't be told apart.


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
        What the horizontal axis measures.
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
    ax = labelled_axes(ax, against.capitalize(), "Best cost")
    lines = []
    for result in named.values():
        spent = getattr(result.trace, against)
        # A log scale has no zero, so the start is drawn at the first proposal.
        spent = np.maximum(spent, 1) if against == "proposals" else spent
        lines += ax.plot(spent, result.trace.costs, drawstyle="steps-post", marker="o", markersize=4, markevery=[-1])
    ax.set_xscale("log")
    if isinstance(results, Mapping) or 1 < len(named) <= _MOST_LEGEND_ENTRIES:
        add_legend(ax, lines, list(named), loc="upper right")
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
    ax = labelled_axes(ax, "Temperature", "Rate")
    ax.set(xscale="log", ylim=(0, 1.2), yticks=np.linspace(0, 1, 6))
    bars = ax.bar(temperatures[:-1], exchanged, np.diff(temperatures), align="edge", color="#9ecae1", edgecolor="white")
    (line,) = ax.plot(temperatures, accepted, color="#d95f02", marker="o", markersize=5, clip_on=False)
    ticks = temperatures[:: -(-len(temperatures) // 8)]
    ax.set_xticks(ticks, [f"{temperature:.3g}" for temperature in ticks])
    ax.set_xticks([], minor=True)
    add_legend(ax, [line, bars], ["moves in a slot", "exchanges on an edge"], loc="upper center", ncols=2)
    return ax


def cost_histograms(samples: Samples, ax: Any = None) -> Any:
    """Plot the distribution of costs at each temperature. Neighbours have to overlap for exchanges to succeed.

    Parameters
    ----------
    samples : Samples
    ax : matplotlib.axes.Axes, optional
    """
    _check_samples(samples, "cost_histograms")
    ax = labelled_axes(ax, "Cost", "Share of samples")
    edges = _bin_edges(samples.costs)
    colours = require("matplotlib", "plot").colormaps["plasma"](np.linspace(0, 0.85, len(samples.temperatures)))
    outlines = []
    for costs, colour in zip(samples.costs.T, colours, strict=True):
        shares = np.histogram(costs, edges)[0] / len(costs)
        outlines.append(ax.stairs(shares, edges, fill=True, facecolor=(colour, 0.15), edgecolor=colour, linewidth=1.2))
    slots = spread(len(outlines), _MOST_LEGEND_ENTRIES)[::-1]
    labels = [f"{samples.temperatures[slot]:.3g}" for slot in slots]
    add_legend(ax, [outlines[slot] for slot in slots], labels, title="Temperature", **BESIDE)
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
    chosen = spread(slots, 3) if replicas is None else [whole_number("a replica", r, 0, slots - 1) for r in replicas]
    shown = np.arange(max(count - whole_number("last", last, 1), 0), count)
    slot_of = np.argsort(samples.replicas[shown], axis=1)
    ax = labelled_axes(ax, "Sample", "Temperature")
    lines = [ax.plot(shown, slot_of[:, replica], linewidth=1.3)[0] for replica in chosen]
    ticks = spread(slots, _MOST_LEGEND_ENTRIES)
    ax.set_yticks(ticks, [f"{samples.temperatures[slot]:.3g}" for slot in ticks])
    ax.set_ylim(-0.3, slots - 0.7)
    ax.margins(x=0)
    add_legend(ax, lines, chosen, title="Replica", **BESIDE)
    return ax


def _check_samples(samples: Any, name: str) -> None:
    if not isinstance(samples, Samples):
        raise TypeError(f"{name} needs the samples of ParallelTempering.sample(), not a {type(samples).__name__}")


def _bin_edges(costs: np.ndarray) -> np.ndarray:
    """Where costs lie on a grid, every bin gets equally many of its points, or the bars would alternate in height."""
    levels = np.unique(costs)
    span = levels[-1] - levels[0]
    gaps = np.diff(levels)
    gaps = gaps[gaps > max(1e-9 * span, 1e-12 * np.abs(levels).max())]  # Running costs differ by rounding.
    if not len(gaps):
        return levels[0] + np.array([-0.5, 0.5]) * (abs(levels[0]) / 10 or 1)
    step = gaps.min()
    if np.abs(gaps / step - np.round(gaps / step)).max() > 1e-3:
        return np.linspace(levels[0], levels[-1], _MOST_BINS + 1)
    width = step * np.ceil((span / step + 0.5) / _MOST_BINS)
    return levels[0] - step / 2 + width * np.arange((span + step / 2) // width + 2)
