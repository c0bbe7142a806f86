"""Parallel tempering."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.walker import Walker
from temperwalk.solvers import tuning
from temperwalk.solvers.exchange import ExchangeScheduler
from temperwalk.solvers.ladder import Ladder, Traffic
from temperwalk.solvers.run import Run
from temperwalk.solvers.scout import Scout, climb_rates
from temperwalk.solvers.solver import Solver, archive_for

_FIRST_ROUND_SWEEPS, _FIRST_ROUND_STEPS = 8, 1024


def checked_ladder(temperatures: Any) -> np.ndarray:
    """Return a copy of `temperatures`, which must be positive, finite and strictly increasing."""
    try:
        ladder = np.array(temperatures)
    except ValueError:
        ladder = np.array([])
    if ladder.dtype.kind not in "iuf" or ladder.ndim != 1 or len(ladder) == 0:
        raise ValueError(f"temperatures must be a list of numbers, not {temperatures!r}")
    ladder = ladder.astype(float)
    if not (np.isfinite(ladder).all() and ladder[0] > 0 and (np.diff(ladder) > 0).all()):
        raise ValueError(f"temperatures must be positive, finite and strictly increasing, not {ladder.tolist()}")
    return ladder


def rates(counts: Sequence[int], attempts: Sequence[int]) -> list[float | None]:
    return [count / tries if tries else None for count, tries in zip(counts, attempts, strict=True)]


@attrs.define(eq=False, slots=False, kw_only=True)
class TemperingRun(Run):
    """A scout, unless the temperatures are given, and then rounds of tempering that double in length."""

    adaptive: bool
    searching: bool = True
    starts: list[Any] = attrs.field(factory=list)
    unfilled: list[float] = attrs.field(factory=list)  # the temperatures that have no walker yet

    def turn(self, solver: "ParallelTempering") -> None:
        if self.unfilled:
            return self.fill_slot(solver)
        walkers = self.stage.active_walkers()
        self.audit(walkers[0].replica, *([walkers[-1].replica] if len(walkers) > 1 else []))
        self.rounds += 1
        if isinstance(self.stage, Scout):
            cold, ratio = self.stage.cold, max(self.stage.hot / self.stage.cold, 1.5)
            self.unfilled = [cold * ratio ** (slot / (tuning.FIRST_SLOTS - 1)) for slot in range(tuning.FIRST_SLOTS)]
            self.starts += [walkers[0].state()] * len(self.unfilled)
            self.stage = solver.make_ladder([], self.archive, self.rng)
            return self.fill_slot(solver)
        assert isinstance(self.stage, Ladder)
        if self.adaptive:
            self._retune(solver, self.stage)
        self.stage.until *= 2
        return None

    def fill_slot(self, solver: "ParallelTempering") -> None:
        """Add one walker to the ladder."""
        walkers = self.stage.active_walkers()
        start = self.starts[len(walkers) % len(self.starts)] if self.starts else None
        walkers.append(solver.new_walker(self.model, self.rng, self.unfilled.pop(0), start))
        self.admit(walkers[-1])

    def admit(self, walker: Walker) -> None:
        """Put the ladder's newest walker to work, and open the first round if it is the last."""
        walker.join(self.archive, searching=self.searching)
        self.scale = max(self.scale, abs(walker.cost()))
        if not self.unfilled:
            self.starts = []
            self.stage.until = max(_FIRST_ROUND_SWEEPS, _FIRST_ROUND_STEPS // max(1, walker.steps_per_sweep()))

    def _retune(self, solver: "ParallelTempering", ladder: Ladder) -> None:
        old, traffic = ladder.walkers, ladder.traffic
        before = np.array([walker.temperature for walker in old])
        climbs = np.array([walker.tally.climbs for walker in old])
        rejection = traffic.rejection / np.maximum(traffic.attempts, 1)
        # Beyond the largest change of cost, more heat does nothing, even if few moves climb.
        ceiling = 2 * max(walker.tally.largest_change for walker in old)
        after = tuning.retuned(before, climbs, old[0].tally.proposals, rejection, climb_rates(old[0]), ceiling)
        walkers = list(old)
        added = len(after) - len(old)
        for slot in ((len(old) - 1) * share // (added + 1) for share in range(added, 0, -1)):
            walkers.insert(slot + 1, solver.new_walker(self.model, self.rng, 1.0, old[slot].state()))
            walkers[slot + 1].join(self.archive, searching=self.searching)
        for walker, temperature in zip(walkers, after.tolist(), strict=True):
            walker.set_temperature(temperature)
            walker.tally.clear()
        ladder.walkers, ladder.traffic = walkers, Traffic.empty(len(walkers))

    def diagnostics(self) -> dict[str, Any]:
        if not isinstance(self.stage, Ladder):
            return {"temperatures": [], "acceptance_rates": [], "exchange_rates": [], "round_trips": 0}
        tallies, traffic = [walker.tally for walker in self.stage.walkers], self.stage.traffic
        waiting = [None] * len(self.unfilled)
        return {
            "temperatures": [walker.temperature for walker in self.stage.walkers] + self.unfilled,
            "acceptance_rates": rates([t.accepts for t in tallies], [t.proposals for t in tallies]) + waiting,
            "exchange_rates": rates(traffic.accepts.tolist(), traffic.attempts.tolist()),
            "round_trips": traffic.round_trips,
        }


@attrs.define(eq=False, slots=False)
class ParallelTempering(Solver):
    """Walkers at rising temperatures that exchange states, so that cold ones escape through hot ones.

    Parameters
    ----------
    model : Model
    temperatures : sequence of float, optional
        A strictly increasing ladder, which is never changed. By default it is chosen and adapted.
    scheduler : ExchangeScheduler, optional
    seed, walker, engine, runs, workers
        As for every `Solver`.
    """

    temperatures: np.ndarray | None = attrs.field(
        default=None, converter=attrs.converters.optional(checked_ladder), kw_only=True
    )
    scheduler: ExchangeScheduler = attrs.field(
        factory=ExchangeScheduler, validator=attrs.validators.instance_of(ExchangeScheduler), kw_only=True
    )

    @property
    def walkers(self) -> list[Walker]:
        """One walker for each temperature, coldest first: those of the first run of the last search."""
        if not self._runs and self.temperatures is not None:
            self._runs = [self.make_run(self.stream(0), (), 1)]
        run: Any = self._runs[0] if self._runs else None
        while run and run.unfilled:
            run.fill_slot(self)
        return run.stage.walkers if run and isinstance(run.stage, Ladder) else []

    def steps_per_sweep(self, sweep_size: int) -> int:
        return sweep_size * (tuning.FIRST_SLOTS if self.temperatures is None else len(self.temperatures))

    def make_run(self, rng: np.random.Generator, starts: Sequence[Any], top: int) -> Run:
        given = [] if self.temperatures is None else self.temperatures.tolist()
        walker = self.new_walker(self.model, rng, given[0] if given else 1.0, starts[0] if starts else None)
        archive = archive_for(walker, top)
        stage = self.make_ladder([walker], archive, rng) if given else Scout.start(walker, archive)
        run = TemperingRun(
            model=self.model,
            rng=rng,
            archive=archive,
            stage=stage,
            scale=abs(walker.cost()),
            adaptive=not given,
            starts=list(starts),
            unfilled=given[1:],
        )
        if given:
            run.admit(walker)
        return run

    def make_ladder(self, walkers: list[Walker], archive: Any, rng: np.random.Generator) -> Ladder:
        slots = tuning.FIRST_SLOTS if self.temperatures is None else len(self.temperatures)
        traffic = Traffic.empty(slots)
        return Ladder(archive=archive, walkers=walkers, scheduler=self.scheduler, rng=rng, traffic=traffic, until=0)
