"""The annealing baseline."""

import sys
from typing import Any

import attrs
import numpy as np

from temperwalk.baselines.common import (
    CandidateCallback,
    ClassicalResult,
    Starts,
    checked_model,
    search_for,
    swap_scale,
)
from temperwalk.markov.archive import Archive
from temperwalk.markov.metropolis import RescoringMetropolis
from temperwalk.runtime.run import Run, Stage
from temperwalk.solvers.annealing import SimulatedAnnealing
from temperwalk.validation.scalars import real_number, whole_number

_FLOOR = sys.float_info.min  # The temperature stays a normal float, as it does in vqe-portfolio.


@attrs.define(eq=False, slots=False, kw_only=True)
class _GeometricAnneal(Stage):
    cooling_rate: float
    begun: int = 0

    def after_sweep(self) -> None:
        self.walker.set_temperature(max(self.walker.temperature * self.cooling_rate, _FLOOR))


@attrs.define(eq=False, slots=False, kw_only=True)
class _Restarts(Run):
    stage: _GeometricAnneal
    source: Starts
    initial_temperature: float | None
    iterations: int

    def next_stage(self, solver: SimulatedAnnealing) -> None:
        anneal = self.stage
        walker = anneal.walker
        if anneal.sweeps < anneal.limit:
            if anneal.sweeps:
                self.source.restart(walker)
            walker.set_temperature(self.initial_temperature or swap_scale(self.source.model, walker.state(), _FLOOR))
            anneal.begun = anneal.sweeps
            anneal.until = anneal.sweeps + self.iterations
        else:
            self.finished = True

    def diagnostics(self) -> dict[str, Any]:
        acceptance = self.stage.walker.acceptance
        counts = {"local_proposals": acceptance.proposals, "local_accepts": acceptance.accepts}
        return {"completed_restarts": self.stage.sweeps // self.iterations, **counts}


def simulated_annealing_binary_baseline(
    mu: Any,
    Sigma: Any,
    lam: float,
    k: int,
    *,
    seed: int = 0,
    restarts: int = 16,
    max_iterations: int = 1000,
    initial_temperature: float | None = None,
    cooling_rate: float = 0.99,
    candidate_callback: CandidateCallback | None = None,
    engine: str = "auto",
) -> ClassicalResult:
    """Minimise lam·x'Σx − μ'x over exactly `k` assets by annealing one chain, several times.

    Parameters
    ----------
    mu, Sigma, lam, k
        The problem, as for `ExactKPortfolioModel`.
    seed : int
        Fixes the result.
    restarts : int
        The number of anneals, each from a new state.
    max_iterations : int
        Proposals in each restart.
    initial_temperature : float, optional
        By default, the largest absolute swap cost of each restart's first state.
    cooling_rate : float
        What the temperature is multiplied by after every proposal; above 0, and at most 1.
    candidate_callback : callable, optional
        Gets a copy of each strictly better candidate, and its details.
    engine : {"auto", "python", "compiled"}
        As for every `Solver`.

    Returns
    -------
    ClassicalResult
    """
    model = checked_model(mu, Sigma, lam, k)
    return anneal(model, seed, restarts, max_iterations, initial_temperature, cooling_rate, candidate_callback, engine)


def anneal(
    model: Any,
    seed: int,
    restarts: int,
    max_iterations: int,
    initial_temperature: float | None,
    cooling_rate: float,
    candidate_callback: CandidateCallback | None,
    engine: str,
) -> ClassicalResult:
    """Run the baseline on any exact-K model."""
    restarts = whole_number("restarts", restarts, 1)
    iterations = whole_number("max_iterations", max_iterations, 1)
    if initial_temperature is not None:
        initial_temperature = real_number("initial_temperature", initial_temperature, 0, strict=True)
    if real_number("cooling_rate", cooling_rate, 0, strict=True) > 1:
        raise ValueError(f"cooling_rate must be at most 1, not {cooling_rate!r}")
    solver = SimulatedAnnealing(model, walker=RescoringMetropolis, engine=engine)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    source = Starts.of(model)
    walker = solver.new_walker(model, rng, 1.0, source.first())
    walker.join(Archive.like(model, walker.state()), sweep_size=1)
    stage = _GeometricAnneal(walkers=[walker], cooling_rate=float(cooling_rate), until=0)
    run = _Restarts.at(stage, source=source, initial_temperature=initial_temperature, iterations=iterations)

    def details() -> dict[str, Any]:
        restart = source.used - 1
        iteration = stage.sweeps + stage.slot - stage.begun
        if iteration:
            return {"source": "anneal", "restart": restart, "iteration": iteration}
        return {"source": "anneal_start", "restart": restart}

    best = search_for(solver, run, restarts * iterations, candidate_callback, details)
    return best.described(seed, {"restarts": restarts, "max_iterations": iterations, **run.diagnostics()})
