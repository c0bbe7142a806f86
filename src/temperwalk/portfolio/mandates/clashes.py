"""Says why a fund's problem has no portfolio."""

import math
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from temperwalk.inputs.messages import listed, quoted
from temperwalk.models.fund.covariance import DenseRisk
from temperwalk.models.fund.model import Fund, FundModel
from temperwalk.models.fund.problem import Problem
from temperwalk.models.fund.relaxation import is_refuted, lower_factors, relax, with_objective
from temperwalk.models.fund.rows import Row
from temperwalk.runtime.results import NoFeasibleStateError

_FILTER_SECONDS, _FIGURE_SECONDS, _FIGURE_LEVELS, _DIGITS = 3.0, 1.0, 11, 4
_DEAR_PRICE = 10.0

Limit = tuple[str, int]
"""A field of `Problem`, and a place in it if it holds several limits."""

Check = Callable[[Problem, float], bool]
"""Whether a problem is proved, before a deadline, to have no portfolio."""

_KEYWORDS = {"least": "k", "floor": "min_weight", "cap": "max_weight", "required": "include", "banned": "exclude"}


def clash(problem: Problem, has_no_set: Check | None = None) -> NoFeasibleStateError:
    """Return the error for a problem that is known to be infeasible: by a certificate, or else by `has_no_set`.

    It names limits that clash, from which none could be dropped without losing the proof in the time allowed.
    """
    deadline, relaxed = time.perf_counter() + _FILTER_SECONDS, problem
    if problem.max_risk is not None and isinstance(problem.risk, DenseRisk):  # It is decomposed only once.
        relaxed = attrs.evolve(problem, risk=lower_factors(problem.risk) or problem.risk)
    limits, basics = _limits(problem), _basics(problem)
    if has_no_set is None or is_refuted(relaxed):
        limits = _irreducible(limits, lambda kept: is_refuted(_only(relaxed, kept + basics), deadline), deadline)
        figure = _figure(_only(relaxed, limits + basics))
        basics = _irreducible(basics, lambda kept: is_refuted(_only(relaxed, limits + kept), deadline), deadline)
        proof = f"{figure}. This is certain"
    else:
        limits = _irreducible(limits, lambda kept: has_no_set(_only(problem, kept + basics), deadline), deadline)
        proof = ". This is certain: every set was checked"
    names = [_name(problem, limit) for limit in limits]
    sizes = f"{problem.least}" if problem.least == problem.most else f"{problem.least} to {problem.most}"
    subject = f"no portfolio of {sizes} names" if ("least", 0) in basics else "no portfolio"
    subject += " in equal weights" if problem.equal and ("least", 0) in basics else ""
    names += [_KEYWORDS[field] for field, _ in basics if field != "least"]
    together = " together" if len(names) > 1 else ""
    error = NoFeasibleStateError(f"{subject} keeps {listed(names)}{together}{proof}")
    error.certain = True
    return error


def nothing_found(model: FundModel, states: list[Fund], is_out_of_time: bool) -> NoFeasibleStateError:
    """Return the error for a search that ended at these states. A limit's price has risen if it was often broken."""
    problem = model.problem
    names = [row.name for row in problem.search_rows()] + [_name(problem, ("max_risk", 0))]
    prices = np.max([state.prices for state in states], 0)
    broken = np.any([state.breaches > 0 for state in states], 0) | (prices > _DEAR_PRICE)
    own = [each for each in problem.constraints if any(each.violation(state.members) > 0 for state in states)]
    culprits = [
        name
        for place in np.argsort(-prices, kind="stable")
        if broken[place]
        for name in (
            [names[place]] if place < len(names) else [type(each).__name__ for each in own or problem.constraints]
        )
    ]
    allowed = int((~problem.banned).sum())
    among = f" among {model.item_count():,} of the {allowed:,} assets" if model.item_count() < allowed else ""
    why = f": the sets that were tried kept breaking {listed(dict.fromkeys(culprits))}" if culprits else ""
    remedy = "a longer time_limit may find it" if is_out_of_time else "`starts` can supply it"
    return NoFeasibleStateError(f"no feasible set was found{among}{why}. One may exist, and {remedy}")


def _irreducible(limits: list[Limit], clashes: Callable[[list[Limit]], bool], deadline: float) -> list[Limit]:
    """The deletion filter. It first drops long runs of limits, since few are to blame."""
    length = len(limits)
    while length:
        length, place = (length + 1) // 2 if length > 2 else 1, 0
        while place < len(limits) and time.perf_counter() < deadline:
            rest = limits[:place] + limits[place + length :]
            limits, place = (rest, place) if clashes(rest) else (limits, place + length)
        length = min(length, len(limits)) if length > 1 else 0
    return limits


def _limits(problem: Problem) -> list[Limit]:
    limits = [(field, place) for field in ("constraints", "rows") for place in range(len(getattr(problem, field)))]
    fields = "max_replacements", "max_turnover", "max_risk"
    return limits + [(field, 0) for field in fields if getattr(problem, field) is not None]


def _basics(problem: Problem) -> list[Limit]:
    """Return the limits that say which sets there are, and what their weights can be."""
    given = {"banned": problem.banned.any(), "required": problem.required.any(), "least": True}
    given |= {"floor": not problem.equal, "cap": not problem.equal and problem.cap.min() < 1}
    return [(field, 0) for field, is_given in given.items() if is_given]


def _only(problem: Problem, kept: list[Limit]) -> Problem:
    """Return the problem without its other limits."""
    n, fields = problem.n, {field for field, _ in kept}
    nobody = np.zeros(n, bool)
    loose = {"max_replacements": None, "max_turnover": None, "max_risk": None, "banned": nobody, "required": nobody}
    if not problem.equal or "least" not in fields:
        loose |= {"floor": np.zeros(n), "cap": np.ones(n)}
    changes: dict[str, Any] = {field: value for field, value in loose.items() if field not in fields}
    changes |= {} if "least" in fields else {"least": 1, "most": n, "equal": False}
    for field in "rows", "constraints":
        changes[field] = tuple(getattr(problem, field)[place] for each, place in kept if each == field)
    return attrs.evolve(problem, **changes)


def _name(problem: Problem, limit: Limit) -> str:
    field, place = limit
    if field == "max_risk":
        return "max_tracking_error" if problem.limits_tracking_error else "max_volatility"
    if field == "constraints":
        return type(problem.constraints[place]).__name__
    return problem.rows[place].name if field == "rows" else field


def _figure(problem: Problem) -> str:
    """Say how near one of the clashing limits can come to its bound while the others hold."""
    deadline = time.perf_counter() + _FIGURE_SECONDS
    limits = _limits(problem)
    measured = [limit for limit in limits if limit[0] in ("max_risk", "max_turnover")]
    measured = [limit for limit in limits if limit[0] == "rows" and not problem.rows[limit[1]].on_names] + measured
    if not measured:
        return ""
    field, place = limit = measured[-1]
    others = _only(problem, [each for each in limits if each != limit] + _basics(problem))

    def least(**terms: object) -> float:
        return relax(with_objective(others, **terms), _FIGURE_LEVELS, deadline).bound

    if field == "max_risk":
        others = others if problem.limits_tracking_error else attrs.evolve(others, benchmark=None)
        noun = "the tracking error" if problem.limits_tracking_error else "the volatility"
        sides = [(1, math.sqrt(max(least(risk_aversion=1.0), 0)), problem.max_risk)]
    elif field == "max_turnover":
        lowest = least(costs=np.full(problem.n, 0.5)) + problem.outside_weight / 2
        noun, sides = "the turnover", [(1, lowest, problem.max_turnover)]
    else:
        row: Row = problem.rows[place]
        noun = "the expected return" if row.name == "min_return" else quoted(row.name)
        bounds = [(sign, bound) for sign, bound in ((-1, -row.lower), (1, row.upper)) if bound < math.inf]
        sides = [(sign, least(linear=sign * row.values), bound) for sign, bound in bounds]
    for sign, lowest, bound in sides:
        if bound is not None and lowest > bound:
            digits = next(d for d in range(_DIGITS, 18) if float(f"{lowest:.{d}g}") > bound)
            reach = f"at {'least' if sign > 0 else 'most'} {sign * lowest:.{digits}g}"
            needed = f"{sign * bound:.{digits + 2}g} or {'less' if sign > 0 else 'more'}"
            given = "with the others, " if len(limits) > 1 else ""
            return f": {given}{noun} is {reach} for this k and these assets, and has to be {needed}"
    return ""
