"""The shortest round trip through some cities, by 2-opt moves.

python examples/travelling_salesman.py [FILE.tsp] [--seconds S]
"""

import argparse
import re
from pathlib import Path

import numpy as np

import temperwalk as tw

MAX_CITIES = 10_000  # The table of distances then takes 800 MB.


class TravellingSalesman(tw.Model):
    """A state lists the cities in order, from city 0. A transition (i, j) reverses the stretch from i to j.

    Parameters
    ----------
    distances : array_like, shape (n, n)
        It must be symmetric, so that a reversal changes only the two legs at its ends.
    """

    def __init__(self, distances):
        self.distances = d = np.array(distances, dtype=float)
        if d.ndim != 2 or not 3 <= len(d) == d.shape[1]:
            raise ValueError(f"distances must be a square matrix for at least 3 cities, not of shape {d.shape}")
        if not np.isfinite(d).all() or not np.allclose(d, d.T, rtol=1e-12, atol=0):
            raise ValueError("distances must be finite and symmetric")

    def random_state(self, rng):
        return np.append(0, 1 + rng.permutation(len(self.distances) - 1))

    def cost(self, tour):
        return self.distances[tour, np.roll(tour, 1)].sum()

    def random_transition(self, tour, rng):
        i, j = rng.integers(1, len(tour)), rng.integers(1, len(tour) - 1)
        j += j >= i  # any position but i
        return min(i, j), max(i, j)

    def cost_difference(self, tour, transition):
        (i, j), d = transition, self.distances
        before, first, last = tour[i - 1], tour[i], tour[j]
        after = tour[j + 1 if j + 1 < len(tour) else 0]
        return d[before, last] + d[first, after] - d[before, first] - d[last, after]

    def apply_transition(self, tour, transition):
        i, j = transition
        while i < j:
            tour[i], tour[j] = tour[j], tour[i]
            i, j = i + 1, j - 1


def distances_between(points):
    x, y = points.T
    return np.hypot(x[:, None] - x, y[:, None] - y)


def read_tsplib(path):
    """Return the distances in a TSPLIB file of type EUC_2D, which the format rounds to whole numbers."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace").upper()
    head, _, body = text.partition("NODE_COORD_SECTION")
    fields = dict(re.findall(r"(\w+)[ \t]*:[ \t]*(\S+)", head))
    if (kind := fields.get("EDGE_WEIGHT_TYPE")) != "EUC_2D":
        raise ValueError(f"EDGE_WEIGHT_TYPE must be EUC_2D, not {kind!r}")
    size = fields.get("DIMENSION", "")
    if not size.isdecimal() or not 0 < int(size) <= MAX_CITIES:
        raise ValueError(f"DIMENSION must be a number of cities up to {MAX_CITIES:,}, not {size!r}")
    n, numbers = int(size), np.array(body.partition("EOF")[0].lstrip(" \t:").split(), dtype=float)
    if len(numbers) != 3 * n or sorted(numbers[::3]) != list(range(1, n + 1)):
        raise ValueError(f"NODE_COORD_SECTION must hold a line 'city x y' for each city from 1 to {n}")
    rows = numbers.reshape(n, 3)
    return np.floor(distances_between(rows[rows[:, 0].argsort(), 1:]) + 0.5)


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Find a short tour.")
    parser.add_argument("file", nargs="?", help="a TSPLIB file of type EUC_2D (default: 30 random cities)")
    parser.add_argument("--seconds", type=float, default=3.0, help="the time to search for (default: 3)")
    options = parser.parse_args(arguments)
    try:
        points = np.random.default_rng(0).uniform(0, 1000, (30, 2))
        model = TravellingSalesman(read_tsplib(options.file) if options.file else distances_between(points))
        result = tw.ParallelTempering(model).solve(time_limit=options.seconds)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"length {result.cost:.10g}")
    print("tour", *result.state + 1)


if __name__ == "__main__":
    main()
