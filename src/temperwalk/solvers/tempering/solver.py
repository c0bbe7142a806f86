"""Parallel tempering."""

import time
from collections.abc import Sequence
from typing import Any, cast

import attrs
import numpy as np

from temperwalk.inputs.scalars import whole_number
from temperwalk.markov.model import Model
from temperwalk.markov.walker import Walker
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.options import checked_ladder, checked_starts, warn_of_no_effect
from temperwalk.runtime.run import Run, Stage
from temperwalk.solvers.base import Solver
from temperwalk.solvers.samples import Samples, States
from temperwalk.solvers.tempering.exchange import ExchangeScheduler
from temperwalk.solvers.tempering.polish import PolishedRun, can_polish, first_moves, is_plain_metropolis
from temperwalk.solvers.tempering.recording import RecordingLadder, SamplingRun
from temperwalk.solvers.tempering.rounds import FIRST_SLOTS, TemperingRun
from temperwalk.solvers.tuning import PilotRun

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
        Which neighbours try to exchange, how often, and by what rule.
    polish : bool, optional
        Between the rounds of a self-tuned search, let a tabu walker work on a copy of the coldest state. That needs
        the default walker, and a model that can scan and list its moves. By default it is done where it can be; True
        also warns where it can't.
    seed, walker, engine, runs, workers, executor
        As for every `Solver`.
    """

    temperatures: np.ndarray | None = attrs.field(
        default=None, converter=attrs.converters.optional(checked_ladder), kw_only=True
    )
    scheduler: ExchangeScheduler = attrs.field(
        factory=ExchangeScheduler, validator=attrs.validators.instance_of(ExchangeScheduler), kw_only=True
    )
    polish: bool | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.instance_of(bool)), kw_only=True
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._polish_asked, self.polish = self.polish is True, self.polish is not False
        if self._polish_asked and (obstacle := self._obstacle_to_polishing()):
            warn_of_no_effect("polish", obstacle)
        is_default = type(self.scheduler) is ExchangeScheduler and self.scheduler.interval == 1
        if self.temperatures is not None and len(self.temperatures) == 1 and not is_default:
            warn_of_no_effect("scheduler", "a single temperature has no neighbour to exchange with")

    @property
    def walkers(self) -> list[Walker]:
        """One walker for each temperature, coldest first: those of the first run of the last search."""
        if not self._runs and self.temperatures is not None:
            self._runs = [self.make_run(self.model, self.make_rng(0), [], 1)]
        if not self._runs:
            return []
        run = cast(TemperingRun, self._runs[0])
        while run.unfilled:
            run.next_stage(self)
        return run.ladder.walkers if run.ladder else []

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
        if self._polish_asked:
            warn_of_no_effect("polish", "sampling takes no shortcuts")
        options = {"n_samples": n_samples, "burn_in": burn_in, "thin": thin, "keep_states": keep_states}
        states = [start.state for start in checked_starts(self.model, starts)]
        run = self._open(SamplingRun, self.model, self.make_rng(0), states, 1, searching=False, **options)
        limits = Limits(max_sweeps=burn_in + sweeps, finite=True)
        reason, circumstances = self.complete_sampling(run, limits, started, progress)
        if not isinstance(ladder := run.stage, RecordingLadder) or not ladder.taken:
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
            **circumstances,
        )

    def first_stage(self, walker: Walker) -> Stage:
        return PilotRun.start(walker)

    def count_walkers(self, run: Run) -> int:
        return FIRST_SLOTS if self.temperatures is None else len(self.temperatures)

    def opening_seconds(self, run: Run) -> float:
        return 2 * _PYTHON_TABU_MOVE * first_moves(run.model) if isinstance(run, PolishedRun) else 0.0

    def make_run(self, model: Model, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        if self.polish and not self._obstacle_to_polishing():
            return PolishedRun.start(model, rng, starts, top)
        return self._open(TemperingRun, model, rng, starts, top, searching=True)

    def _obstacle_to_polishing(self) -> str | None:
        if self.temperatures is not None:
            return "the temperatures are given"
        if not can_polish(self.model):
            return "this model's moves can't be listed, or are too few or too sparse for it to pay"
        return None if is_plain_metropolis(self.blank_walker()) else "it would bypass the walker"

    def _open(
        self,
        kind: type[TemperingRun],
        model: Model,
        rng: np.random.Generator,
        starts: list[Any],
        top: int,
        **fields: Any,
    ) -> TemperingRun:
        given = [] if self.temperatures is None else self.temperatures.tolist()
        walker = self.first_walker(model, rng, starts, top, fields["searching"], *given[:1])
        run = kind.at(PilotRun.start(walker, fields["searching"]), starts=starts, adaptive=not given, **fields)
        if given:
            run.begin(self, walker, given)
        return run
