"""Seeded generators of spin glasses and MaxSAT instances. The latter return clauses and weights."""

import itertools
import math

import numpy as np


def _distinct(rng, n, count, size):
    return np.array([rng.choice(n, size, replace=False) for _ in range(count)])


def spin_glass(n, count, order, seed):
    """Terms of `order` random spins, each with a coefficient of ±1."""
    rng = np.random.default_rng(seed)
    keys = np.sort(_distinct(rng, n, count, order)).tolist()
    return dict(zip(map(tuple, keys), rng.choice([-1.0, 1.0], count).tolist(), strict=True))


def random_3sat(n, count, seed):
    rng = np.random.default_rng(seed)
    return ((_distinct(rng, n, count, 3) + 1) * rng.choice([-1, 1], (count, 3))).tolist(), [1] * count


def preferences(n, count, seed):
    """Hard random 3-SAT, and a weight for each variable that isn't 0."""
    weights = np.random.default_rng([seed, 1]).integers(1, 101, n).tolist()
    return random_3sat(n, count, seed)[0] + [[-v] for v in range(1, n + 1)], [math.inf] * count + weights


def independent_set(n, edges, seed):
    rng = np.random.default_rng(seed)
    clauses = (-1 - _distinct(rng, n, edges, 2)).tolist() + [[v] for v in range(1, n + 1)]
    return clauses, [math.inf] * edges + rng.integers(1, 101, n).tolist()


def factoring(first, second):
    """A circuit that multiplies two numbers, a hard product, and a weight of 1 for each bit that the first sets."""
    bits, names, hard = max(first, second).bit_length(), itertools.count(1), []

    def gate(rule, *inputs):
        output = next(names)
        for values in itertools.product((0, 1), repeat=len(inputs)):
            others = [-v if value else v for v, value in zip(inputs, values, strict=True)]
            hard.append([*others, output if rule(sum(values)) else -output])
        return output

    a, b = ([next(names) for _ in range(bits)] for _ in range(2))
    columns = [[] for _ in range(2 * bits + 1)]
    for i, j in itertools.product(range(bits), repeat=2):
        columns[i + j].append(gate(lambda ones: ones == 2, a[i], b[j]))
    for place, column in enumerate(columns):
        while len(column) > 1:
            inputs, column[:] = column[:3], column[3:]
            column.append(gate(lambda ones: ones % 2, *inputs))
            columns[place + 1].append(gate(lambda ones: ones > 1, *inputs))
        hard.extend([v if first * second >> place & 1 else -v] for v in column)
    return hard + [[-v] for v in a], [math.inf] * len(hard) + [1] * bits
