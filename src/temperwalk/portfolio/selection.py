"""Choose exactly K assets: by enumeration where that takes a moment, and otherwise by parallel tempering."""

import math
import time
import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from temperwalk.checks import real_number, whole_number
from temperwalk.models.coefficients import labelled_pair, symmetrised
from temperwalk.models.labels import is_frame
from temperwalk.models.portfolio import ExactKPortfolioModel
from temperwalk.portfolio.definiteness import is_indefinite
from temperwalk.portfolio.enumeration import is_enumerable, scan_subsets
from temperwalk.solvers.limits import Limits
from temperwalk.solvers.results import Improvement
from temperwalk.solvers.tempering import ParallelTempering

DEFAULT_LAM = 4.0
_LEAST_FOLDED_LAM = 1e-100  # Σ has to be recovered from lam·Σ


@attrs.frozen(eq=False, kw_only=True)
class Portfolio:
    """The assets that `select_portfolio` chose, and how it found them.

    Attributes
    ----------
    selected : list
        Labels if the input had them, else indices from 0; in the order of `mu`.
    objective : float
        ``lam x'Σx − μ'x`` for the 0/1 vector x.
    weights : ndarray
        ``x / K``, with an entry for every asset, in the order of `mu`.
    expected_return, variance : float
        ``μ'w`` and ``w'Σw`` for those weights, in the input's units.
    lam : float
    stop_reason : str
        "optimal", or why the search ended.
    method : str
        "enumeration" or "tempering".
    engine : str
        "python" or "compiled". Enumeration runs in NumPy, and reports "python".
    seed
    seconds, compile_seconds : float
        The time spent searching, and apart from it the time spent compiling.
    """

    selected: list[Any]
    objective: float
    weights: np.ndarray = attrs.field(repr=False)
    expected_return: float
    variance: float
    lam: float
    stop_reason: str
    method: str
    engine: str
    seed: Any
    seconds: float
    compile_seconds: float

    @property
    def optimal(self) -> bool:
        """Whether every other choice was scored, and none is better."""
        return self.stop_reason == "optimal"

    @property
    def volatility(self) -> float:
        """The square root of `variance`; NaN if an indefinite Σ made that negative."""
        return math.sqrt(self.variance) if self.variance >= 0 else math.nan


def select_portfolio(
    mu: Any,
    sigma: Any,
    k: int,
    lam: float | None = None,
    *,
    risk_aversion: float | None = None,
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

    Ctrl-C ends the search and returns the best portfolio so far.

    Parameters
    ----------
    mu : array_like, Series or mapping
        Expected returns.
    sigma : array_like, DataFrame or mapping of mappings
        Their covariance, aligned with `mu` by label. It may be singular; an indefinite one gives a warning.
    k : int
        How many assets to hold.
    lam : float, optional
        The weight of risk; 4 by default.
    risk_aversion : float, optional
        In place of `lam`: the a in ``a w'Σw − μ'w`` on equal weights, so that ``lam = a / k``.
    time_limit : float, optional
        Seconds to search for at most, compiling aside.
    callback : callable, optional
        Called with each improvement, which has ``cost``, ``state``, ``seconds`` and ``proposals``.
    seed, target_cost, max_sweeps, progress, engine, runs, workers, executor
        As for `ParallelTempering` and its ``solve``. They don't affect a problem that is enumerated.

    Returns
    -------
    Portfolio

    Examples
    --------
    >>> select_portfolio({"A": 0.1, "B": 0.3, "C": 0.2}, 0.04 * np.eye(3), k=2).selected
    ['B', 'C']
    """
    if risk_aversion is not None:
        if lam is not None:
            raise ValueError("give lam or risk_aversion, not both: lam = risk_aversion / k")
        lam = real_number("risk_aversion", risk_aversion, low=0) / max(1, whole_number("k", k, 0))
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be callable, not {callback!r}")
    Limits(time_limit, target_cost, max_sweeps)  # checked here, so that enumeration refuses the same options
    lam = DEFAULT_LAM if lam is None else real_number("lam", lam, low=0)
    model = _model(mu, sigma, lam, k)
    solver = ParallelTempering(model, seed=seed, engine=engine, runs=runs, workers=workers, executor=executor)
    if is_indefinite(model.sigma):
        message = "sigma is indefinite (not positive semidefinite), so some portfolios' risk is understated or negative"
        warnings.warn(message, stacklevel=2)

    if is_enumerable(len(model.mu), model.k):
        started = time.perf_counter()
        state, stop_reason = _enumerate(model, time_limit, callback)
        search = {"method": "enumeration", "engine": "python", "seed": solver.seed, "compile_seconds": 0.0}
        return _portfolio(model, lam, state, stop_reason=stop_reason, seconds=time.perf_counter() - started, **search)
    result = solver.solve(
        time_limit=time_limit, target_cost=target_cost, max_sweeps=max_sweeps, callback=callback, progress=progress
    )
    search = {name: getattr(result, name) for name in ("stop_reason", "engine", "seed", "seconds", "compile_seconds")}
    return _portfolio(model, lam, result.state, method="tempering", **search)


def _model(mu: Any, sigma: Any, lam: float, k: int) -> ExactKPortfolioModel:
    """Aligning a frame copies it. Folding lam into that copy lets it serve as Q too, in place of a third matrix."""
    if not is_frame(sigma) or lam < _LEAST_FOLDED_LAM:
        return ExactKPortfolioModel(mu, sigma, lam=lam, k=k)
    mu, matrix, labels = labelled_pair(mu, sigma, "mu", "sigma", copy=True)
    matrix = symmetrised(matrix, lam, name="sigma", labels=labels, must_be_symmetric=True, overwrite=True)
    matrix.flags.writeable = False
    named: Any = dict(zip(labels, mu, strict=True)) if labels else mu
    return ExactKPortfolioModel(named, matrix, lam=1.0, k=k)


def _enumerate(
    model: ExactKPortfolioModel, time_limit: float | None, callback: Callable[[Improvement], Any] | None
) -> tuple[Any, str]:
    started = time.perf_counter()
    best, scored, total = np.arange(model.k), 0, math.comb(len(model.mu), model.k)
    stop_reason = "optimal"
    try:
        for members, count in scan_subsets(model.quadratic, model.linear, model.k):
            scored += count
            if members is not None:
                best = members
                if callback is not None:
                    state, seconds = model.selection(best), time.perf_counter() - started
                    callback(Improvement(cost=model.cost(state), state=state, seconds=seconds, proposals=scored))
            if time_limit is not None and scored < total and time.perf_counter() - started >= time_limit:
                stop_reason = "time_limit"
                break
    except KeyboardInterrupt:
        stop_reason = "interrupted"
    return model.selection(best), stop_reason


def _portfolio(model: ExactKPortfolioModel, lam: float, state: Any, **search: Any) -> Portfolio:
    members = np.flatnonzero(state.x).tolist()
    weights = state.x / max(1, model.k)
    variance = float(weights @ (model.sigma @ weights))
    if -1e-12 * (weights @ model.sigma.diagonal()) <= variance < 0:
        variance = 0.0  # a perfect hedge, less rounding
    return Portfolio(
        selected=[model.labels[i] for i in members] if model.labels else members,
        objective=float(model.cost(state)),
        weights=weights,
        expected_return=float(model.mu @ weights),
        variance=variance if model.lam == lam else variance / lam,
        lam=lam,
        **search,
    )
