"""Choose exactly K assets: by enumeration where that takes a moment, and otherwise by parallel tempering."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from temperwalk.exact.enumeration import Enumeration
from temperwalk.exact.neighbours import best_neighbours
from temperwalk.inputs.scalars import whole_number
from temperwalk.markov.model import random_start
from temperwalk.models.subset.constraints import Constraint
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.portfolio.mandates.mandate import Mandate
from temperwalk.portfolio.objective import Objective, risk_weights, weight_bounds
from temperwalk.portfolio.results import Choice, Portfolio
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.options import checked_starts, warn_if_given
from temperwalk.runtime.results import Improvement
from temperwalk.solvers.base import MAX_TOP
from temperwalk.solvers.tempering.solver import ParallelTempering


def select_portfolio(
    mu: Any,
    sigma: Any,
    k: int,
    lam: float | None = None,
    *,
    risk_aversion: float | None = None,
    min_variance: bool = False,
    min_weight: float | None = None,
    max_weight: float | None = None,
    include: Any = None,
    exclude: Any = None,
    groups: Any = None,
    max_per_group: Any = None,
    min_per_group: Any = None,
    holdings: Any = None,
    max_replacements: int | None = None,
    dropped: Any = None,
    constraints: Iterable[Constraint] | Constraint | None = None,
    top: int = 1,
    starts: Sequence[Any] | None = None,
    repair: bool = False,
    seed: Any = 0,
    time_limit: float | None = None,
    target_cost: float | None = None,
    max_sweeps: int | None = None,
    callback: Callable[[Improvement], Any] | None = None,
    progress: bool = False,
    engine: str = "auto",
    runs: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Portfolio:
    """Minimise ``lam x'Σx − μ'x`` over 0/1 vectors x with exactly `k` ones.

    With `min_weight` or `max_weight`, minimise ``risk_aversion w'Σw − μ'w`` instead, over weights w that sum to 1, of
    which exactly `k` are nonzero. Ctrl-C ends the search and returns the best portfolio so far.

    Parameters
    ----------
    mu : array_like, Series or mapping
        Expected returns.
    sigma : array_like, DataFrame or mapping of mappings
        Their covariance, aligned with `mu` by label. It may be singular. For an indefinite one, see `repair`.
    k : int
        How many assets to hold.
    lam : float, optional
        The weight of risk; 4 by default.
    risk_aversion : float, optional
        In place of `lam`: the a in ``a w'Σw − μ'w``, so that ``lam = a / k``.
    min_variance : bool
        Leave μ out, and minimise ``x'Σx`` or ``w'Σw``.
    min_weight, max_weight : float, optional
        Bounds on the weight of each held asset. Given only one, the cap is 1 or the floor ``0.01 / k``. That floor
        also stands in for 0.
    include, exclude : optional
        Assets that must, or mustn't, be held: one name, or names, indices, a mask, or weights by name.
    groups : mapping, Series or sequence, optional
        Each asset's group. Names outside the universe are ignored.
    max_per_group, min_per_group : int or mapping, optional
        How many assets every group, or each named group, may or must have.
    holdings : optional
        The assets held now, in any form that `include` takes.
    max_replacements : int, optional
        The most pairs of a sale and a purchase that may lead from `holdings` to the result.
    dropped : iterable, optional
        Names that aren't in `mu` but are no mistake. Holdings among them count as sold.
    constraints : Constraint or list of Constraint, optional
        Further limits on the set of assets. Their members are positions in `mu`, and labelled vectors follow its order.
    top : int
        How many of the best portfolios to return. All but the first go to ``runners_up``.
    starts : list, optional
        Feasible sets to start from, as labels, indices or masks. The result is no worse than the best.
    repair : bool
        Replace an indefinite `sigma` with a valid one. Otherwise it gives a warning, or with weight bounds an error.
    time_limit : float, optional
        Seconds that a search uses up, compiling aside.
    callback : callable, optional
        Called with each improvement, which has ``cost``, ``state``, ``seconds`` and ``proposals``.
    seed, target_cost, max_sweeps, progress, engine, runs, workers, executor
        As for `ParallelTempering` and its ``solve``. They don't affect a problem that is enumerated, and all but
        `seed`, `progress` and `engine` then give a warning.

    Returns
    -------
    Portfolio

    Raises
    ------
    ValueError
        Before any search, if a name is unknown or the mandates clash. Also if no portfolio keeps the `constraints`:
        the message says whether there is none, or none was found.

    Examples
    --------
    >>> select_portfolio({"A": 0.1, "B": 0.3, "C": 0.2}, 0.04 * np.eye(3), k=2).selected
    ['B', 'C']
    """
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be callable, not {callback!r}")
    Limits(time_limit, target_cost, max_sweeps)  # checked here, so that enumeration refuses the same options
    k, top = whole_number("k", k, 0), whole_number("top", top, 1, MAX_TOP)
    bounds = weight_bounds(k, min_weight, max_weight)
    objective = Objective.of(mu, sigma, *risk_weights(k, lam, risk_aversion, min_variance, bool(bounds)), bounds)
    mandate = Mandate.of(
        objective.labels or range(len(objective.mu)),
        k,
        include=include,
        exclude=exclude,
        groups=groups,
        max_per_group=max_per_group,
        min_per_group=min_per_group,
        holdings=holdings,
        max_replacements=max_replacements,
        dropped=dropped,
    )
    if max_per_group is None and min_per_group is None:
        warn_if_given({"groups": groups}, "neither max_per_group nor min_per_group is given")
    model = objective.model(mandate, constraints, min_variance, repair)
    solver = ParallelTempering(model, seed=seed, engine=engine, runs=runs, workers=workers, executor=executor)
    limits = {"time_limit": time_limit, "target_cost": target_cost, "max_sweeps": max_sweeps}
    states, search = _search(solver, top, starts, callback=callback, progress=progress, **limits)
    if search["method"] == "enumeration":
        idle = {"target_cost": target_cost, "max_sweeps": max_sweeps, "runs": runs, "workers": workers}
        warn_if_given(idle | {"executor": executor}, "the problem is small enough to enumerate")
    best, *others = (objective.describe(model, state, mandate) for state in states)
    return Portfolio(
        **best,
        runners_up=[Choice(**fields) for fields in others],
        lam=objective.lam,
        risk_aversion=objective.risk_aversion,
        min_weight=bounds[0] if bounds else None,
        max_weight=bounds[1] if bounds else None,
        min_variance=bool(min_variance),
        repaired=objective.repaired,
        **search,
    )


def _search(solver: ParallelTempering, top: int, starts: Any, **options: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return the `top` best states, and the fields of `Portfolio` that describe the search."""
    model: Any = solver.model
    started, time_limit = time.perf_counter(), options["time_limit"]
    starts = [start.state for start in checked_starts(model, starts)]
    enumeration = Enumeration(model, top)
    reason = enumeration.blocks and enumeration.run(time_limit, options["callback"])
    found = enumeration.states() + ([] if reason == "optimal" else starts)
    states = list({state.members.tobytes(): state for state in found}.values())
    if reason == "optimal" and not states:
        names = " and ".join(type(each).__name__ for each in model.checked_constraints)
        raise ValueError(
            f"no portfolio of {model.k} assets keeps {names}. This is certain: all {enumeration.checks:,} sets that "
            "the other options allow were checked"
        )
    spent = time.perf_counter() - started
    if reason and reason != "too_many_checks":
        states = states or [random_start(model, solver.make_rng(0))[0]]
        search = {"method": "enumeration", "engine": "python", "seed": solver.seed, "compile_seconds": 0.0}
        return sorted(states, key=model.cost)[:top], search | {"stop_reason": reason, "seconds": spent}
    options["time_limit"] = time_limit and max(time_limit - spent, time_limit / 100)
    result = solver.solve(starts=states, top=top, **options)
    states = [solution.state for solution in result.top]
    if top > 1 and isinstance(model, ExactKQuadraticModel) and result.stop_reason != "interrupted":
        states = sorted(best_neighbours(model, states, top), key=model.cost)
    search = {name: getattr(result, name) for name in ("stop_reason", "engine", "seed", "compile_seconds")}
    return states, search | {"method": "tempering", "seconds": spent + result.seconds}
