"""Row operations on a dense symmetric matrix. Each NumPy body adds in the same order as its loop."""

import numpy as np

from temperwalk.engine import compiled_as


def _add_rows_loop(total: np.ndarray, matrix: np.ndarray, plus: int, minus: int) -> None:
    if not (0 <= plus < len(matrix) and 0 <= minus < len(matrix) and matrix.shape[1] == len(total)):
        raise IndexError("a row is outside the matrix")
    added, removed = matrix[plus], matrix[minus]
    for column in range(len(total)):
        total[column] += 2 * (added[column] - removed[column])


@compiled_as(_add_rows_loop)
def add_row_difference(total: np.ndarray, matrix: np.ndarray, plus: int, minus: int) -> None:
    """Add twice the difference of two rows to `total`."""
    total += 2 * (matrix[plus] - matrix[minus])


def _gradient_loop(out: np.ndarray, matrix: np.ndarray, linear: np.ndarray, members: np.ndarray) -> None:
    if not len(out) == len(linear) == matrix.shape[1]:
        raise IndexError("the gradient doesn't match the matrix")
    out[:] = 0
    for member in members:
        if not 0 <= member < len(matrix):
            raise IndexError("a member is outside the matrix")
        row = matrix[member]
        for column in range(len(out)):
            out[column] += row[column]
    for column in range(len(out)):
        out[column] = 2 * out[column] + linear[column]


@compiled_as(_gradient_loop)
def fill_gradient(out: np.ndarray, matrix: np.ndarray, linear: np.ndarray, members: np.ndarray) -> None:
    """Set `out` to 2Qx + c, where x is 1 at `members`."""
    if len(members) * len(out) <= 1 << 20:
        matrix.take(members, 0).sum(0, out=out)
    else:
        out[:] = 0
        for member in members:
            out += matrix[member]
    out *= 2
    out += linear


def _subset_cost_loop(matrix: np.ndarray, linear: np.ndarray, members: np.ndarray) -> float:
    for member in members:
        if not 0 <= member < min(len(linear), matrix.shape[0], matrix.shape[1]):
            raise IndexError("a member is outside the matrix")
    total = 0.0
    for member in members:
        row, part = matrix[np.uint64(member)], 0.0
        for other in members:
            part += row[np.uint64(other)]
        total += part + linear[np.uint64(member)]
    return total


@compiled_as(_subset_cost_loop)
def subset_cost(matrix: np.ndarray, linear: np.ndarray, members: np.ndarray) -> float:
    """Return x'Qx + c'x, where x is 1 at `members`."""
    if 0 < len(members) * len(linear) <= 1 << 20:
        parts = matrix.take(members, 0).take(members, 1).sum(0)
    else:
        parts = sum(matrix[member, members] for member in members)
    return float((parts + linear[members]).cumsum()[-1]) if len(members) else 0.0


def _replace_loop(members: np.ndarray, old: int, new: int) -> None:
    if len(members) == 0:
        raise IndexError("there is no member to replace")
    leaves, enters = 0, 0
    for index in range(len(members)):
        leaves += members[index] < old
        enters += members[index] < new
    leaves, enters = min(leaves, len(members) - 1), enters - (1 if old < new and enters else 0)
    enters, step = min(enters, len(members) - 1), 1 if leaves < enters else -1
    for count in range(abs(enters - leaves)):
        members[np.uint64(leaves + count * step)] = members[np.uint64(leaves + count * step + step)]
    members[enters] = new


@compiled_as(_replace_loop)
def replace_sorted(members: np.ndarray, old: int, new: int) -> None:
    """Put `new` in place of `old`, keeping `members` in ascending order."""
    members[members.searchsorted(old)] = new
    members.sort()


def _split_loop(indices: np.ndarray, x: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> None:
    for item in range(len(x)):
        x[item] = 0
    for item in indices:
        if not 0 <= item < len(x) or x[item] or len(indices) != len(inside) or len(x) != len(inside) + len(outside):
            raise IndexError("the members must be k distinct indices")
        x[item] = 1
    taken = 0
    for item in range(len(x)):
        if x[item]:
            inside[taken] = item
            taken += 1
        else:
            outside[item - taken] = item


@compiled_as(_split_loop)
def split(indices: np.ndarray, x: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> None:
    """Make `x` the 0/1 vector of `indices`, and list its ones and its zeros in ascending order."""
    x[:] = 0
    x[indices] = 1
    inside[:], outside[:] = x.nonzero()[0], (x == 0).nonzero()[0]
