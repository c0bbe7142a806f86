"""Median times to a target, and a figure of them."""

import itertools
import math
import statistics

from tests.benchmarks.measure import duration, timed

_FIRST_FEW, _PASSES, _SHORT = 5, 3, 0.05


def ours(solver, model, target, **options):
    """Return a runner with default settings, which has its compiled code ready."""
    solver(model, engine="compiled", **options).solve(max_sweeps=300)

    def seconds(seed, limit):
        taken, result = timed(lambda: solver(model, seed=seed, **options).solve(limit, target))
        return taken if result.cost <= target else math.inf

    return seconds


def race(runners, seeds, limit):
    """Return each runner's median. It is infinite once over half of the seeds, or all of the first few, have missed.

    A slow spell of the machine can cover all the short runs of one solver, so each is the quickest of several passes.
    """
    times = {name: [] for name in runners}
    for name, runner in runners.items():
        for seed in range(seeds):
            misses = times[name].count(math.inf)
            seconds = math.inf if misses > seeds // 2 or misses == seed >= _FIRST_FEW else runner(seed, limit)
            times[name].append(seconds if seconds <= limit else math.inf)
    for _, name, seed in itertools.product(range(_PASSES - 1), runners, range(seeds)):
        if times[name][seed] < _SHORT:
            times[name][seed] = min(times[name][seed], runners[name](seed, limit))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def cells(medians, limit):
    return [duration(seconds) if seconds < math.inf else f"over {limit:g} s" for seconds in medians.values()]


def lead(own, peer, limit):
    """Return how many times sooner we are. A miss counts as the limit."""
    return min(peer, limit) / min(own, limit)


def draw(results, path):
    """Plot the medians of each instance, given by section."""
    from matplotlib import pyplot as plt

    heights = [len(rows) + 1 for rows in results.values()]
    _, axes = plt.subplots(len(results), figsize=(8, 1.2 + 0.26 * sum(heights)), height_ratios=heights, squeeze=False)
    styles = {"Tempering": "oC0", "Annealing": "sC9", "D-Wave annealing": "^C1", "OpenJij": "DC2", "D-Wave tabu": "xC3"}
    for ax, (title, rows) in zip(axes[:, 0], results.items(), strict=True):
        for name, style in styles.items():
            if name in next(iter(rows.values())):
                label = name if name.startswith(("D", "O")) else f"temperwalk {name.lower()}"
                ax.semilogx([1000 * medians[name] for medians in rows.values()], list(rows), style, label=label, ms=5)
        ax.set(title=title, xlim=(0.1, 6000), ylim=(len(rows) - 0.4, -0.6))
        ax.grid(alpha=0.3)
        ax.legend(fontsize="small", loc="upper right")
    ax.set_xlabel("Median milliseconds to the best known value (no mark: not reached)")
    plt.tight_layout()
    plt.savefig(path, dpi=110)
