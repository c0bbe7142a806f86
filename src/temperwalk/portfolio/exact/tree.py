"""Depth-first branch and bound over sets of names, on the perspective relaxation (Frangioni and Gentile, 2007).

A diagonal D is taken out of the risk Q, such that Q − D stays convex. At any weights u, the tangent plane of that part
lies under it. With any multipliers on the limits, what is left falls apart by name:

    a name's reduced cost = the least, over its weights, of  d w² + slope w + trading costs + its terms in rows on names
    bound = a constant + the reduced costs of the names held + the negative reduced costs of the free names

So a bound never depends on how well a relaxation was solved, which only chooses u and the multipliers. The same sum
fixes each name whose reduced cost would close the gap. A limit on risk has a multiplier too, which scales Q and D.
"""

import math

import attrs
import numpy as np

from temperwalk.engine import copy_record
from temperwalk.portfolio.fund import homotopy
from temperwalk.portfolio.fund.homotopy import ABOVE, BELOW, HIGH, KINK, LOW, OFFSET, TABLE_ROWS
from temperwalk.portfolio.fund.kernels import add_scaled, combine_rows
from temperwalk.portfolio.fund.qp import MOST_PENALTY, QP
from temperwalk.portfolio.problem.rows import TOLERANCE

OUT = -1
FREE = 0
IN = 1
ROUNDING = 2e-15  # of the sizes of a bound's terms, for each name that is added up
_ABSENT = 1e-7  # A share this small keeps a name among the unknowns, and counts as 0.
_MOST_DEPTH = 1024  # nodes on the stack, each with a few numbers for every name
_ENTRANTS = 12  # names that join the relaxation in a round, which keeps it small
_ROUNDS = 6  # for a node. Branching gains more than further rounds would.
_ROOT_ROUNDS = 60  # The root's bound fixes names for the whole tree, so it gets more.
_ROOM_A_NAME = 3  # The relaxation has room for this many names for each that is held,
_SPARE_ROOM = 40  # and this many more.
_STIFFNESS = 20.0  # of the penalty on the budget, in mean variances
_ROUND_WORK = 1e8  # Time limits and Ctrl-C wait for a round to end.
_LEAST_RISK_MULTIPLIER = 1e-4  # A smaller one becomes 0.
_FIRST_RISK_MULTIPLIER = 0.02  # It starts here once the limit on risk is violated.
_MOST_RISK_MULTIPLIER = 1e4  # A larger one would only add rounding to the bound.


@attrs.define(eq=False, kw_only=True)
class Tree:
    """A stack of nodes, of which `top` is being solved. A step is one round of its relaxation.

    Attributes
    ----------
    risk, linear, constant, stiffness
        The objective is ``risk w'Σw + linear'w + constant`` and the cost of trading, at the node's risk multiplier. The
        risk has ``stiffness (Σw − 1)²`` added, which changes nothing that is feasible, so that it need only be convex
        where the weights sum to 1.
    diagonal : ndarray
        What is taken out of Σ. The rest has to be convex in the names whose weight can vary.
    on_names, lower, upper
        The QP's, with a last row that counts the names.
    status, shares, weights, multipliers, risk_multipliers
        A row for each node. A name's share is its relaxed 0 or 1, and its weight is what it would get at a share of 1.
    cutoff : float
        Nodes are dropped once their bound reaches this.
    at_root : bool
        Whether to stop with the root's bound and fixings, in place of branching.
    at_leaf : bool
        Set where every name of `top` is fixed and its bound is still under the cutoff. The caller has to deal with it.
    excess, last_excess, last_step, response
        The share by which the relaxation is over the limit on risk, now and before the last step in the logarithm of
        its multiplier, and how much it falls with a unit step.
    unresolved : float
        The least bound of any node that had to be given up.
    work : int
        A count of operations, each of a nanosecond or two.
    """

    qp: QP
    risk: float = 0.0
    linear: np.ndarray
    constant: float = 0.0
    stiffness: float
    diagonal: np.ndarray
    on_names: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    least: int
    most: int
    status: np.ndarray
    shares: np.ndarray
    weights: np.ndarray
    multipliers: np.ndarray
    risk_multipliers: np.ndarray
    tangent: np.ndarray
    reduced_costs: np.ndarray
    cutoff: float = math.inf
    top: int = -1
    round: int = 0
    bound: float = -math.inf
    at_root: bool = False
    at_leaf: bool = False
    excess: float = 0.0
    last_excess: float = 0.0
    last_step: float = 0.0
    response: float = 0.5
    unresolved: float = math.inf
    nodes: int = 0
    work: int = 0
    most_work: int = 0

    @classmethod
    def of(cls, qp: QP, least: int, most: int) -> "Tree":
        """Return an empty tree."""
        n = len(qp.candidates)
        equal = qp.equal
        lower, upper = qp.lower - equal * TOLERANCE, qp.upper + equal * TOLERANCE
        lower[0] = upper[0] = 1.0
        if qp.replacements >= 0:
            upper[qp.replacements] += max(most - qp.held_count, 0)
        depth = min(n + 2, _MOST_DEPTH)
        tree = cls(
            qp=qp,
            linear=np.zeros(n),
            stiffness=_STIFFNESS * float(np.abs(qp.variances).mean()),
            diagonal=np.zeros(n),
            on_names=np.vstack([qp.on_names[:-1].T, np.full(n, 1 / most)]).copy(),
            lower=np.append(lower, -math.inf if equal else least / most),
            upper=np.append(upper, math.inf if equal else 1.0),
            least=least,
            most=most,
            status=np.zeros((depth, n), np.int8),
            shares=np.zeros((depth, n)),
            weights=np.zeros((depth, n)),
            multipliers=np.zeros((depth, len(lower) + 1)),
            risk_multipliers=np.zeros(depth),
            tangent=np.zeros(n),
            reduced_costs=np.zeros(n),
        )
        tree._weigh_risk(0.0)
        return tree

    def advance(self, steps: int) -> int:
        made = 0
        while made < steps and self.top >= 0 and not self.at_leaf and self.work < self.most_work:
            self._make_round()
            made += 1
        return made

    def drop(self) -> None:
        """Go on to the next node."""
        self.top = self.top - 1
        self.round = 0
        self.at_leaf = False

    def bound_at(self, values: np.ndarray) -> float:
        """Bound the set of all candidates, from the `values` that the QP has for it."""
        rows = len(self.qp.on_weights)
        self.top = 0
        self.status[0] = IN
        self.shares[0] = 1.0
        self.multipliers[0, :rows] = values[:rows]
        self.tangent[:] = values[rows : rows + len(self.tangent)]
        self._weigh_risk(values[-1])
        return self._lagrangian()

    def _weigh_risk(self, multiplier: float) -> None:
        qp = self.qp
        centre = qp.aversion + multiplier * qp.centred / qp.risk_unit
        self.risk = qp.aversion + multiplier / qp.risk_unit
        self.constant = qp.constant + centre * qp.benchmark_variance - multiplier * (1 + TOLERANCE)
        for name in range(len(self.linear)):
            self.linear[name] = qp.linear[name] - 2 * centre * qp.pull[name]

    def _adjust_risk_multiplier(self) -> bool:
        """Make a secant step in the logarithm of the node's risk multiplier. Return whether that may gain much."""
        multiplier = self.risk_multipliers[self.top]
        excess = self.excess
        if self.round > 1 and abs(self.last_step) > 1e-9:
            response = (self.last_excess - excess) / self.last_step
            self.response = min(max(1e-3, self.response / 3, response), 10.0)
        step = min(max(-1.5, excess / self.response), 1.5)
        ahead = (
            min(multiplier * math.exp(step), _MOST_RISK_MULTIPLIER)
            if multiplier
            else _FIRST_RISK_MULTIPLIER * (excess > 0)
        )
        self.risk_multipliers[self.top] = ahead if ahead > _LEAST_RISK_MULTIPLIER else 0.0
        self.last_excess = excess
        self.last_step = step if multiplier else 0.0
        return ahead != multiplier and (
            excess > 0.01 or (ahead - multiplier) * excess > 0.05 * (self.cutoff - self.bound)
        )

    def _make_round(self) -> None:
        free = self._complete()
        if free < 0:
            self.bound = math.inf
            self.drop()
            return
        earlier = self.bound if self.round else -math.inf
        if self.qp.limits_risk:
            self._weigh_risk(self.risk_multipliers[self.top])
        self._relax()
        self.bound = self._lagrangian()
        self.round = self.round + 1
        if self.bound >= self.cutoff:
            self.drop()
            return
        settled = self.qp.equal or not free or abs(self.bound - earlier) < 0.05 * (self.cutoff - self.bound)
        if self.qp.limits_risk and self._adjust_risk_multiplier():
            settled = False
        if (self._admit() or not settled) and self.round < (_ROOT_ROUNDS if self.at_root else _ROUNDS):
            return
        self._fix()
        if self.at_root:
            self.drop()
        elif free:
            self._branch()
        else:
            self.at_leaf = True

    def _complete(self) -> int:
        """Fix the free names if their number leaves no choice. Return how many are left, or −1 if there is no set."""
        status = self.status[self.top]
        held = 0
        free = 0
        for name in range(len(status)):
            held = held + int(status[name] == IN)
            free = free + int(status[name] == FREE)
        if held > self.most or held + free < self.least:
            return -1
        if held < self.most and held + free > self.least:
            return free
        for name in range(len(status)):
            if status[name] == FREE:
                status[name] = OUT if held == self.most else IN
        return 0

    def _relax(self) -> None:
        """Solve the relaxation on the names that have a share, with each perspective expanded to second order.

        A name's weight is its share times its present weight, plus a change. The shares come first among the unknowns.
        """
        qp = self.qp
        status = self.status[self.top]
        shares = self.shares[self.top]
        weights = self.weights[self.top]
        rows = len(self.lower)
        names = np.empty(2 * len(status), np.int64)
        count = 0
        for name in range(len(status)):
            shares[name] = shares[name] if status[name] == FREE else float(status[name] == IN)
            if shares[name] > 0:
                names[count] = name
                count = count + 1
        first_change = count
        for place in range(0 if qp.equal else first_change):
            if shares[names[place]] > _ABSENT:
                names[count] = names[place]
                count = count + 1
        size = rows + count
        on_weights = len(qp.on_weights)
        system = np.zeros((size, size))
        table = np.zeros((TABLE_ROWS, size))
        values = np.zeros(size)
        units = np.ones(count)
        homotopy.set_rows(table, self.lower, self.upper, np.full(rows, MOST_PENALTY))
        copy_record(self.multipliers[self.top], values[:rows])
        for place in range(first_change):
            units[place] = weights[names[place]]
        for place in range(count):
            a = rows + place
            name = names[place]
            unit = units[place]
            weight = weights[name]
            share = shares[name]
            held = qp.held[name]
            cost = qp.costs[name]
            line = system[a, rows:]
            sigma = qp.sigma[name]
            d = self.risk * self.diagonal[name]
            for other in range(count):
                entry = self.risk * (sigma[names[other]] + self.stiffness) - (d if names[other] == name else 0.0)
                line[other] = 2 * unit * units[other] * entry
            for row in range(on_weights):
                system[row, a] = unit * qp.on_weights[row, name]
            table[OFFSET, a] = unit * (self.linear[name] - 2 * self.risk * self.stiffness)
            if place < first_change:
                trade = abs(weight - held) - held
                table[LOW, a], table[KINK, a], table[HIGH, a] = float(status[name] == IN), -1.0, 1.0
                table[OFFSET, a] += d * weight * weight + cost * trade
                values[a] = share if share > _ABSENT else 0.0
                for row in range(on_weights, rows):
                    system[row, a] = self.on_names[row - on_weights, name]
                if qp.turnover_row >= 0:
                    system[qp.turnover_row, a] = trade
            else:
                table[LOW, a], table[HIGH, a] = (
                    share * (qp.floor[name] - weight),
                    share * (qp.cap[name] - weight),
                )
                table[KINK, a], table[BELOW, a], table[ABOVE, a] = share * (held - weight), -cost, cost
                table[OFFSET, a] += 2 * d * weight
                line[place] += 2 * max(d, 0.0) / share + 2 * min(d, 0.0)
                if qp.turnover_row >= 0:  # The homotopy counts a change from its kink, and this one is from 0.
                    table[OFFSET, qp.turnover_row] += abs(table[KINK, a]) - table[KINK, a]
            for row in range(rows):
                system[a, row] = -system[row, a]
        self.work += homotopy.solve(system, table, values, rows + first_change, qp.turnover_row, _ROUND_WORK)
        self.work += 3 * size * size + len(status) * (first_change + rows + 150) // 3 + 1500
        self._take_solution(values, names[:count], units, first_change)

    def _take_solution(self, values: np.ndarray, names: np.ndarray, units: np.ndarray, first_change: int) -> None:
        shares = self.shares[self.top]
        weights = self.weights[self.top]
        rows = len(self.lower)
        copy_record(values[:rows], self.multipliers[self.top])
        for name in range(len(shares)):
            self.tangent[name] = 0.0
        for place in range(len(names)):
            self.tangent[names[place]] += units[place] * values[rows + place]
        for place in range(first_change):
            name = names[place]
            share = values[rows + place]
            shares[name] = share if share > _ABSENT else 0.0
            if shares[name]:
                weights[name] = min(max(self.tangent[name] / share, self.qp.floor[name]), self.qp.cap[name])

    def _lagrangian(self) -> float:
        """Return the bound at the present tangent and multipliers, and set the reduced costs."""
        qp = self.qp
        status = self.status[self.top]
        multipliers = self.multipliers[self.top]
        u = self.tangent
        rows = len(qp.on_weights)
        slopes = np.empty(len(u))
        on_names = np.empty(len(u))
        combine_rows(slopes, u, qp.sigma)
        variance = 0.0
        taken = 0.0
        overlap = 0.0
        total = 0.0
        largest = 0.0
        for name in range(len(u)):
            d = self.diagonal[name]
            share = self.shares[self.top, name]
            if u[name]:
                variance = variance + u[name] * (slopes[name] - d * u[name])
                total = total + u[name]
                taken = taken + d * u[name] ** 2 / max(share, _ABSENT)
                overlap = overlap + u[name] * qp.pull[name]
            slopes[name] = 2 * self.risk * (slopes[name] - d * u[name])
            if status[name] != OUT:
                own = self.risk * (abs(d) + abs(qp.variances[name])) + qp.costs[name]
                largest = max(largest, own + abs(slopes[name]) + abs(self.linear[name]))
        self.excess = qp.risk_breach(variance + taken, overlap)
        plane = self.risk * (variance + self.stiffness * (total - 1) * (total - 1))
        bound = self.constant - plane
        size = abs(self.constant) + abs(qp.constant) + abs(plane)
        for row in range(len(multipliers)):
            if multipliers[row]:
                side = self.upper[row] if multipliers[row] > 0 else self.lower[row]
                bound = bound - multipliers[row] * side
                size = size + abs(multipliers[row]) * (abs(side) + 1)
                if row < rows:
                    add_scaled(slopes, multipliers[row], qp.on_weights[row])
        combine_rows(on_names, multipliers[rows:], self.on_names)
        turnover_multiplier = multipliers[qp.turnover_row] if qp.turnover_row >= 0 else 0.0
        terms = self.most + len(multipliers)
        for name in range(len(u)):
            if status[name] != OUT:
                slope = slopes[name] + self.linear[name]
                cost = qp.costs[name] + turnover_multiplier
                d = self.risk * self.diagonal[name]
                weight = _cheapest_weight(qp, name, d, slope, cost)
                reduced_cost = self.reduced_costs[name] = (
                    _reduced_cost(qp, name, d, slope, cost, weight) + on_names[name]
                )
                if status[name] == IN or reduced_cost < 0:
                    bound = bound + reduced_cost
                    size = size + abs(reduced_cost)
                    terms = terms + 1
                if not self.shares[self.top, name]:
                    self.weights[self.top, name] = weight
        bound -= ROUNDING * terms * (size + largest)
        return bound if bound == bound else -math.inf

    def _admit(self) -> bool:
        """Give a tiny share to the few names that lack one and would gain most. Return whether any does."""
        status = self.status[self.top]
        shares = self.shares[self.top]
        admitted = 0
        room = _ROOM_A_NAME * self.most + _SPARE_ROOM - np.count_nonzero(shares)  # A looser one is no use.
        for _ in range(min(_ENTRANTS, int(room))):
            best = -1
            least = -1e-3 * min(self.cutoff - self.bound, 1.0) - 1e-13
            for name in range(len(status)):
                if self.reduced_costs[name] < least and status[name] == FREE and not shares[name]:
                    best = name
                    least = self.reduced_costs[name]
            if best < 0:
                break
            shares[best] = _ABSENT
            admitted = admitted + 1
        return admitted > 0

    def _fix(self) -> None:
        """Fix names by their reduced costs, and keep those at hand that a child is likely to need."""
        status = self.status[self.top]
        shares = self.shares[self.top]
        gap = self.cutoff - self.bound
        for name in range(len(status)):
            if status[name] == FREE:
                if abs(self.reduced_costs[name]) >= gap:
                    status[name] = OUT if self.reduced_costs[name] > 0 else IN
                elif not shares[name] and self.reduced_costs[name] < 0.15 * gap and not self.at_root:
                    shares[name] = _ABSENT

    def _branch(self) -> None:
        status = self.status[self.top]
        shares = self.shares[self.top]
        weights = self.weights[self.top]
        chosen = -1
        most = -1.0
        for name in range(len(status)):
            if status[name] == FREE:
                coupled = self.qp.variances[name] - self.diagonal[name]  # the variance that the diagonal leaves
                spread = weights[name] * weights[name] * ((self.risk * coupled) ** 2 + 1e-18)
                score = (shares[name] * (1 - shares[name]) + 1e-6 * shares[name]) * spread
                if score > most or chosen < 0:
                    chosen = name
                    most = score
        self.nodes = self.nodes + 1
        self.round = 0
        if chosen < 0:
            return
        if self.top + 1 == len(self.status):
            self.unresolved = min(self.unresolved, self.bound)
            self.drop()
            return
        copy_record(status, self.status[self.top + 1])
        copy_record(shares, self.shares[self.top + 1])
        copy_record(weights, self.weights[self.top + 1])
        copy_record(self.multipliers[self.top], self.multipliers[self.top + 1])
        self.risk_multipliers[self.top + 1] = self.risk_multipliers[self.top]
        self.top += 1
        status[chosen] = OUT
        self.status[self.top, chosen] = IN


def _reduced_cost(qp: QP, name: int, d: float, slope: float, cost: float, weight: float) -> float:
    return weight * (d * weight + slope) + cost * (abs(weight - qp.held[name]) - qp.held[name])


def _cheapest_weight(qp: QP, name: int, d: float, slope: float, cost: float) -> float:
    floor = qp.floor[name]
    cap = qp.cap[name]
    held = qp.held[name]
    if floor == cap:
        return floor
    if d > 0:
        return min(max(min(max(held, (-slope - cost) / (2 * d)), (cost - slope) / (2 * d)), floor), cap)
    best = min(max(held, floor), cap)  # Each side of the holding is concave, so an end is best.
    for end in floor, cap:
        if _reduced_cost(qp, name, d, slope, cost, end) < _reduced_cost(qp, name, d, slope, cost, best):
            best = end
    return best
