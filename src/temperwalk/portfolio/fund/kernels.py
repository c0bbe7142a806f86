"""The vector operations of the QP and of the estimates. Each NumPy body adds in the same order as its loop."""

import numpy as np

from temperwalk.engine import compiled_as


def _combine_loop(out: np.ndarray, shares: np.ndarray, matrix: np.ndarray) -> None:
    if len(out) != matrix.shape[1] or len(shares) != len(matrix):
        raise IndexError("the vectors don't match the matrix")
    for column in range(len(out)):
        out[column] = 0.0
    for place in range(len(shares)):
        share = shares[place]
        if share != 0:
            row = matrix[place]
            for column in range(len(out)):
                out[column] += share * row[column]


@compiled_as(_combine_loop)
def combine_rows(out: np.ndarray, shares: np.ndarray, matrix: np.ndarray) -> None:
    """Set `out` to the sum of the matrix's rows, each times its share."""
    np.add.reduce(shares[:, None] * matrix, 0, out=out)


def _scale_loop(out: np.ndarray, factor: float) -> None:
    for place in range(len(out)):
        out[place] *= factor


@compiled_as(_scale_loop)
def scale(out: np.ndarray, factor: float) -> None:
    """Multiply a vector in place."""
    out *= factor


def _under_loop(values: np.ndarray, start: int, threshold: float) -> int:
    for place in range(max(start, 0), len(values)):
        if values[place] < threshold:
            return place
    return -1


@compiled_as(_under_loop)
def next_under(values: np.ndarray, start: int, threshold: float) -> int:
    """Return the first place from `start` on whose value is under the threshold, or −1."""
    places = np.flatnonzero(values[start:] < threshold)
    return start + int(places[0]) if len(places) else -1


def _scaled_loop(out: np.ndarray, factor: float, other: np.ndarray) -> None:
    if len(out) != len(other):
        raise IndexError("the vectors differ in length")
    for place in range(len(out)):
        out[place] += factor * other[place]


@compiled_as(_scaled_loop)
def add_scaled(out: np.ndarray, factor: float, other: np.ndarray) -> None:
    """Add `factor` times `other`."""
    out += factor * other


def _squares_loop(out: np.ndarray, factor: float, row: np.ndarray) -> None:
    if len(out) > len(row):
        raise IndexError("the row is too short")
    for place in range(len(out)):
        out[place] += factor * row[place] * row[place]


@compiled_as(_squares_loop)
def add_squares(out: np.ndarray, factor: float, row: np.ndarray) -> None:
    """Add `factor` times the squares of the first entries of `row`."""
    out += factor * row[: len(out)] * row[: len(out)]


def _dot_loop(first: np.ndarray, second: np.ndarray) -> float:
    if len(first) != len(second):
        raise IndexError("the vectors differ in length")
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@compiled_as(_dot_loop)
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product of two vectors."""
    return float(np.add.accumulate(first * second)[-1])


def _quadratic_loop(matrix: np.ndarray, items: np.ndarray, weights: np.ndarray) -> float:
    scratch = np.empty(len(items))
    total = 0.0
    for place in range(len(items)):
        gather(scratch, weights[place], matrix[items[place]], items)
        total += dot(scratch, weights)
    return total


@compiled_as(_quadratic_loop)
def quadratic(matrix: np.ndarray, items: np.ndarray, weights: np.ndarray) -> float:
    """Return w'Mw, for the weights of these `items` of the matrix."""
    terms = weights[:, None] * matrix[items[:, None], items] * weights
    return float(np.add.accumulate(np.add.accumulate(terms, 1)[:, -1])[-1])


def _clear_loop(matrix: np.ndarray) -> None:
    for index in range(matrix.shape[0]):
        for place in range(matrix.shape[1]):
            matrix[index, place] = 0.0


@compiled_as(_clear_loop)
def clear(matrix: np.ndarray) -> None:
    """Fill a matrix with zeros. The loop compiles much sooner than an assignment to a slice."""
    matrix.fill(0.0)


def _gather_loop(out: np.ndarray, factor: float, row: np.ndarray, items: np.ndarray) -> None:
    for place in range(min(len(out), len(items))):
        if not 0 <= items[place] < len(row):
            raise IndexError("a member is outside the matrix")
        out[place] = factor * row[items[place]]


@compiled_as(_gather_loop)
def gather(out: np.ndarray, factor: float, row: np.ndarray, items: np.ndarray) -> None:
    """Set `out` to `factor` times these `items` of a row."""
    np.multiply(factor, row[items], out=out)
