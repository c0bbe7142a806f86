"""What each binding limit costs in the objective, while the chosen names stay as they are.

A *move* raises or lowers one weight that isn't 0. To first order the objective and every limit are linear in the sizes
x ≥ 0 of the moves, even where trading costs make a rise and a fall differ. At optimal weights no x that keeps the
limits gains anything. Loosening one bound by a unit allows a gain, which a small linear program finds:

    minimise costs'x, subject to slopes·x ≤ room, where room is 1 for that bound and 0 for the others.

That is the limit's Lagrange multiplier, or the least of them where they aren't unique. The costs and the slopes are
differences of `Problem.objective` and `Problem.readings`, so a new kind of limit needs no formula here.
"""

import math

import attrs
import numpy as np

from temperwalk.portfolio.problem.problem import UNCAPPED, Problem
from temperwalk.portfolio.problem.rows import Reading, Row

COUNTS = ("k", "short k", "include", "exclude", "max_replacements", "max_trades")
"""The readings, other than rows, that count names."""
OF_EACH_NAME = ("min_weight", "max_weight", UNCAPPED, "short min_weight", "short max_weight", "min_trade")
"""The readings that stand for one bound on each name, and show the name that is nearest to its own."""

_STEP = 2.0**-25  # Over this step, curvature and rounding each change a slope by about 1e-7 of the largest.
_NOISE = 2e-6  # So a slope under this share of the largest is none.
_BINDING = 1e-6  # A slack under this share of the value is within the accuracy of the weights.
_ROUNDING = 1e-10  # A slack under this share of a limit's usual values is none, even beside a value of 0.
_PERTURBATION = 1e-9  # Every row gets a different room of about this much, so that the simplex method can't cycle.
_MOST_PIVOTS = 50  # for each row. It usually takes one or two.


def row_of(problem: Problem, reading: Reading) -> Row | None:
    """Return the row that gave a reading. The limits on a group's weight and on its names can share a name."""
    lower = -math.inf if reading.lower is None else reading.lower
    upper = math.inf if reading.upper is None else reading.upper
    return next((row for row in problem.rows if (row.name, *row.stated_bounds) == (reading.name, lower, upper)), None)


def binding_sides(problem: Problem, reading: Reading) -> list[int]:
    """Return +1 if the value is at its upper bound, −1 if it is at its lower one, or both."""
    row = row_of(problem, reading)
    unit = 1.0 if row is None else np.abs(row.ordinary).max()
    tolerance = _BINDING * abs(reading.value) + _ROUNDING * unit
    return [side for side in (1, -1) if _excess(reading, side) >= -tolerance]


def shadow_prices(problem: Problem, weights: np.ndarray) -> list[float]:
    """Return the change of the objective for a unit rise of the binding bound, for each of the problem's readings.

    It is 0 where there is slack. It is NaN for a count, for equal weights, and where other weights for the same names
    would be better.
    """
    readings = problem.readings(weights)
    if _has_equal_weights(problem) or not all(each.kept for each in readings):
        return [math.nan] * len(readings)
    prices = {each: 0.0 for each in readings if not _is_count(problem, each)}
    if bounds := [(each, side) for each in prices for side in binding_sides(problem, each)]:
        costs, slopes = _slopes(problem, weights, bounds)
        for (reading, side), gain in zip(bounds, _gains(costs, slopes, bounds), strict=True):
            prices[reading] -= side * gain
    return [prices.get(each, math.nan) for each in readings]


def _has_equal_weights(problem: Problem) -> bool:
    has_equal_shorts = problem.short is None or np.array_equal(problem.short.floor, problem.short.cap)
    return problem.equal or (has_equal_shorts and np.array_equal(problem.floor, problem.cap))


def _is_count(problem: Problem, reading: Reading) -> bool:
    row = row_of(problem, reading)
    return reading.name in COUNTS if row is None else row.on_names


def _excess(reading: Reading, side: int) -> float:
    """Return how far the value is past the bound on this side."""
    bound = reading.upper if side > 0 else reading.lower
    return -math.inf if bound is None else side * (reading.value - bound)


def _slopes(problem: Problem, weights: np.ndarray, bounds: list[tuple[Reading, int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return what each move does to the objective, and a row for each bound and then one for the sum of the weights.

    Moves that would break a limit by a jump are left out: a first trade under `min_trade` or `max_trades`, or a rise
    past the threshold of a `Concentration`.
    """
    binding = {reading.name for reading, _ in bounds}
    problem = attrs.evolve(problem, rows=tuple(row for row in problem.rows if row.name in binding))
    before = problem.readings(weights)
    names = {each.name for each in before}
    places = [(before.index(reading), side) for reading, side in bounds]
    jumping = {"min_trade", *(each.title for each in problem.concentrations)}
    can_jump = np.array([reading.name in jumping for reading, _ in bounds])
    objective = problem.objective(weights)
    excess = np.array([_excess(*bound) for bound in bounds])
    columns = []
    for asset in np.flatnonzero(weights):
        for direction in 1, -1:
            moved = weights.copy()
            moved[asset] += direction * _STEP
            after = problem.readings(moved)
            if any(not each.kept and each.name not in binding for each in after):
                continue
            after = [each for each in after if each.name in names]  # min_trade has no reading until a name is traded.
            slopes = ([_excess(after[place], side) for place, side in places] - excess) / _STEP
            if (np.abs(slopes[can_jump]) < 2).all():
                columns.append([(problem.objective(moved) - objective) / _STEP, *slopes, direction])
    table = np.reshape(columns, (-1, len(bounds) + 2)).T
    return table[0], table[1:]


def _gains(costs: np.ndarray, slopes: np.ndarray, bounds: list[tuple[Reading, int]]) -> list[float]:
    """Return how much the objective falls for each unit by which each bound is loosened."""
    is_each = np.array([reading.name in OF_EACH_NAME for reading, _ in bounds])
    stops = (slopes[:-1] > 0.5) & is_each[:, None]  # the moves that take a name past a bound of its own
    shared = np.vstack([slopes[:-1] * ~is_each[:, None], slopes[-1], -slopes[-1]])
    unit = float(np.abs(costs).max(initial=0.0)) or 1.0
    gains = []
    for place in range(len(bounds)):
        allowed = ~np.delete(stops, place, axis=0).any(axis=0)
        freed = np.flatnonzero(stops[place, allowed])
        rows = np.vstack([shared[:, allowed], freed[:, None] == np.arange(allowed.sum())])
        room = np.concatenate([np.arange(len(shared)) == place, np.ones(len(freed))])
        gains.append(unit * _greatest_gain(costs[allowed] / unit, rows, room))
    return gains


def _greatest_gain(costs: np.ndarray, rows: np.ndarray, room: np.ndarray) -> float:
    """Return the most of ``−costs'x`` for x ≥ 0 with ``rows·x ≤ room``, or NaN if it has no bound. `room` is 0 or more.

    This is the simplex method on a tableau, from x = 0. SciPy has it too, but a solve must run with NumPy alone.
    """
    count = len(rows)
    units = np.abs(rows).max(axis=1, initial=0.0)
    units[units == 0] = 1.0
    room = room / units
    perturbed = room / room.max() + _PERTURBATION * np.random.default_rng(0).uniform(1, 2, count)
    table = np.block([[rows / units[:, None], np.eye(count), perturbed[:, None]], [costs, np.zeros(count + 1)]])
    for _ in range(_MOST_PIVOTS * count):
        entering = table[-1, :-1].argmin()
        if table[-1, entering] >= -_NOISE:
            multipliers = table[-1, len(costs) : -1]
            return float(np.where(multipliers > _NOISE, multipliers, 0.0) @ room)
        column = table[:, entering].copy()
        if not len(limiting := np.flatnonzero(column[:-1] > _NOISE)):
            break
        leaving = limiting[(table[limiting, -1] / column[limiting]).argmin()]
        pivot = table[leaving] / column[leaving]
        changed = np.flatnonzero(column)
        table[changed] -= np.outer(column[changed], pivot)
        table[leaving] = pivot
    return math.nan
