"""Exhaustive search, the only built-in method that proves anything."""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np

from temperwalk.baselines import ClassicalResult
from temperwalk.exact.enumeration import scan_subsets
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.study.request import Request
from temperwalk.study.scoring import SCORING, overridden, rescore

MAX_SELECTIONS = 200_000_000
MAX_SELECTIONS_ONE_BY_ONE = 1_000_000
"""The limit for a subclass with a cost of its own, which has to be called for each selection."""


def exhaustive(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    """Score every selection, unless the time limit comes first."""
    stop = time.perf_counter() + (request.time_limit or math.inf)
    best, least, scored, total = None, math.inf, 0, math.comb(model.n, model.k)
    for members, count in _scan(model, total):
        scored += count
        if members is not None:
            x = np.zeros(model.n, np.int64)
            x[members] = 1
            if (cost := rescore(model, x)) is not None and cost < least:
                best, least = x, cost
                if request.candidate_callback is not None:
                    details = {"source": "exhaustive", "solver_diagnostics": {"scored": scored}}
                    request.candidate_callback(x.copy(), details)
        if time.perf_counter() >= stop:
            break
    if best is None:
        raise ValueError(f"none of the {scored:,} selections that were scored is feasible, with a finite cost")
    diagnostics = {"scored": scored, "selections": total}
    if scored < total:
        return ClassicalResult(best, least, "time_limit").described(request.seed, diagnostics)
    return ClassicalResult(best, least, "optimal", least, 0.0, f"scored all {total:,} selections", diagnostics)


def _scan(model: ExactKQuadraticModel, total: int) -> Iterator[tuple[np.ndarray | None, int]]:
    """Return the selections that may be the best so far, each with how many have been dealt with since the last."""
    if names := overridden(model, "random_state", "random_transition"):
        raise ValueError(f"exhaustive search can't tell which selections {type(model).__name__}.{names[0]} allows")
    one_by_one = overridden(model, *SCORING)
    if total > (limit := MAX_SELECTIONS_ONE_BY_ONE if one_by_one else MAX_SELECTIONS):
        raise ValueError(f"choosing {model.k} of {model.n} is over exhaustive search's limit of {limit:,} selections")
    if one_by_one:
        return ((np.array(members, np.intp), 1) for members in itertools.combinations(range(model.n), model.k))
    return scan_subsets(model.quadratic, model.linear, model.k)
