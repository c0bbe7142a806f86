"""Estimates what every swap, purchase and sale would cost, so that only a few QPs need solving.

With chosen weights the estimate comes from a quadratic model of the Lagrangian, in which active constraints are treated
as quadratic penalties. A regression of every candidate on the members tells how far they would hedge it. With equal
weights the estimate is exact. Either way, limits on names are charged exactly.

A *regression* is one array with a column for each candidate: the rows that are named below, and then for each member,
and for none, its share in the hedge of each candidate.
"""

import math
from typing import Any

import numpy as np

from temperwalk.engine import compiled_as, copy_record, out_of_line
from temperwalk.heuristics.elastic import Shortlist
from temperwalk.portfolio.fund.kernels import add_scaled, add_squares, clear, combine_rows, next_under, scale
from temperwalk.portfolio.fund.qp import QP

CHANGES = 0  # the estimate of each candidate's entry, for one leaving member
_GRADIENT = 1
_RESIDUAL = 2  # the curvature that the members can't hedge
_OWN_RESIDUAL = 3  # the same for each member, which the others hedge
_OWN_STIFFNESS = 4  # the part of that which stands for the member's active bound
_HEDGES = 5

_BUDGET_STIFFNESS = 1e3  # The budget always holds, so its penalty outweighs the rest.
_ROW_STIFFNESS = 3.0  # Another active row may go slack after a move, so its penalty is mild.
_POINT_STIFFNESS = 1e3  # A member whose interval is a point, such as a holding that is kept, can't move at all.
_RIDGE = 1e-9  # It keeps the regression finite where the members' covariance is singular.
_LEAST_CURVATURE = 1e-12  # It keeps an entrant's best weight finite where the members hedge it fully.


def new_regression(members: int, candidates: int) -> np.ndarray:
    return np.zeros((_HEDGES + members + 1, candidates))


def screen(qp: QP, state: Any, shortlist: Shortlist, may_buy: bool, may_sell: bool) -> None:
    """Offer the moves that promise most. Its items are places among the candidates."""
    slots = state.slots[: state.size]
    work = new_regression(0 if qp.equal else len(slots), len(qp.candidates))
    changes = work[CHANGES]
    levels = np.zeros(len(qp.lower))
    for row in range(len(qp.on_weights), len(levels)):
        levels[row] = qp.name_level(slots, row)
    unit = 1.0  # the value of a unit of the Lagrangian
    if qp.sharpe:
        variance, _, rest = qp.totals(slots, state.values, state.penalties, np.empty(len(state.penalties)))
        unit = 1 / math.sqrt(variance if rest < 0 < variance else qp.risk_unit)
    paid = 0.0  # for the limits on names, which an estimate in equal weights has taken off already
    if qp.equal:
        _add_up(qp, slots, work, levels)
    else:
        paid = unit * _name_charge(qp, state, levels, -1, -1)
        regress(qp, slots, state.values, state.penalties, work, 1.0)
    for place in range(len(slots) + 1):
        leaving = slots[place] if place < len(slots) else -1
        must_stay = leaving >= 0 and qp.required[leaving]  # It may still move to another of its intervals.
        if (must_stay and not qp.has_choices) if leaving >= 0 else not may_buy:
            continue
        if qp.equal:
            sale = _estimate_equal(qp, state, work, leaving)
        else:
            sale = estimate_entries(qp, slots, state.values, work, place, unit)
        add_scaled(changes, 1.0, shortlist.terms)
        saved = paid + (shortlist.terms[leaving] if leaving >= 0 else 0.0)
        entering = -1  # The sale alone comes first.
        is_open = may_sell and leaving >= 0 and not must_stay and sale - saved < shortlist.cutoff(leaving)
        while True:
            if is_open:
                charge = _name_charge(qp, state, levels, leaving, entering)
                if qp.equal:
                    charge += _equal_charge(qp, state, levels, leaving, entering)
                shortlist.offer(
                    (changes[entering] if entering >= 0 else sale) - saved + unit * charge, leaving, entering
                )
            entering = next_under(changes, entering + 1, shortlist.cutoff(leaving) + saved)
            if entering < 0:
                break
            if state.x[qp.assets[entering]]:
                is_open = leaving >= 0 and entering != leaving and qp.assets[entering] == qp.assets[leaving]
            else:
                is_open = not must_stay


@out_of_line
def _name_charge(qp: QP, state: Any, levels: np.ndarray, leaving: int, entering: int) -> float:
    rows = len(qp.on_weights)
    size = state.size + (entering >= 0) - (leaving >= 0)
    charge = state.penalties[-1] * qp.violation(state.slots[: state.size], leaving, entering)
    for row in range(rows, len(levels)):
        level = levels[row] + qp.on_names[entering, row - rows] - qp.on_names[leaving, row - rows]
        charge += state.penalties[row] * qp.breach(row, level, size)
    return charge


# Chosen weights


def regress(
    qp: QP, slots: np.ndarray, values: np.ndarray, penalties: np.ndarray, work: np.ndarray, stiffness: float
) -> None:
    """Fill in a regression. A member at a bound resists moving by `stiffness` times its own curvature.

    With a stiffness of 0 and no row but the budget, the estimates are lower bounds.
    """
    rows = len(qp.on_weights)
    size = len(slots)
    curvature = qp.curvature(values)
    gradient = work[_GRADIENT]
    residual = work[_RESIDUAL]
    hedges = work[_HEDGES:]
    clear(work)
    combine_rows(gradient, values[:rows], qp.on_weights)
    add_scaled(gradient, 1.0, qp.linear)
    add_scaled(gradient, qp.attraction(values), qp.pull)
    add_scaled(residual, curvature, qp.variances)
    for place in range(size):
        add_scaled(hedges[place], curvature, qp.sigma[slots[place]])
        add_scaled(gradient, values[rows + place], hedges[place])
    for row in range(rows):
        is_linear = row != qp.turnover_row and row != qp.second_risk_row
        if is_linear and (row == 0 or 0 < abs(values[row]) < penalties[row]):
            line = qp.on_weights[row]
            row_stiffness = _ROW_STIFFNESS if row else _BUDGET_STIFFNESS
            add_squares(residual, row_stiffness, line)
            for place in range(size):
                if line[slots[place]]:
                    add_scaled(hedges[place], row_stiffness * line[slots[place]], line)
    # Cholesky's method runs down the members' rows, and is then undone on the inverse factor.
    inverse = np.zeros((size, size))
    shares = np.empty(size)
    combined = np.empty(len(gradient))
    for place in range(size):
        slot = slots[place]
        weight = values[rows + place]
        line = hedges[place]
        if weight == qp.floor[slot] or weight == qp.cap[slot] or weight == qp.held[slot]:
            resistance = _POINT_STIFFNESS if qp.floor[slot] == qp.cap[slot] else curvature * qp.variances[slot]
            work[_OWN_STIFFNESS, slot] = stiffness * resistance
        for earlier in range(place):
            shares[earlier] = -hedges[earlier, slot]
        combine_rows(combined, shares[:place], hedges[:place])
        add_scaled(line, 1.0, combined)
        combine_rows(inverse[place], shares[:place], inverse[:place])
        inverse[place, place] = 1.0
        root = 1 / math.sqrt(max(line[slot] + work[_OWN_STIFFNESS, slot], 0.0) + _RIDGE)
        scale(line, root)
        scale(inverse[place], root)
        add_squares(residual, -1.0, line)
    for place in range(size):
        precision = 0.0
        for later in range(place, size):
            shares[later] = inverse[later, place]
            precision += shares[later] * shares[later]
        combine_rows(combined, shares[place:], hedges[place:size])
        copy_record(combined, hedges[place])
        work[_OWN_RESIDUAL, slots[place]] = 1 / precision


def estimate_entries(qp: QP, slots: np.ndarray, values: np.ndarray, work: np.ndarray, place: int, unit: float) -> float:
    """Fill in the change for each entrant, at its best weight, once a member is sold. Return the sale's alone."""
    turnover_multiplier = values[qp.turnover_row] if qp.turnover_row >= 0 else 0.0
    weight = own = 0.0
    sale = -_RIDGE  # The ridge adds at most this to any move.
    if place < len(slots):
        slot = slots[place]
        weight = values[len(qp.on_weights) + place]
        own = work[_OWN_RESIDUAL, slot]
        sale += weight * ((own - work[_OWN_STIFFNESS, slot]) * weight / 2 - work[_GRADIENT, slot])
        sale += (qp.costs[slot] + turnover_multiplier) * (abs(qp.held[slot]) - abs(weight - qp.held[slot]))
    limits = qp.floor, qp.cap, qp.held, qp.costs
    _fill_entries(work, work[_HEDGES + place], limits, (own, weight, sale, turnover_multiplier, unit))
    return unit * sale


def _entries_loop(work: np.ndarray, hedge: np.ndarray, limits: tuple, numbers: tuple) -> None:
    floor, cap, held, costs = limits
    own, weight, sale, turnover_multiplier, unit = numbers
    changes = work[CHANGES]
    gradient = work[_GRADIENT]
    residual = work[_RESIDUAL]
    if len(changes) != len(floor):
        raise IndexError("the state doesn't match the matrix")
    for j in range(len(changes)):
        curvature = max(residual[j] + hedge[j] * hedge[j] * own, _LEAST_CURVATURE)
        slope = gradient[j] - hedge[j] * own * weight
        cost = costs[j] + turnover_multiplier
        reach = 1 / curvature
        best = min(max(min(max(held[j], (-slope - cost) * reach), (cost - slope) * reach), floor[j]), cap[j])
        trade = abs(best - held[j]) - abs(held[j])
        changes[j] = unit * (sale + best * (curvature * best / 2 + slope) + cost * trade)


@compiled_as(_entries_loop)
def _fill_entries(work: np.ndarray, hedge: np.ndarray, limits: tuple, numbers: tuple) -> None:
    floor, cap, held, costs = limits
    own, weight, sale, turnover_multiplier, unit = numbers
    curvature = np.maximum(work[_RESIDUAL] + hedge * hedge * own, _LEAST_CURVATURE)
    slope = work[_GRADIENT] - hedge * own * weight
    cost = costs + turnover_multiplier
    reach = 1 / curvature
    best = np.minimum(np.maximum(held, (-slope - cost) * reach), (cost - slope) * reach)
    best = np.minimum(np.maximum(best, floor), cap)
    work[CHANGES] = unit * (sale + best * (curvature * best / 2 + slope) + cost * (np.abs(best - held) - np.abs(held)))


# Equal weights


def _add_up(qp: QP, slots: np.ndarray, work: np.ndarray, levels: np.ndarray) -> None:
    for slot in slots:
        add_scaled(work[_GRADIENT], 1.0, qp.sigma[slot])
        for row in range(len(qp.on_weights)):
            levels[row] += qp.on_weights[row, slot]


def _estimate_equal(qp: QP, state: Any, work: np.ndarray, leaving: int) -> float:
    """Fill in the change for each entrant once `leaving` is sold, with no charge on rows. Return the sale's."""
    summed = work[_GRADIENT]
    changes = work[CHANGES]
    sale = math.inf
    left = qp.sigma[leaving] if leaving >= 0 else work[_RESIDUAL]  # which is zeros
    for enters in 0, 1:
        weight = 1 / max(state.size + enters - (leaving >= 0), 1)
        variance = 0.0
        overlap = 0.0
        rest = qp.constant
        for slot in state.slots[: state.size]:
            if slot != leaving:
                variance += weight * weight * (summed[slot] - left[slot])
                overlap = overlap + weight * qp.pull[slot]
                rest = rest + _linear_part(qp, slot, weight)
        if not enters:
            sale = qp.value(variance, overlap, rest, state.penalties[-2]) - state.value
        for j in range(len(changes) * enters):
            risk = variance + weight * weight * (2 * (summed[j] - left[j]) + qp.variances[j])
            linear = rest + _linear_part(qp, j, weight)
            changes[j] = qp.value(risk, overlap + weight * qp.pull[j], linear, state.penalties[-2]) - state.value
    return sale


def _linear_part(qp: QP, slot: int, weight: float) -> float:
    held = qp.held[slot]
    return weight * qp.linear[slot] + qp.costs[slot] * (abs(weight - held) - held)


def _equal_charge(qp: QP, state: Any, levels: np.ndarray, leaving: int, entering: int) -> float:
    size = state.size + (entering >= 0) - (leaving >= 0)
    charge = 0.0
    for row in range(1, len(qp.on_weights)):
        line = qp.on_weights[row]
        level = (levels[row] + (line[entering] if entering >= 0 else 0) - (line[leaving] if leaving >= 0 else 0)) / size
        if row == qp.turnover_row:
            for place in range(state.size + 1):
                slot = state.slots[place] if place < state.size else entering
                if slot >= 0 and slot != leaving:
                    level += abs(1 / size - qp.held[slot]) - qp.held[slot]
        charge += state.penalties[row] * qp.breach(row, level, size)
    return charge
