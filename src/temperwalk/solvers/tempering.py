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

_FIRST_ROUND, _FIRST_STEPS = 8, 1024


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
    """A scout, unless the temperatures are given, and then rounds of tempering that grow in length."""

    adaptive: bool
    starts: list[Any] = attrs.field(factory=list)

    def turn(self, solver: "ParallelTempering") -> None:
        walkers = self.stage.active_walkers()
        self.audit(walkers[0].replica, *([walkers[-1].replica] if len(walkers) > 1 else []))
        if isinstance(self.stage, Scout):
            cold, ratio = self.stage.cold, max(self.stage.hot / self.stage.cold, 1.5)
            temperatures = [cold * ratio ** (slot / (tuning.FIRST_SLOTS - 1)) for slot in range(tuning.FIRST_SLOTS)]
            starts = [*self.starts, *[walkers[0].state()] * len(temperatures)]
            walkers = [
                solver.new_walker(self.model, self.rng, *pair) for pair in zip(temperatures, starts, strict=False)
            ]
            self.stage = solver.make_ladder(walkers, self.archive)
            return
        assert isinstance(self.stage, Ladder)
        if self.adaptive:
            self._retune(solver, self.stage, climb_rates(walkers[0]))
        self.rounds += 1
        self.stage.until += self.stage.until

    def _retune(self, solver: "ParallelTempering", ladder: Ladder, ends: tuple[float, float]) -> None:
        old, traffic = ladder.walkers, ladder.traffic
        before = np.array([walker.temperature for walker in old])
        climbs = np.array([walker.tally.climbs for walker in old])
        rejection = traffic.rejection / np.maximum(traffic.attempts, 1)
        # Beyond the largest change of cost, more heat does nothing, even if few moves climb.
        ceiling = 2 * max(walker.tally.largest_change for walker in old)
        after = tuning.retuned(before, climbs, old[0].tally.proposals, rejection, ends, ceiling)
        walkers = list(old)
        for slot in np.linspace(len(old) - 1, 0, len(after) - len(old) + 2)[1:-1].astype(int).tolist():
            walkers.insert(slot + 1, solver.new_walker(self.model, self.rng, 1.0, old[slot].state()))
            walkers[slot + 1].join(self.archive, searching=True)
        for walker, temperature in zip(walkers, after.tolist(), strict=True):
            walker.set_temperature(temperature)
            walker.tally.clear()
        ladder.walkers, ladder.traffic = walkers, Traffic.empty(len(walkers))

    def diagnostics(self) -> dict[str, Any]:
        if not isinstance(self.stage, Ladder):
            return {"temperatures": [], "acceptance_rates": [], "exchange_rates": [], "round_trips": 0}
        tallies, traffic = [walker.tally for walker in self.stage.walkers], self.stage.traffic
        return {
            "temperatures": [walker.temperature for walker in self.stage.walkers],
            "acceptance_rates": rates([tally.accepts for tally in tallies], [tally.proposals for tally in tallies]),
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
        return self._runs[0].stage.walkers if self._runs and isinstance(self._runs[0].stage, Ladder) else []

    def steps_per_sweep(self, sweep_size: int) -> int:
        return sweep_size * (tuning.FIRST_SLOTS if self.temperatures is None else len(self.temperatures))

    def make_run(self, rng: np.random.Generator, starts: Sequence[Any], top: int) -> Run:
        if self.temperatures is None:
            walker = self.new_walker(self.model, rng, 1.0, starts[0] if starts else None)
            scout = Scout.start(walker, archive_for(walker, top))
            return TemperingRun(
                model=self.model, rng=rng, archive=scout.archive, stage=scout, adaptive=True, scale=abs(walker.cost())
            )
        walkers = [
            self.new_walker(self.model, rng, temperature, starts[slot % len(starts)] if starts else None)
            for slot, temperature in enumerate(self.temperatures.tolist())
        ]
        ladder = self.make_ladder(walkers, archive_for(walkers[0], top))
        scale = max(abs(walker.cost()) for walker in walkers)
        return TemperingRun(
            model=self.model, rng=rng, archive=ladder.archive, stage=ladder, adaptive=False, scale=scale
        )

    def make_ladder(self, walkers: list[Walker], archive: Any) -> Ladder:
        for walker in walkers:
            walker.join(archive, searching=True)
        traffic, rng = Traffic.empty(len(walkers)), walkers[0].rng
        return Ladder(
            archive=archive,
            walkers=walkers,
            scheduler=self.scheduler,
            rng=rng,
            traffic=traffic,
            until=max(_FIRST_ROUND, _FIRST_STEPS // max(1, walkers[0].steps_per_sweep())),
        )
