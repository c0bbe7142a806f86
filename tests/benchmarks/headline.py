"""One figure, and one picture, for all races that the best peer doesn't end at once."""

import math

import numpy as np

from tests.benchmarks.race import lead

OURS, NOT_PEERS = "Tempering", ("Tempering", "Annealing", "Fused loop")
LEAST_PEER_SECONDS, _RESAMPLES = 0.05, 4000


def best_peer(medians):
    return min((name for name in medians if name not in NOT_PEERS), key=medians.get)


def hard_races(races):
    """Return the instances on which the best peer is slow. One that neither side solves says nothing."""
    return {
        name: medians
        for section in races.values()
        for name, medians in section.items()
        if medians[best_peer(medians)] > LEAST_PEER_SECONDS
        and min(medians[OURS], medians[best_peer(medians)]) < math.inf
    }


def mean_lead(instances):
    """Return the geometric mean, and a 95% interval from resampling the instances and the seeds of each."""
    rng = np.random.default_rng(0)

    def resampled(medians, name):
        times = np.minimum(medians.times[name], medians.limit)
        return np.median(rng.choice(times, (_RESAMPLES, len(times))), axis=1)

    logs = np.log([resampled(each, best_peer(each)) / resampled(each, OURS) for each in instances])
    means = np.take_along_axis(logs, rng.integers(len(logs), size=logs.shape), 0).mean(0)
    mean = np.mean([math.log(lead(each[OURS], each[best_peer(each)], each.limit)) for each in instances])
    return math.exp(mean), *np.exp(np.quantile(means, [0.025, 0.975]))


def report(races, figure):
    if not (hard := hard_races(races)):
        return
    print(f"\n## Where the best peer needs over {1000 * LEAST_PEER_SECONDS:g} ms\n\n{'; '.join(hard)}.\n")
    mean, low, high = mean_lead(list(hard.values()))
    print(f"On these {len(hard)}, tempering is {mean:.1f} times sooner (95% interval: {low:.1f} to {high:.1f}).")
    if figure:
        draw(hard, figure)


def draw(instances, path):
    from matplotlib import pyplot as plt

    _, ax = plt.subplots(figsize=(8, 1.3 + 0.27 * len(instances)), layout="constrained")
    ordered = sorted(
        instances.items(), key=lambda item: lead(item[1][OURS], item[1][best_peer(item[1])], item[1].limit)
    )
    for place, (_, medians) in enumerate(ordered):
        peer = best_peer(medians)
        times = [1000 * min(medians[name], medians.limit) for name in (OURS, peer)]
        ax.plot(times, [place, place], color="0.75", zorder=1)
        for name, time, colour in zip((OURS, peer), times, ("C0", "C1"), strict=True):
            ax.plot(time, place, "o" if medians[name] < math.inf else ">", color=colour)
        label = peer if medians[peer] < math.inf else "no peer"
        ax.annotate(label, (max(times), place), (7, -3), textcoords="offset points", fontsize=8, color="C1")
    for style, label in (
        ("oC0", "temperwalk, default settings"),
        ("oC1", "best peer, tuned"),
        (">k", "not by the limit"),
    ):
        ax.plot([], [], style, label=label)
    ax.set(xscale="log", yticks=range(len(ordered)), yticklabels=[name for name, _ in ordered])
    ax.set(xlabel="Median milliseconds to the best known value", xlim=(None, 5 * ax.get_xlim()[1]))
    ax.grid(alpha=0.3, axis="x")
    ax.figure.legend(loc="outside upper center", ncols=3, frameon=False)
    plt.savefig(path, dpi=110)
