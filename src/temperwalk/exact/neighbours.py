"""Finds the runners-up that a search passed by: it visits cold states, but not every good one."""

import numpy as np

from temperwalk.exact.enumeration import MAX_WORK
from temperwalk.exact.podium import Podium
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.models.subset.rules import Rules

_MOST_VISITS = 200


def add_neighbours(model: ExactKQuadraticModel, rules: Rules, podium: Podium) -> None:
    """Offer every feasible swap of each set on the podium, best first, until none is new or a moment has passed."""
    visited: set[bytes] = set()
    for _ in range(min(_MOST_VISITS, MAX_WORK // (model.k * model.n))):
        key = next((key for key in podium.entries if key not in visited), None)
        if key is None:
            return
        visited.add(key)
        cost, members = podium.entries[key]
        costs = cost + _swap_costs(model, rules, members)
        found = []
        for cell in podium.contenders(costs):
            swapped = members.copy()
            swapped[cell // model.n] = cell % model.n
            found.append((costs.flat[cell], np.sort(swapped)))
        podium.offer(found)


def _swap_costs(model: ExactKQuadraticModel, rules: Rules, members: np.ndarray) -> np.ndarray:
    """Return the cost of swapping each member for each item, or +inf where that is infeasible."""
    rows, old = model.quadratic[members], members[:, None]
    gradient = 2 * rows.sum(0) + model.linear
    costs = (gradient + model.diagonal) + (model.diagonal - gradient)[old] - 2 * rows
    costs[:, members] = np.inf
    return np.where(rules.allowed_swaps(members), costs, np.inf)
