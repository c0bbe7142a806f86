"""The tempering baseline."""

import sys
from collections.abc import Sequence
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
from temperwalk.runtime.options import checked_ladder
from temperwalk.runtime.run import Run
from temperwalk.solvers.tempering.exchange import ExchangeScheduler, ExchangeStatistics
from temperwalk.solvers.tempering.rounds import Ladder, rates
from temperwalk.solvers.tempering.solver import ParallelTempering
from temperwalk.validation.scalars import whole_number


@attrs.define(eq=False, slots=False, kw_only=True)
class _RestartingLadder(Ladder):
    """A ladder that gets new states after every `length` passes."""

    starts: Starts
    length: int

    def advance(self, steps: int) -> int:
        made = 0
        slots = len(self.walkers)
        last = self.until
        while made < steps and self.may_go_on():
            restart = self.sweeps // self.length
            if self.starts.used < (restart + 1) * slots:
                self.passes_since_exchange = self.exchange_rounds = 0
                self.starts.restart(self.walkers[self.starts.used % slots])
                made += 1
            else:
                self.until = (restart + 1) * self.length
                made += super().advance(steps - made)
                self.until = last
        return made


def parallel_tempering_binary_baseline(
    mu: Any,
    Sigma: Any,
    lam: float,
    k: int,
    *,
    seed: int = 0,
    restarts: int = 16,
    max_iterations: int = 1000,
    n_replicas: int = 8,
    temperatures: Sequence[float] | None = None,
    exchange_interval: int = 10,
    candidate_callback: CandidateCallback | None = None,
    engine: str = "auto",
) -> ClassicalResult:
    """Minimise lam·x'Σx − μ'x over exactly `k` assets by replica exchange on a fixed ladder.

    Parameters
    ----------
    mu, Sigma, lam, k
        The problem, as for `ExactKPortfolioModel`.
    seed : int
        Fixes the result.
    restarts : int
        Fresh groups of states, all on the same ladder.
    max_iterations : int
        Iterations in each restart. One iteration is one proposal in every slot.
    n_replicas : int
        Slots on the ladder, at least 2.
    temperatures : sequence of float, optional
        `n_replicas` strictly increasing values. By default they run geometrically from S / 100 to S, the largest
        absolute swap cost of the top-return selection.
    exchange_interval : int
        Iterations from one round of exchanges to the next.
    candidate_callback : callable, optional
        Gets copies of each strictly better candidate and of its details.
    engine : {"auto", "python", "compiled"}
        As for every `Solver`.

    Returns
    -------
    ClassicalResult
    """
    counts = {"restarts": restarts, "max_iterations": max_iterations, "exchange_interval": exchange_interval}
    model = checked_model(mu, Sigma, lam, k)
    return temper(model, seed, temperatures, candidate_callback, engine, n_replicas=n_replicas, **counts)


def temper(
    model: Any, seed: int, temperatures: Any, candidate_callback: CandidateCallback | None, engine: str, **counts: int
) -> ClassicalResult:
    """Run the baseline on any exact-K model."""
    controls = {name: whole_number(name, count, 2 if name == "n_replicas" else 1) for name, count in counts.items()}
    n_replicas = controls["n_replicas"]
    starts = Starts.of(model)
    first = starts.first()
    if temperatures is None:
        scale = swap_scale(model, first, 100 * sys.float_info.min)
        ladder = np.geomspace(0.01 * scale, scale, n_replicas)
    elif len(ladder := checked_ladder(temperatures)) != n_replicas:
        raise ValueError(f"temperatures must hold n_replicas = {n_replicas} values, not {len(ladder)}")
    solver = ParallelTempering(model, temperatures=ladder, walker=RescoringMetropolis, engine=engine)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    walkers = [solver.new_walker(model, rng, temperature, first) for temperature in ladder.tolist()]
    archive = Archive.like(model, first)
    for walker in walkers:
        walker.join(archive, sweep_size=1)
    stage = _RestartingLadder(
        walkers=walkers,
        scheduler=ExchangeScheduler(controls["exchange_interval"]),
        rng=rng,
        exchanges=ExchangeStatistics.empty(n_replicas),
        starts=starts,
        length=controls["max_iterations"],
    )
    scale_swaps = model.k * (model.n - model.k) if temperatures is None else 0

    def diagnostics() -> dict[str, Any]:
        return {
            "temperatures": ladder.tolist(),
            **controls,
            **_counters(stage),
            "temperature_scale_swap_evaluations": scale_swaps,
        }

    def details() -> dict[str, Any]:
        restart, iteration = divmod(stage.sweeps, stage.length)
        slot = stage.slot - 1 if stage.slot else (starts.used - 1) % len(ladder)
        place = {"restart": restart, "iteration": iteration + 1 if stage.slot else 0, "temperature_slot": slot}
        return {"source": "parallel-tempering", **place, "solver_diagnostics": diagnostics()}

    best = search_for(solver, Run.at(stage), controls["restarts"] * stage.length, candidate_callback, details)
    return best.described(seed, diagnostics())


def _counters(ladder: _RestartingLadder) -> dict[str, Any]:
    proposals = [walker.acceptance.proposals for walker in ladder.walkers]
    accepts = [walker.acceptance.accepts for walker in ladder.walkers]
    attempts = ladder.exchanges.attempts.tolist()
    exchanges = ladder.exchanges.accepts.tolist()
    return {
        "completed_restarts": ladder.sweeps // ladder.length,
        "iterations": ladder.sweeps,
        "local_proposals": sum(proposals),
        "local_accepts": sum(accepts),
        "local_proposals_by_temperature": proposals,
        "local_accepts_by_temperature": accepts,
        "local_acceptance_rates": rates(accepts, proposals),
        "exchange_attempts": sum(attempts),
        "exchange_accepts": sum(exchanges),
        "exchange_attempts_by_edge": attempts,
        "exchange_accepts_by_edge": exchanges,
        "exchange_acceptance_rates": rates(exchanges, attempts),
        "objective_evaluations": ladder.starts.used + sum(accepts),
    }
