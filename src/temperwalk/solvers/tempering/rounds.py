"""One run of parallel tempering: a scout, unless the temperatures are given, then rounds that double in length."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.walker import Walker
from temperwalk.runtime.run import Run, Stage
from temperwalk.solvers import tuning
from temperwalk.solvers.pilot import PilotRun, climb_rates
from temperwalk.solvers.tempering.ladder import ExchangeStatistics, Ladder
from temperwalk.solvers.tempering.polish import LEAST_SHARE, MOST_SHARE, Polish, polisher

_FIRST_ROUND_SWEEPS, _FIRST_ROUND_STEPS = 8, 1024


def rates(counts: Sequence[int], attempts: Sequence[int]) -> list[float | None]:
    return [count / tries if tries else None for count, tries in zip(counts, attempts, strict=True)]


@attrs.define(eq=False, slots=False, kw_only=True)
class TemperingRun(Run):
    """`unfilled` holds the temperatures that have no walker yet, since each walker costs a call of ``model.cost``."""

    adaptive: bool
    unfilled: list[float] = attrs.field(factory=list)
    polishes: bool = False
    polish_share: float = 2.0
    polish_moves: int = 0
    credited_cost: float = math.inf

    @property
    def main_stage(self) -> Stage | None:
        """The scout or the ladder, even while it is paused."""
        return self.stage.paused if isinstance(self.stage, Polish) else self.stage

    @property
    def steps(self) -> float:
        price = self.model.listing_price() if self.polish_moves else 1  # type: ignore[attr-defined]
        return self.proposals + (price - 1) * self.polish_moves

    def next_stage(self, solver: Any) -> None:
        stage, walkers = self.stage, self.stage.active_walkers()
        if self.unfilled:
            start = self.starts[len(walkers) % len(self.starts)] if self.starts else None
            self._admit(solver.new_walker(self.model, self.rng, self.unfilled.pop(0), start))
        elif isinstance(stage, Polish):
            self.polish_moves += stage.walker.acceptance.proposals
            self.audit(stage.walker.replica)
            self._credit(2)
            if stage.paused is None:
                start = self.archive.ranked()[0].state
                self.stage = PilotRun.start(solver.new_walker(self.model, self.rng, 1.0, start), self.archive, True)
            else:
                self.stage = stage.paused
                self._open_next(solver)
        else:
            self._close_round(solver)

    def _close_round(self, solver: Any) -> None:
        stage, walkers = self.stage, self.stage.active_walkers()
        self.audit(walkers[0].replica, *([walkers[-1].replica] if len(walkers) > 1 else []))
        self.rounds += 1
        if self.polishes:
            self._credit(1 / 2 if stage.sweeps else 1)
            steps = stage.sweeps * len(walkers) * walkers[0].steps_per_sweep()
            walker = polisher(self.model, self.rng, walkers[0].state())
            self.stage = Polish.of(walker, self.archive, stage, self.polish_share * steps)
        else:
            self._open_next(solver)

    def _credit(self, factor: float) -> None:
        """Move effort towards whichever of the ladder and the polisher has just improved the incumbent."""
        if self.archive.best_cost < self.credited_cost - 1e-12 * self.scale:
            self.polish_share = min(max(self.polish_share * factor, LEAST_SHARE), MOST_SHARE)
            self.credited_cost = self.archive.best_cost
        else:  # While neither does, their shares even out.
            self.polish_share **= 0.95

    def _open_next(self, solver: Any) -> None:
        stage, walkers = self.stage, self.stage.active_walkers()
        if isinstance(stage, PilotRun):
            self.starts += [walkers[0].state()] * tuning.FIRST_SLOTS
            temperatures = tuning.geometric(stage.cold, stage.hot, tuning.FIRST_SLOTS)
            self.begin(solver, solver.new_walker(self.model, self.rng, temperatures[0], self.starts[0]), temperatures)
        else:
            if self.adaptive:
                self._retune(solver)
            self.open_round(2 * stage.until)

    def begin(self, solver: Any, coldest: Walker, temperatures: list[float]) -> None:
        """Start a ladder with its first walker."""
        parts = {"archive": self.archive, "scheduler": solver.scheduler, "rng": self.rng}
        self.stage = self.new_ladder(
            coldest, walkers=[], exchanges=ExchangeStatistics.empty(len(temperatures)), until=0, **parts
        )
        self.unfilled = temperatures[1:]
        self._admit(coldest)

    def new_ladder(self, walker: Walker, **fields: Any) -> Ladder:
        return Ladder(**fields)

    def open_round(self, sweeps: int) -> None:
        """Go on until the ladder has made this many sweeps in all."""
        self.stage.until = sweeps

    def _admit(self, walker: Walker) -> None:
        self.stage.active_walkers().append(walker)
        walker.join(self.archive, self.searching)
        self.scale = max(self.scale, abs(walker.cost()))
        if not self.unfilled:
            self.starts = []
            self.open_round(max(_FIRST_ROUND_SWEEPS, _FIRST_ROUND_STEPS // max(1, walker.steps_per_sweep())))

    def _retune(self, solver: Any) -> None:
        ladder: Any = self.stage
        walkers, exchanges, slots = ladder.walkers, ladder.exchanges, len(ladder.walkers)
        temperatures = np.array([walker.temperature for walker in walkers])
        climbed = np.array([walker.acceptance.climbs + 0.5 for walker in walkers]) / walkers[0].acceptance.proposals
        largest_change = max(walker.acceptance.largest_change for walker in walkers)
        wanted = climb_rates(walkers[0], self.searching, self.rounds)
        ends = tuning.moved_ends(temperatures, climbed, wanted, largest_change)
        rejection = exchanges.rejection / np.maximum(exchanges.attempts, 1)
        temperatures = tuning.respaced(temperatures, rejection, ends, self.archive.copy_bytes)
        added = len(temperatures) - slots
        for slot in ((slots - 1) * share // (added + 1) for share in range(added, 0, -1)):
            walkers.insert(slot + 1, solver.new_walker(self.model, self.rng, 1.0, walkers[slot].state()))
            walkers[slot + 1].join(self.archive, self.searching)
        for walker, temperature in zip(walkers, temperatures.tolist(), strict=True):
            walker.set_temperature(temperature)
        self.clear_counts()

    def clear_counts(self) -> None:
        ladder: Any = self.stage
        for walker in ladder.walkers:
            walker.acceptance.clear()
        ladder.exchanges = ExchangeStatistics.empty(len(ladder.walkers))

    def diagnostics(self) -> dict[str, Any]:
        burst = self.stage.walker.acceptance.proposals if isinstance(self.stage, Polish) else 0
        ladder, polished = self.main_stage, {"polish_moves": self.polish_moves + burst}
        if not isinstance(ladder, Ladder):
            return {"temperatures": [], "acceptance_rates": [], "exchange_rates": [], "round_trips": 0} | polished
        statistics, exchanges = [walker.acceptance for walker in ladder.walkers], ladder.exchanges
        waiting = [None] * len(self.unfilled)
        return {
            "temperatures": [walker.temperature for walker in ladder.walkers] + self.unfilled,
            "acceptance_rates": rates([t.accepts for t in statistics], [t.proposals for t in statistics]) + waiting,
            "exchange_rates": rates(exchanges.accepts.tolist(), exchanges.attempts.tolist()),
            "round_trips": exchanges.round_trips,
        } | polished
