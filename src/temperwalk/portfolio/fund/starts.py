"""Where a fund's search begins: at a set that the user gives, or at one that is drawn."""

from typing import Any

import numpy as np

from temperwalk.portfolio.fund.qp import QP
from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.problem.rows import TOLERANCE
from temperwalk.validation.items import Universe, start_mask
from temperwalk.validation.labels import split_vector


def start_at(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """Return a mask of the intervals that these weights lie in, which any model of the problem takes as a start."""
    mask = np.zeros(len(problem.intervals), bool)
    mask[problem.intervals.containing(weights)] = True
    return mask


def intervals_in(problem: Problem, start: Any) -> np.ndarray:
    """Return the indices of the intervals in a start, whatever limits it breaks.

    A start is weights, a mask of intervals, or names that each have only one interval.
    """
    intervals = problem.intervals
    start = getattr(start, "x", start) if hasattr(start, "members") else start
    if isinstance(start, np.ndarray) and start.shape == (len(intervals),) and start.dtype in (bool, np.int8):
        return np.flatnonzero(start)
    names = problem.labels or range(problem.n)
    if _are_weights(start):
        weights, strangers = Universe(names).by_asset("the start", start)
        for name in strangers:
            Universe(names).index("the start", name)
        return intervals.containing(np.nan_to_num(weights))
    chosen = np.flatnonzero(start_mask(start, problem.n, problem.labels, -1)[intervals.asset])
    assets = intervals.asset[chosen]
    for index in assets[1:][np.diff(assets) == 0][:1]:
        raise ValueError(
            f"the start only names {names[index]!r}, whose weight may lie in several intervals: give the start as "
            "weights, such as those of an earlier portfolio"
        )
    return chosen


def _are_weights(start: Any) -> bool:
    """Whether a start has numbers that can't be indices or a mask."""
    if not np.iterable(start) or isinstance(start, str | set | frozenset):
        return False
    values = split_vector(start)[0]
    return any(isinstance(value, float | np.floating) and (value < 0 or value % 1 > 0) for value in values)


def draw_slots(qp: QP, rng: np.random.Generator, sizes: tuple[int, int], preference: np.ndarray | None) -> np.ndarray:
    """Return a set of the required assets, and of others by falling `preference` and then at random.

    `sizes` are its least and its wanted number of names. Where assets have several intervals, the draw keeps the
    upper limits on names if it can, so that each side gets its share.
    """
    least, size = sizes
    order = rng.permutation(len(qp.candidates))
    if preference is not None:
        order = order[np.argsort(-preference[order], kind="stable")]
    order = order[np.argsort(~qp.required[order], kind="stable")]
    if not qp.has_choices:
        return order[: max(size, qp.required.sum())]
    room = qp.upper[len(qp.on_weights) :] + TOLERANCE
    chosen: dict[int, int] = {}  # the slot of each asset
    for heeds_limits in True, False:
        for slot in order.tolist():
            is_needed = qp.required[slot] or len(chosen) < (size if heeds_limits else least)
            if not is_needed:
                break
            line = qp.on_names[slot]
            if qp.assets[slot] not in chosen and (qp.required[slot] or not heeds_limits or _fits(line, room)):
                chosen[qp.assets[slot]] = slot
                room -= line
    return np.array(list(chosen.values()))


def _fits(line: np.ndarray, room: np.ndarray) -> bool:
    return bool((line <= np.maximum(room, 0)).all())
