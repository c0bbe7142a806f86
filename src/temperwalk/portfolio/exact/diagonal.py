"""Chooses the diagonal D to take out of a matrix Q, such that Q − D stays positive semidefinite."""

import numpy as np

from temperwalk.validation.definiteness import is_positive_definite

_MARGIN = 1e-15  # times the order and the largest entry, which is well above the rounding in Cholesky's method
_SHIFT = 1e-14  # in the same units. It is above the margin, so that a singular matrix passes.
_LEAST_ROOM = 1e-7  # A least eigenvalue under this share of the matrix's size leaves no room for a positive diagonal.
_BARRIER_AT_ZERO = 0.4  # as a share of the barrier on the determinant
_SHORTEST_STEP = 1e-6  # as a share of Newton's
_LONGEST_STEP = 0.85  # as a share of Newton's
_CLEARANCE = 1.15  # A step this many times as long has to be convex too, so that the next one has room.


def leaves_convex(matrix: np.ndarray, diagonal: np.ndarray) -> bool:
    """Whether ``matrix − diag(diagonal)`` is sure to be positive semidefinite."""
    margin = _MARGIN * len(matrix) * np.abs(matrix.diagonal() - diagonal).max(initial=0)
    shifted = _less(matrix, diagonal + margin)
    return is_positive_definite(shifted) or not shifted.any()


def safe_diagonal(matrix: np.ndarray) -> np.ndarray:
    """Return a diagonal that leaves the matrix convex: about 0, or below it if the matrix is indefinite."""
    size = float(np.abs(matrix).max(initial=0))
    ones = np.ones(len(matrix))
    for shift in 0.0, size * len(matrix) * _SHIFT:
        if leaves_convex(matrix, -shift * ones):
            return -shift * ones
    least = min(float(np.linalg.eigvalsh(matrix)[0]), 0.0)
    diagonal = (least * (1 + 1e-9) - size * len(matrix) * _SHIFT) * ones
    return diagonal if leaves_convex(matrix, diagonal) else -size * len(matrix) * ones


def positive_diagonal(matrix: np.ndarray, size: float) -> np.ndarray | None:
    """Return a positive diagonal well inside the convex ones, unless the matrix is too near singular for that."""
    if not leaves_convex(matrix, np.full(len(matrix), _LEAST_ROOM * size)):
        return None
    unexplained = 1 / np.linalg.inv(matrix).diagonal()  # the most that each could give up alone
    return unexplained * np.linalg.eigvalsh(matrix / np.sqrt(np.outer(unexplained, unexplained)))[0] / 2


def raised(matrix: np.ndarray, diagonal: np.ndarray, gains: np.ndarray, barrier: float, positive: bool) -> np.ndarray:
    """Take a step up ``gains'd + barrier · log det(Q − D)``, with a barrier at 0 too if `positive`.

    It is a primal-dual Newton step, in which the dual matrix is (Q − D)⁻¹, scaled so that its diagonal is the gains.
    """
    inverse = np.linalg.inv(_less(matrix, diagonal))
    pull = gains + _BARRIER_AT_ZERO * barrier / diagonal if positive else gains
    slope = pull - barrier * inverse.diagonal()
    scales = np.sqrt(pull / inverse.diagonal())
    curvature = inverse * inverse * np.outer(scales, scales)
    if positive:
        curvature.flat[:: len(matrix) + 1] += np.maximum(pull - gains, -slope) / diagonal
    step = np.linalg.solve(curvature, slope)
    length = _LONGEST_STEP
    while length > _SHORTEST_STEP:
        ahead = diagonal + _CLEARANCE * length * step
        if not (positive and ahead.min() <= 0) and leaves_convex(matrix, ahead):
            return diagonal + length * step
        length /= 2
    return diagonal


def _less(matrix: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    rest = matrix.copy()
    rest.flat[:: len(matrix) + 1] -= diagonal
    return rest
