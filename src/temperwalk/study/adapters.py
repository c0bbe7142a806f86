"""The baselines and the self-tuning solvers, as methods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from temperwalk.baselines import (
    ClassicalResult,
    parallel_tempering_binary_baseline,
    simulated_annealing_binary_baseline,
)
from temperwalk.baselines.common import Starts
from temperwalk.models.exact_k import ExactKQuadraticModel
from temperwalk.solvers.annealing import SimulatedAnnealing
from temperwalk.solvers.population import PopulationAnnealing
from temperwalk.solvers.results import Improvement
from temperwalk.solvers.solver import Solver
from temperwalk.solvers.tempering import ParallelTempering
from temperwalk.study.request import Request
from temperwalk.study.scoring import SCORING, overridden

_MOVING = ("cost_difference", "random_state", "random_transition", "apply_transition", "log_proposal_ratio")


def greedy_start(model: Any, seed: int) -> np.ndarray:
    """Return the selection that a baseline begins with."""
    return Starts.of(model).first().x


def random_start(model: ExactKQuadraticModel, seed: int) -> np.ndarray:
    """Return the selection that every solver's first run begins with."""
    return model.random_state(ParallelTempering(model, seed=seed).stream(0)).x


def baseline_tempering(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    return _baseline(parallel_tempering_binary_baseline, model, request)


def baseline_annealing(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    return _baseline(simulated_annealing_binary_baseline, model, request)


def _baseline(function: Callable[..., ClassicalResult], model: ExactKQuadraticModel, ask: Request) -> ClassicalResult:
    """Run a baseline. Its work is fixed, so it takes no limit."""
    if names := overridden(model, *SCORING, *_MOVING):
        raise ValueError(
            f"the compatible baselines solve only the plain quadratic problem, and would ignore"
            f" {type(model).__name__}.{names[0]}: use tuned-tempering or tuned-anneal"
        )
    options = {} if ask.restarts is None else {"restarts": ask.restarts}
    problem = -model.linear, model.quadratic, 1.0, model.k  # Q is lam·Σ already, and times 1 it keeps every bit.
    return function(*problem, seed=ask.seed, candidate_callback=ask.candidate_callback, engine=ask.engine, **options)


def tuned_tempering(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    solver = ParallelTempering(model, seed=request.seed, engine=request.engine, runs=request.restarts)
    return solved("tuned-tempering", solver, request)


def tuned_annealing(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    solver = SimulatedAnnealing(model, seed=request.seed, engine=request.engine, runs=request.restarts)
    return solved("tuned-anneal", solver, request)


def population_annealing(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    solver = PopulationAnnealing(model, seed=request.seed, engine=request.engine, runs=request.restarts)
    return solved("population-anneal", solver, request)


def solved(source: str, solver: Solver, request: Request) -> ClassicalResult:
    """Run a solver under the request's limits, and reshape its improvements and its result."""
    callback = request.candidate_callback

    def report(improvement: Improvement) -> None:
        if callback is not None:
            snapshot = {"proposals": improvement.proposals}
            callback(improvement.state.x, {"source": source, "solver_diagnostics": snapshot})

    result = solver.solve(request.time_limit, max_sweeps=request.max_sweeps, callback=report if callback else None)
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt  # A trial that was cut short mustn't be saved as a finished one.
    diagnostics = {"proposals": result.proposals, **result.diagnostics}
    return ClassicalResult(result.state.x, result.cost, result.stop_reason).described(request.seed, diagnostics)
