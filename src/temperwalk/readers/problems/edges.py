"""What an edge list stands for: a maximum cut, a QUBO or an Ising model."""

import re

import numpy as np

from temperwalk.inputs.messages import counted
from temperwalk.readers.problems.edge_list import EdgeList, read_edge_list
from temperwalk.readers.problems.lines import Lines
from temperwalk.readers.problems.problem import ProblemFile, quadratic_model

_SUFFIXES = dict.fromkeys([".sparse", ".qubo", ".bqp"], "qubo") | dict.fromkeys([".mc", ".maxcut", ".rudy"], "maxcut")
_VARTYPE = re.compile(r"#.*vartype[:=][ \t]*(SPIN|BINARY)")  # as dimod writes above its COO format
_KINDS = {
    "maxcut": "maximum cut",
    "qubo": "QUBO x'Qx with Q symmetric",
    "qbsolv": "QUBO in which each entry counts once",
    "ising": "Ising model",
}


def read_edges(lines: Lines, format: str | None, suffix: str) -> ProblemFile:
    """Read an edge list in one of the formats of `_KINDS`, or in the one that its content and suffix point to."""
    edges = read_edge_list(lines)
    notes, pairs = edges.notes, edges.pairs
    weights = np.ones(len(pairs)) if edges.weights is None else edges.weights
    if format is None:
        format, cause = _guess(lines, edges, suffix)
        notes.append(f"The format is taken to be {format}, because {cause}")
    n, diagonal, constant = len(edges.ids), pairs[:, 0] == pairs[:, 1], 0.0
    if format in ("maxcut", "qubo"):
        if _is_mirrored(pairs, weights):
            notes.append("Every pair is listed in both orders, and the two lines are taken as one")
            kept = pairs[:, 0] <= pairs[:, 1]
            pairs, weights, diagonal = pairs[kept], weights[kept], diagonal[kept]
        elif repeats := np.count_nonzero(np.diff(np.sort(pairs.min(axis=1) * n + pairs.max(axis=1))) == 0):
            notes.append(f"Weights are added up where a pair comes again, on {counted(int(repeats), 'line')}")
    with np.errstate(over="ignore", invalid="ignore"):  # The model refuses what is too large.
        if format == "qubo":
            weights = np.where(diagonal, weights, 2 * weights)
        elif format == "maxcut":  # Minus the cut is Σ w(s·s' − 1)/2, and a loop is never cut.
            weights = np.where(diagonal, 0.0, weights / 2)
            constant = -float(weights.sum())
    model = quadratic_model(n, pairs, weights, constant, spins=format in ("maxcut", "ising"))
    nouns = (("vertex", "vertices"), ("edge",)) if format == "maxcut" else (("variable",), ("entry", "entries"))
    sizes = f"{counted(len(edges.declared) or n, *nouns[0])} and {counted(len(pairs), *nouns[1])}"
    return ProblemFile(model, edges.ids, format, f"{_KINDS[format]}, with {sizes}", edges.declared, notes=notes)


def _guess(lines: Lines, edges: EdgeList, suffix: str) -> tuple[str, str]:
    if vartype := _VARTYPE.search(lines.head):
        return "ising" if vartype[1] == "SPIN" else "qbsolv", f"it has dimod's vartype={vartype[1]}"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix], f"the name ends in {suffix}"
    if edges.weights is None:
        return "maxcut", "there are no weights"
    if (edges.pairs[:, 0] == edges.pairs[:, 1]).any():
        return "qubo", "there are diagonal entries"
    return "maxcut", "there are no diagonal entries"


def _is_mirrored(pairs: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the rows list both triangles of a symmetric matrix."""
    upper, lower = pairs[:, 0] < pairs[:, 1], pairs[:, 0] > pairs[:, 1]
    if not 0 < upper.sum() == lower.sum():
        return False
    above, below = (np.column_stack([np.sort(pairs[half]), weights[half]]) for half in (upper, lower))
    return np.array_equal(above[np.lexsort(above.T)], below[np.lexsort(below.T)])
