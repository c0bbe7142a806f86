"""Parallel tempering."""

import time
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.inputs.scalars import whole_number
from temperwalk.markov.archive import Archive
from temperwalk.markov.metropolis import Metropolis
from temperwalk.markov.model import Model
from temperwalk.markov.walker import Walker
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.run import Run
from temperwalk.solvers import tuning
from temperwalk.solvers.base import Solver
from temperwalk.solvers.samples import Samples, States
from temperwalk.solvers.starts import checked_starts
from temperwalk.solvers.temperatures import checked_ladder
from temperwalk.solvers.tempering.exchange import ExchangeScheduler
from temperwalk.solvers.tempering.ladder import Ladder
from temperwalk.solvers.tempering.polish import Polish, can_polish, first_moves, polisher
from temperwalk.solvers.tempering.recording import SamplingRun
from temperwalk.solvers.tempering.rounds import TemperingRun

MAX_SAMPLES = 100_000_000
_LEAST_BURN_IN, _PYTHON_TABU_MOVE = 256, 8e-5


@attrs.define(eq=False, slots=False)
class ParallelTempering(Solver):
    """Walkers at rising temperatures that exchange states, so that cold ones escape through hot ones.

    Parameters
    ----------
    model : Model
    temperatures : sequence of float, optional
        A strictly increasing ladder, which is never changed. By default it is chosen and adapted.
    scheduler : ExchangeScheduler, optional
    polish : bool, default True
        Between the rounds of a self-tuned search, let a tabu walker work on a copy of the coldest state. That needs
        the default walker, and a model that can scan and list its moves.
    seed, walker, engine, runs, workers, executor
        As for every `Solver`.
    """

    temperatures: np.ndarray | None = attrs.field(
        default=None, converter=attrs.converters.optional(checked_ladder), kw_only=True
    )
    scheduler: ExchangeScheduler = attrs.field(
        factory=ExchangeScheduler, validator=attrs.validators.instance_of(ExchangeScheduler), kw_only=True
    )
    polish: bool = attrs.field(default=True, validator=attrs.validators.instance_of(bool), kw_only=True)

    @property
    def walkers(self) -> list[Walker]:
        """One walker for each temperature, coldest first: those of the first run of the last search."""
        if not self._runs and self.temperatures is not None:
            self._runs = [self.make_run(self.model, self.stream(0), [], 1)]
        run: Any = self._runs[0] if self._runs else None
        while run and run.unfilled:
            run.next_stage(self)
        return run.main_stage.walkers if run and isinstance(run.main_stage, Ladder) else []

    def sample(
        self,
        n_samples: int,
        *,
        burn_in: int | None = None,
        thin: int = 1,
        starts: Sequence[Any] | None = None,
        keep_states: bool = True,
        progress: bool = False,
    ) -> Samples:
        """Draw from the Boltzmann distribution at every temperature, in one run.

        Parameters
        ----------
        n_samples : int
            Samples at each temperature.
        burn_in : int, optional
            Sweeps to leave out first, in which the ladder is also tuned. The default is a quarter as many as are
            sampled, and at least 256.
        thin : int
            Sweeps from one sample to the next.
        starts : list, optional
        keep_states : bool
            False keeps only the costs.
        progress : bool

        Returns
        -------
        Samples
        """
        started = time.perf_counter()
        n_samples, thin = whole_number("n_samples", n_samples, 1, MAX_SAMPLES), whole_number("thin", thin, 1)
        sweeps = n_samples * thin
        burn_in = max(_LEAST_BURN_IN, sweeps // 4) if burn_in is None else whole_number("burn_in", burn_in, 0)
        options = {"n_samples": n_samples, "burn_in": burn_in, "thin": thin, "keep_states": keep_states}
        states = [start.state for start in checked_starts(self.model, starts)]
        run = self._run(SamplingRun, self.model, self.stream(0), states, 1, searching=False, **options)
        search = self.search([run], Limits(max_sweeps=burn_in + sweeps, finite=True), started, progress=progress)
        search.reason = None  # Even a lone state is sampled.
        reason, ladder = search.complete(), run.stage
        if not getattr(ladder, "taken", 0):
            raise KeyboardInterrupt
        figures, costs = run.diagnostics(), ladder.costs[: ladder.taken]
        places = np.arange(costs.size).reshape(costs.shape)
        return Samples(
            temperatures=np.array(figures["temperatures"]),
            acceptance_rates=np.array(figures["acceptance_rates"], float),
            exchange_rates=np.array(figures["exchange_rates"], float),
            costs=costs,
            states=States(self.model, ladder.buffer, places) if keep_states else None,
            replicas=ladder.replicas[: ladder.taken],
            round_trips=figures["round_trips"],
            stop_reason=reason,
            **self.circumstances(search),
        )

    def steps_per_sweep(self, sweep_size: int) -> int:
        return sweep_size * (tuning.FIRST_SLOTS if self.temperatures is None else len(self.temperatures))

    def opening_seconds(self, run: Any) -> float:
        return 2 * _PYTHON_TABU_MOVE * first_moves(run.model) if run.polishes else 0.0

    def make_run(self, model: Model, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        if not (self.polish and self.temperatures is None and self.walker is Metropolis and can_polish(model)):
            return self._run(TemperingRun, model, rng, starts, top)
        walker = polisher(model, rng, starts[0] if starts else None)
        archive = Archive.like(model, walker.state(), top)
        parts: dict[str, Any] = {"model": model, "rng": rng, "archive": archive, "starts": starts}
        return TemperingRun(
            stage=Polish.of(walker, archive), scale=abs(walker.cost()), adaptive=True, polishes=True, **parts
        )

    def _run(self, kind: Any, model: Model, rng: np.random.Generator, starts: list[Any], top: int, **more: Any) -> Any:
        given = [] if self.temperatures is None else self.temperatures.tolist()
        run = self.scouting_run(kind, model, rng, starts, top, adaptive=not given, **more)
        if given:
            run.begin(self, run.stage.walker, given)
        return run
