"""The classical baselines of vqe-portfolio, with the same numbers for the same seed."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.checks import whole_number
from temperwalk.markov.archive import Archive
from temperwalk.markov.metropolis import RescoringMetropolis
from temperwalk.markov.model import Model
from temperwalk.models.portfolio import ExactKPortfolioModel
from temperwalk.solvers.exchange import ExchangeScheduler
from temperwalk.solvers.ladder import Ladder, Traffic
from temperwalk.solvers.limits import Limits
from temperwalk.solvers.results import Improvement
from temperwalk.solvers.rounds import TemperingRun, rates
from temperwalk.solvers.run import Run
from temperwalk.solvers.temperatures import checked_ladder
from temperwalk.solvers.tempering import ParallelTempering

CandidateCallback = Callable[[np.ndarray, dict[str, Any]], object]


@attrs.frozen(eq=False)
class ClassicalResult:
    """What a baseline found.

    Attributes
    ----------
    candidate : ndarray
        The best 0/1 vector.
    objective : float
        lam·x'Σx − μ'x.
    status : str
        "iteration_limit", or "trivial" when k is 0 or n.
    lower_bound, mip_gap : None
        A heuristic certifies nothing.
    message : str
    diagnostics : dict
    """

    candidate: np.ndarray
    objective: float
    status: str
    lower_bound: float | None = None
    mip_gap: float | None = None
    message: str = ""
    diagnostics: dict[str, Any] = attrs.field(factory=dict)


@attrs.define(eq=False)
class _Starts:
    """The baselines' starting states: the largest returns, the smallest diagonal costs, then random subsets."""

    model: ExactKPortfolioModel
    greedy: np.ndarray
    used: int = 0

    @classmethod
    def of(cls, model: ExactKPortfolioModel) -> "_Starts":
        orders = np.argsort([model.linear, model.diagonal + model.linear], kind="stable")
        return cls(model, np.ascontiguousarray(orders[:, : model.k]))

    def first(self) -> Any:
        return self.model.selection(self.greedy[0])

    def restart(self, walker: Any) -> None:
        if self.used < len(self.greedy):
            self.model.assign(walker.state(), self.greedy[self.used])
        else:
            self.model.assign(walker.state(), walker.rng.choice(self.model.n, self.model.k, replace=False))
        self.used += 1
        walker.replica.cost = walker.next_cost(0.0)
        walker.report()


@attrs.define(eq=False, slots=False, kw_only=True)
class _RestartingLadder(Ladder):
    """A ladder that gets new states after every `length` passes."""

    starts: _Starts
    length: int

    def advance(self, steps: int) -> int:
        made, slots, last = 0, len(self.walkers), self.until
        while made < steps and self.may_go_on():
            restart = self.sweeps // self.length
            if self.starts.used < (restart + 1) * slots:
                self.passes_since_exchange = self.exchange_rounds = 0
                self.starts.restart(self.walkers[self.starts.used % slots])
                made += 1
            else:
                self.until = (restart + 1) * self.length
                made += self.temper(steps - made)
                self.until = last
        return made


@attrs.define(eq=False, slots=False, kw_only=True)
class _BaselineTempering(ParallelTempering):
    starts: _Starts
    restarts: int
    iterations: int

    def make_run(self, model: Model, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        assert self.temperatures is not None
        first = self.starts.first()
        walkers = [self.new_walker(self.model, rng, value, first) for value in self.temperatures.tolist()]
        archive = Archive.like(self.model, first)
        for walker in walkers:
            walker.join(archive, sweep_size=1)
        ladder = _RestartingLadder(
            archive=archive,
            walkers=walkers,
            scheduler=self.scheduler,
            rng=rng,
            traffic=Traffic.empty(len(walkers)),
            starts=self.starts,
            length=self.iterations,
        )
        self.starts.used = 1  # Every walker holds the first start already.
        return TemperingRun(model=self.model, rng=rng, archive=archive, stage=ladder, adaptive=False)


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

    Returns
    -------
    ClassicalResult
    """
    model = _model(mu, Sigma, lam, k)
    controls = {
        "n_replicas": whole_number("n_replicas", n_replicas, 2),
        "restarts": whole_number("restarts", restarts, 1),
        "max_iterations": whole_number("max_iterations", max_iterations, 1),
        "exchange_interval": whole_number("exchange_interval", exchange_interval, 1),
    }
    starts = _Starts.of(model)
    if temperatures is None:
        scale = model.largest_swap_cost(starts.first())
        scale = max(scale, 100 * sys.float_info.min) if scale else 1.0
        ladder = np.geomspace(0.01 * scale, scale, n_replicas)
    elif len(ladder := checked_ladder(temperatures)) != n_replicas:
        raise ValueError(f"temperatures must hold n_replicas = {n_replicas} values, not {len(ladder)}")
    solver = _BaselineTempering(
        model,
        temperatures=ladder,
        scheduler=ExchangeScheduler(exchange_interval),
        walker=RescoringMetropolis,
        engine=engine,
        starts=starts,
        restarts=controls["restarts"],
        iterations=controls["max_iterations"],
    )
    run = solver.make_run(model, np.random.default_rng(whole_number("seed", seed, 0)), [], 1)
    stage: Any = run.stage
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

    best = _search(solver, run, solver.restarts * solver.iterations, candidate_callback, details)
    final = diagnostics()
    message = f"seed={seed}; diagnostics={json.dumps(final, sort_keys=True)}; no certified bound"
    return attrs.evolve(best, message=message, diagnostics=final)


def _model(mu: Any, sigma: Any, lam: float, k: int) -> ExactKPortfolioModel:
    try:
        return ExactKPortfolioModel(mu, sigma, lam, k)
    except ValueError as error:  # The parameter has a capital letter here.
        raise ValueError(str(error).replace("sigma", "Sigma")) from None


def _search(
    solver: Any, run: Run, sweeps: int, callback: CandidateCallback | None, details: Callable[[], dict[str, Any]]
) -> ClassicalResult:
    if callback is not None and not callable(callback):
        raise ValueError(f"candidate_callback must be callable, not {callback!r}")

    def report(improvement: Improvement) -> None:
        callback(improvement.state.x, details())  # type: ignore[misc]

    limits = Limits(max_sweeps=sweeps)
    search = solver.search(
        [run], limits, time.perf_counter(), callback=callback and report, every_improvement=bool(callback)
    )
    if search.complete() == "interrupted":
        raise KeyboardInterrupt  # A baseline that did part of its work would be an unfair one.
    status = "iteration_limit" if solver.model.sweep_size() else "trivial"
    return ClassicalResult(search.best.state.x, search.best.cost, status)


def _counters(ladder: _RestartingLadder) -> dict[str, Any]:
    proposals = [walker.tally.proposals for walker in ladder.walkers]
    accepts = [walker.tally.accepts for walker in ladder.walkers]
    attempts, exchanges = ladder.traffic.attempts.tolist(), ladder.traffic.accepts.tolist()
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
