"""Goes by swaps to the best sets near given ones: a first set for a proof, or runners-up that a search passed by."""

from typing import Any

import numpy as np

from temperwalk.models.subset.constraints import AllOf
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.models.subset.limits import CountLimits
from temperwalk.portfolio.exact.blocks import MAX_WORK
from temperwalk.portfolio.exact.enumeration import MAX_CHECKS, state_of
from temperwalk.runtime.ranking import TopK

_MOST_VISITS = 200


def greedy_state(model: ExactKQuadraticModel, rng: np.random.Generator) -> Any:
    """Return a set that keeps the count limits, and prefers the items that add least to those before them."""
    limits = model.count_limits or CountLimits.free(model.n, model.k)
    gradient = model.linear + model.diagonal
    ranks = np.full(model.n, model.k)
    total = np.zeros(model.n)
    for rank in range(model.k):
        # The items so far stand for the whole set, so that the linear term weighs as much as it will in the end.
        item = np.where(ranks < rank, np.inf, gradient + total * ((rank + model.k - 1) / max(rank, 1))).argmin()
        ranks[item] = rank
        total += model.quadratic[item]
    members = limits.greedy(np.lexsort((gradient + 2 * total, ranks)))
    return state_of(model, np.sort(members if limits.allows(members) else limits.random_members(rng)))


def best_neighbours(model: ExactKQuadraticModel, states: list[Any], top: int) -> list[Any]:
    """Return the `top` best of these states and of what feasible swaps lead to from the best, within a moment."""
    others = AllOf.of(model.checked_constraints, model.k)
    best = TopK(top, allows=(lambda members: others.violation(members) == 0) if others else None)
    for state in states:
        best.offer(model.cost(state), state.members)
    seen = {state.members.tobytes() for state in states}
    visited = set()
    for _ in range(min(_MOST_VISITS, MAX_WORK // (model.k * model.n))):
        if (entry := next((entry for entry in best.entries if entry not in visited), None)) is None:
            break
        visited.add(entry)
        costs = entry.cost + _swap_costs(model, entry.state)
        for cell in best.contenders(costs):
            if others and len(seen) > MAX_CHECKS // 4:
                break
            swapped = np.sort(np.append(np.delete(entry.state, cell // model.n), cell % model.n))
            if swapped.tobytes() not in seen:
                seen.add(swapped.tobytes())
                best.offer(costs.flat[cell], swapped)
    return [state_of(model, entry.state) for entry in best.entries]


def _swap_costs(model: ExactKQuadraticModel, members: np.ndarray) -> np.ndarray:
    """Return the cost of swapping each member for each item, or +inf where that is infeasible."""
    rows = model.quadratic[members]
    old = members[:, None]
    gradient = 2 * rows.sum(0) + model.linear
    costs = (gradient + model.diagonal) + (model.diagonal - gradient)[old] - 2 * rows
    costs[:, members] = np.inf
    limits = model.count_limits
    return costs if limits is None else np.where(limits.allowed_swaps(members), costs, np.inf)
