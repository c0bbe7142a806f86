"""``temperwalk compile``: fill the cache of compiled code, by running a small job of each kind.

A program depends on the types of a model's attributes and not on their sizes, so these serve jobs of any size.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import temperwalk as tw
from temperwalk import engine
from temperwalk.cli.terminal import printable
from temperwalk.engine.building import numba_fault
from temperwalk.engine.cache import why_no_folder
from temperwalk.heuristics.annealers.choice import compile_annealers
from temperwalk.validation.messages import counted

_ITEMS = 60  # too many sets to enumerate
_HELD = 10  # enough moves for a tabu search
_ITEMS_WITH_CORE = 700  # enough that a factor model is searched on a core of its assets
_VARIABLES = 120  # too many states to enumerate
_SWEEPS = 256  # enough to reach every stage of a search
_SEARCH: dict[str, Any] = {"engine": "compiled", "max_sweeps": _SWEEPS}


def _factor_terms(n: int = _ITEMS) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return expected returns, loadings and specific variances."""
    rng = np.random.default_rng(0)
    return rng.uniform(0.04, 0.2, n), rng.normal(0, 0.1, (n, 3)), rng.uniform(0.01, 0.05, n)


def _moments() -> tuple[np.ndarray, np.ndarray]:
    mu, loadings, specific = _factor_terms()
    return mu, loadings @ loadings.T + np.diag(specific)


def _couplings() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(_VARIABLES, _VARIABLES))


def _check_finished(result: tw.Result | tw.Portfolio) -> None:
    """A search answers Ctrl-C with its best so far, which would pass for a job whose code is cached."""
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt


def _select(**options: Any) -> None:
    """Search and prove. Bounds and frontiers run the same programs."""
    mu, sigma = _moments()
    _check_finished(tw.select_portfolio(mu, sigma, _HELD, prove=True, **_SEARCH, **options))


def _solve(model: tw.Model, *others: type[tw.Solver]) -> None:
    solvers: list[type[tw.Solver]] = [tw.ParallelTempering, *others]
    for solver in solvers:
        _check_finished(solver(model, seed=0, engine="compiled").solve(max_sweeps=_SWEEPS))
    compile_annealers(model)


def _search(model: tw.Model) -> None:
    """Run both solvers that `temperwalk search` chooses between."""
    _solve(model, tw.SimulatedAnnealing)


def _equal() -> None:
    _select()
    compile_annealers(tw.ExactKPortfolioModel(*_moments(), 1.0, _HELD))


def _weights() -> None:
    _select(max_weight=0.3)
    _solve(tw.WeightedPortfolioModel(*_moments(), 1.0, _HELD, max_weight=0.3))


def _mandates() -> None:
    for cap in None, 0.3:
        _select(groups=np.arange(_ITEMS) % 5, max_per_group=3, max_weight=cap)


def _factor() -> None:
    _solve(tw.FactorPortfolioModel(*_factor_terms(), 4.0, _HELD))
    for n in _ITEMS, _ITEMS_WITH_CORE:
        mu, *risk = _factor_terms(n)
        sigma = tw.FactorCovariance(*risk)
        _check_finished(tw.select_portfolio(mu, sigma, _HELD, max_weight=0.3, prove=n == _ITEMS, **_SEARCH))


def _triples() -> list[tuple[int, ...]]:
    rng = np.random.default_rng(0)
    return [tuple(rng.choice(_VARIABLES, 3, replace=False).tolist()) for _ in range(4 * _VARIABLES)]


def _polynomials() -> None:
    terms = {triple: (-1.0) ** index for index, triple in enumerate(_triples())}
    for spins in False, True:
        for squares in (), [(1.0, {(0,): 1.0, (1,): 1.0, (): -1.0})]:
            _search(tw.PolynomialModel(terms, spins, squares=squares))


def _program() -> None:
    model = tw.BinaryProgramModel(_couplings(), np.ones((1, _VARIABLES)), upper=_HELD)
    _check_finished(tw.search(model, **_SEARCH))
    ring = np.eye(_VARIABLES) + np.roll(np.eye(_VARIABLES), 1, axis=1)
    _solve(tw.BinaryProgramModel(-np.ones(_VARIABLES), ring, upper=1))  # An independent set has a search of its own.


JOBS: dict[str, Callable[[], object]] = {
    "equal": _equal,
    "weights": _weights,
    "mandates": _mandates,
    "funds": lambda: _select(max_weight=0.3, min_return=0.1),
    "factor": _factor,
    "quadratic": lambda: _solve(tw.ExactKQuadraticModel(*_moments()[::-1], _HELD)),
    "qubo": lambda: _search(tw.QuboModel(_couplings())),
    "ising": lambda: _search(tw.IsingModel(np.zeros(_VARIABLES), _couplings())),
    "polynomial": _polynomials,
    "maxsat": lambda: _search(tw.MaxSatModel([[i + 1, -j - 1, k + 1] for i, j, k in _triples()])),
    "program": _program,
    "potts": lambda: _search(tw.PottsModel(_couplings(), 3)),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="*", type=_job, metavar="JOB", help=f"any of {', '.join(JOBS)} (default: all)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if fault := numba_fault():
        raise engine.CompileError(fault)
    if (folder := engine.cache_folder()) is None:
        raise engine.CompileError(why_no_folder())
    started = time.perf_counter()
    width = max(map(len, JOBS))
    for name in dict.fromkeys(arguments.jobs or JOBS):
        before = _programs(folder)
        job_started = time.perf_counter()
        with _cached_or_refused():
            JOBS[name]()
        count = len(_programs(folder) - before)
        outcome = f"compiled {counted(count, 'program')}" if count else "already cached"
        print(f"{name:{width}}  {outcome:19}  {time.perf_counter() - job_started:5.1f} s", flush=True)
    print(f"Done in {time.perf_counter() - started:.1f} s. The cache is in {printable(folder)}")
    return 0


def _job(name: str) -> str:
    if name not in JOBS:
        raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(JOBS)}")
    return name


def _programs(folder: Path) -> set[Path]:
    return set(folder.glob("entry.*.nbc"))


@contextmanager
def _cached_or_refused() -> Iterator[None]:
    """Hold back the notices of a job whose result nobody reads. If its code couldn't be kept, raise."""
    notices: list[str] = []

    def hold(record: logging.LogRecord) -> bool:
        notices.append(record.getMessage())
        return False

    loggers = logging.getLogger("temperwalk"), logging.getLogger("temperwalk.proof")
    for logger in loggers:
        logger.addFilter(hold)
    try:
        with warnings.catch_warnings(action="ignore", category=tw.ConvergenceWarning):
            yield
    finally:
        for logger in loggers:
            logger.removeFilter(hold)
    if failures := [notice for notice in notices if "can't be cached" in notice]:
        raise engine.CompileError(failures[0])
