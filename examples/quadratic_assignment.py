"""Give each facility a site, so that the sum of flow times distance is least.

python examples/quadratic_assignment.py [FILE.dat] [--seconds S]
"""

import argparse
from pathlib import Path

import numpy as np

import temperwalk as tw


class QuadraticAssignment(tw.Model):
    """A state holds the site of each facility. A transition is two facilities, which swap sites.

    Parameters
    ----------
    flows, distances : array_like, shape (n, n)
        Between facilities and between sites. Neither has to be symmetric or to have a zero diagonal.
    """

    def __init__(self, flows, distances):
        self.flows, self.distances = np.array(flows, dtype=float), np.array(distances, dtype=float)
        shapes = self.flows.shape, self.distances.shape
        if self.flows.ndim != 2 or len(self.flows) < 2 or set(shapes) != {(len(self.flows),) * 2}:
            raise ValueError(f"flows and distances must be square, of one size and at least 2 by 2, not {shapes}")
        if not np.isfinite([self.flows, self.distances]).all():
            raise ValueError("flows and distances must be finite")

    def random_state(self, rng):
        return rng.permutation(len(self.flows))

    def cost(self, sites):
        return (self.flows * self.distances[np.ix_(sites, sites)]).sum()

    def random_transition(self, sites, rng):
        a, b = rng.integers(len(sites)), rng.integers(len(sites) - 1)
        return a, b + (b >= a)  # any facility but a

    def cost_difference(self, sites, transition):
        (a, b), f, d = transition, self.flows, self.distances
        p, q = sites[a], sites[b]
        change = (f[a, a] - f[b, b]) * (d[q, q] - d[p, p]) + (f[a, b] - f[b, a]) * (d[q, p] - d[p, q])
        for c in range(len(sites)):
            if c != a and c != b:
                r = sites[c]
                change += (f[a, c] - f[b, c]) * (d[q, r] - d[p, r]) + (f[c, a] - f[c, b]) * (d[r, q] - d[r, p])
        return change

    def apply_transition(self, sites, transition):
        a, b = transition
        sites[a], sites[b] = sites[b], sites[a]


def read_qaplib(path):
    """Return the two matrices of a QAPLIB file, which holds n and then their entries."""
    numbers = np.array(Path(path).read_text(encoding="utf-8-sig").split(), dtype=float)
    if not len(numbers) or numbers[0] < 1 or numbers[0] % 1 or len(numbers) != 1 + 2 * numbers[0] ** 2:
        raise ValueError(f"a QAPLIB file holds n and then two n by n matrices, but this one has {len(numbers)} numbers")
    flows, distances = numbers[1:].reshape(2, int(numbers[0]), -1)
    return flows, distances


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Find a cheap assignment of facilities to sites.")
    parser.add_argument("file", nargs="?", help="a QAPLIB file (default: 12 facilities with random flows)")
    parser.add_argument("--seconds", type=float, default=3.0, help="the time to search for (default: 3)")
    options = parser.parse_args(arguments)
    try:
        matrices = (
            read_qaplib(options.file) if options.file else np.random.default_rng(0).integers(10, size=(2, 12, 12))
        )
        result = tw.ParallelTempering(QuadraticAssignment(*matrices)).solve(time_limit=options.seconds)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"cost {result.cost:.10g}")
    print("sites", *result.state + 1)


if __name__ == "__main__":
    main()
