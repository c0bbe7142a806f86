"""The trade-off between risk and return among portfolios of K assets."""

import contextlib
import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from temperwalk.extras import require
from temperwalk.portfolio.frontiers.results import Frontier
from temperwalk.portfolio.frontiers.spacing import spread_aversions
from temperwalk.portfolio.frontiers.sweep import Sweep
from temperwalk.portfolio.options import Options
from temperwalk.portfolio.overfitting import check_covariance
from temperwalk.portfolio.problem.building import build_problem
from temperwalk.portfolio.problem.covariance import FactorCovariance, FactorRisk
from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.results import Portfolio
from temperwalk.portfolio.search.clock import Clock
from temperwalk.portfolio.selection import select_portfolio
from temperwalk.runtime.options import checked_seed
from temperwalk.validation.scalars import real_number, whole_number

DEFAULT_POINTS = 25  # enough for a smooth picture
MAX_POINTS = 2_000  # Each point is compared with every other.

_FOR_ONE_PORTFOLIO = ("lam", "risk_aversion", "min_variance", "top", "starts", "target_cost")


def frontier(
    mu: Any,
    sigma: Any,
    k: int | tuple[int, int],
    points: int | None = None,
    *,
    risk_aversions: Iterable[float] | None = None,
    repair: bool = False,
    seed: Any = 0,
    time_limit: float | None = None,
    callback: Callable[[Portfolio], Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> Frontier:
    """Find the best portfolio of `k` assets at each of many risk aversions.

    Each search starts from its neighbours' results, and no point is beaten at its own risk aversion by another point's
    portfolio. Ctrl-C ends the sweep and returns the points so far.

    Parameters
    ----------
    mu, sigma, k, repair, seed
        As for `select_portfolio`.
    points : int, default 25
        How many points to spread along the frontier, from maximum return to minimum variance.
    risk_aversions : iterable of float, optional
        In place of `points`: each a in ``a w'Σw − μ'w``. Infinity stands for minimum variance.
        With a benchmark b the risk is that of ``w − b``, and the return is net of trading and borrowing costs.
    time_limit : float, optional
        Seconds to share among all the searches, compiling aside.
    callback : callable, optional
        Called with each new point's `Portfolio`.
    progress : bool
        Draw a progress bar on standard error.
    **options
        The weight bounds, `short`, `budget`, limits, `benchmark`, `costs` and search options of `select_portfolio`.
        Without a weight bound, the weights are equal. `min_return`, `max_volatility` and `max_tracking_error` are
        limits that every point keeps. `prove` is "never" unless it is given.

    Returns
    -------
    Frontier

    Examples
    --------
    >>> [point.selected for point in frontier([0.3, 0.2, 0.1], np.diag([0.09, 0.04, 0.01]), k=1, points=3)]
    [[0], [1], [2]]
    """
    count, given = _checked_points(points, risk_aversions)
    if misplaced := [name for name in _FOR_ONE_PORTFOLIO if name in options]:
        raise TypeError(f"{misplaced[0]} applies to one portfolio; a frontier takes points or risk_aversions")
    if options.get("max_sharpe"):
        raise TypeError("max_sharpe picks one portfolio, so a frontier can't take it: give it to select_portfolio")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be callable, not {callback!r}")
    time_limit = None if time_limit is None else real_number("time_limit", time_limit, 0, strict=True)
    options.setdefault("prove", "never")
    checked = Options(k=k, repair=repair, seed=checked_seed(seed), **options)
    with warnings.catch_warnings(action="ignore"):  # The first search gives the same ones.
        problem, _ = build_problem(mu, sigma, attrs.evolve(checked, risk_aversion=1.0))
    check_covariance(problem, sigma)  # The searches get a bare matrix, which doesn't say how it was estimated.
    select = functools.partial(select_portfolio, *_moments(problem), **checked.keywords())
    sweep = Sweep(functools.partial(_with_costs, select, checked, problem), Clock(time_limit), problem)
    aversions = given or itertools.islice(spread_aversions(sweep.points), count)
    interrupted = _run(sweep, aversions, count, callback, progress)
    found = [attrs.evolve(point, repaired=problem.repaired) for point in sweep.finished()]
    return Frontier(
        points=found,
        labels=list(problem.labels or range(problem.n)),
        interrupted=interrupted,
        branched=checked.prove != "never",
        seconds=sweep.clock.seconds,
        compile_seconds=sweep.clock.compile_seconds,
    )


def _with_costs(select: Callable[..., Portfolio], stated: Options, problem: Problem, **options: Any) -> Portfolio:
    """Costs are part of the return, so at an infinite risk aversion they are paid but don't sway the choice."""
    if not options.get("min_variance"):
        return select(**options)
    if stated.costs is not None:
        options["costs"] = 0.0
    if stated.short is not None:
        options["short"] = attrs.evolve(stated.short, borrow_cost=None)
    found = select(**options)
    weights = found.weights
    return attrs.evolve(
        found, trading_cost=problem.trading_cost(weights), borrowing_cost=problem.borrowing_cost(weights)
    )


def _checked_points(points: Any, aversions: Any) -> tuple[int, list[float] | None]:
    if aversions is None:
        return DEFAULT_POINTS if points is None else whole_number("points", points, 2, MAX_POINTS), None
    if points is not None:
        raise ValueError("give points or risk_aversions, not both")
    if isinstance(aversions, str) or not np.iterable(aversions):
        raise ValueError(f"risk_aversions must be a list of numbers, not {aversions!r}")
    values = list(itertools.islice(aversions, MAX_POINTS + 1))
    if not 1 <= len(values) <= MAX_POINTS:
        raise ValueError(f"risk_aversions must hold from 1 to {MAX_POINTS:,} numbers")
    distinct = {math.inf if value == math.inf else real_number("each of risk_aversions", value, 0) for value in values}
    return len(distinct), sorted(distinct)


def _moments(problem: Problem) -> tuple[Any, Any]:
    """Return μ and Σ as they were aligned and repaired. A read-only Σ is shared by every model."""
    mu = dict(zip(problem.labels, problem.mu, strict=True)) if problem.labels else problem.mu
    if isinstance(problem.risk, FactorRisk):
        return mu, FactorCovariance(problem.risk.loadings, problem.risk.specific)
    problem.risk.matrix.flags.writeable = False
    return mu, problem.risk.matrix


def _run(sweep: Sweep, aversions: Iterable[float], count: int, callback: Any, progress: bool) -> bool:
    """Make all the searches, and return whether Ctrl-C cut them short."""
    with contextlib.ExitStack() as stack:
        if progress:
            bar = require("tqdm", "progress").tqdm(aversions, total=count, unit="point", leave=False)
            aversions = stack.enter_context(bar)
        try:
            for done, aversion in enumerate(aversions):
                sweep.add(aversion, count - done)
                if not done:  # The first search has given these.
                    stack.enter_context(warnings.catch_warnings())
                    warnings.filterwarnings(
                        "ignore", "sigma is indefinite|.* no effect|.* and no labels|the benchmark|.* stand-in"
                    )
                if callback is not None:
                    callback(sweep.points[aversion])
            sweep.revisit()
        except KeyboardInterrupt:
            if not sweep.points:
                raise
            return True
    return False
