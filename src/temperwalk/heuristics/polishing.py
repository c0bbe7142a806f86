"""Tabu search as a heuristic: once before the pilot run, and then from the coldest state before each round."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.heuristics.listing import ListingModel, can_list
from temperwalk.heuristics.scheduler import Heuristic, HeuristicScheduler, TimeSlice
from temperwalk.heuristics.tabu import Tabu
from temperwalk.markov.archive import Archive
from temperwalk.markov.model import Model
from temperwalk.markov.sweeps import can_scan
from temperwalk.runtime.run import Run, start_for

_BREADTH = 3  # The best move is nearly always in one of the few most promising rows.
_LEAST_SWEEP_MOVES = 16  # A shorter sweep would spend its time on bookkeeping.
_BYTES_COPIED_IN_A_STEP = 256  # of a state, in the time of one step of the ladder
_FEWEST_MOVES = 256  # Where a state has fewer moves, tempering needs no help,
_FEWEST_ROWS = 64  # unless they lie in at least this many rows.
_FIRST_MOVES_PER_ITEM = 8  # A first walk has to change each item several times,
_FIRST_MOVES_PER_ROW = 64  # or else each of the few items that are chosen.
_MOST_FIRST_MOVES = 3200  # A problem that needs more is a hard one, and needs the ladder.


def can_polish(model: Model) -> bool:
    """Whether a tabu walker would help, and would bypass none of the model's code."""
    if not (isinstance(model, ListingModel) and can_list(model) and can_scan(model) and model.listing_price()):
        return False
    rows, width, _ = model.listing_shape()
    return rows * width >= (_FEWEST_MOVES if rows < _FEWEST_ROWS else 1)


def first_moves(model: Any) -> int:
    """Return the length of a slice that comes before the ladder has done any work."""
    rows, _, items = model.listing_shape()
    return min(_FIRST_MOVES_PER_ITEM * items, _FIRST_MOVES_PER_ROW * max(rows, 8), _MOST_FIRST_MOVES)


@attrs.define(eq=False, slots=False, kw_only=True)
class TabuSlice(TimeSlice):
    """A number of moves of one tabu walker. Its sweeps don't count towards a limit on sweeps."""

    moves_left: int

    def count_sweep(self) -> None:
        self.moves_left -= self.walker.steps_per_sweep()
        if self.moves_left <= 0:
            self.until = 0


def tabu_slice(
    model: Any, rng: np.random.Generator, start: Any, archive: Archive | None = None, top: int = 1
) -> TabuSlice:
    """Return a short slice from `start`. With no `archive`, it makes one for the `top` states."""
    walker = Tabu(model, rng, breadth=_BREADTH)
    walker.init(start_for(model, rng, start))
    archive = archive or Archive.holding(model, walker.replica, top)
    # A sweep that improves ends with a copy of the state, so its moves should take at least as long as that.
    copy_moves = int(archive.copy_bytes / (_BYTES_COPIED_IN_A_STEP * model.listing_price()))
    walker.join(archive, searching=True, sweep_size=max(_LEAST_SWEEP_MOVES, copy_moves))
    return TabuSlice(walkers=[walker], moves_left=first_moves(model))


@attrs.define(eq=False, slots=False, kw_only=True)
class TabuPolishing(Heuristic):
    """Each slice takes `share` times as long as all of the ladder's sweeps so far."""

    share: float = 2.0
    moves: int = 0  # in the slices that have ended
    credited_cost: float = math.inf  # the incumbent's, when the share last followed an improvement

    least_share = 1 / 8
    most_share = 4.0

    def start_slice(self, run: Any, scheduler: HeuristicScheduler) -> TimeSlice:
        paused = run.stage
        self._credit(run, 1 / 2 if paused.sweeps else 1)
        steps = scheduler.ladder_steps(run)
        started = tabu_slice(run.model, run.rng, paused.walker.state(), run.archive)
        started.paused = paused
        started.sweeps = paused.sweeps
        started.moves_left = int(self.share * steps / run.model.listing_price()) or started.moves_left
        return started

    def continue_slice(self, run: Run, scheduler: HeuristicScheduler, all_runs: list[Run]) -> bool:
        self.moves += run.stage.walker.acceptance.proposals
        run.audit(run.stage.walker.replica)
        self._credit(run, 2)
        return False

    def _credit(self, run: Run, factor: float) -> None:
        """Scale the share if the stage that has just ended improved the incumbent. Otherwise move it towards 1."""
        if run.archive.best_cost < self.credited_cost - 1e-12 * run.scale:
            self.scale_share(factor)
            self.credited_cost = run.archive.best_cost
        else:
            self.share **= 0.95

    def extra_steps(self, run: Any) -> float:
        return (run.model.listing_price() - 1) * self.moves

    def shortcuts(self) -> list[str]:
        return ["tabu polishing", "listing"]

    def diagnostics(self, run: Run) -> dict[str, Any]:
        under_way = run.stage.walker.acceptance.proposals if isinstance(run.stage, TabuSlice) else 0
        return {"polish_moves": self.moves + under_way}
