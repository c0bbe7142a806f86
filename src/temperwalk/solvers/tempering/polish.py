"""A burst of tabu search, before a run of tempering and between its rounds."""

from typing import Any

import attrs
import numpy as np

from temperwalk.markov.archive import Archive
from temperwalk.markov.listing import can_list
from temperwalk.markov.sweeps import can_scan
from temperwalk.markov.tabu import Tabu
from temperwalk.markov.walker import Walker
from temperwalk.runtime.run import Stage

_BREADTH, _MOVES_A_SWEEP = 3, 16
_FEWEST_MOVES, _FEWEST_ROWS = 256, 64  # Where a state has fewer, tempering needs no help.
_FIRST_MOVES_AN_ITEM, _MOST_FIRST_MOVES = 8, 3200
LEAST_SHARE, MOST_SHARE = 1 / 8, 4.0  # of the ladder's work


def can_polish(model: Any) -> bool:
    """Whether a tabu walker is worth having, and would bypass none of the caller's code."""
    if not (can_scan(model) and can_list(model) and model.listing_price()):
        return False
    rows, width, _ = model.listing_shape()
    return rows * width >= (_FEWEST_MOVES if rows < _FEWEST_ROWS else 1)


def first_moves(model: Any) -> int:
    return min(_FIRST_MOVES_AN_ITEM * model.listing_shape()[2], _MOST_FIRST_MOVES)


def polisher(model: Any, rng: np.random.Generator, start: Any) -> Tabu:
    walker = Tabu(model, rng, breadth=_BREADTH)
    walker.init(start)
    return walker


@attrs.define(eq=False, slots=False, kw_only=True)
class Polish(Stage):
    """Works on a state of its own while the `paused` stage, if there is one yet, waits."""

    paused: Stage | None
    walker: Tabu
    moves_left: int

    @classmethod
    def of(cls, walker: Any, archive: Archive, paused: Stage | None = None, steps: float = 0) -> "Polish":
        """Return a burst that takes about as long as `steps` scanning steps, or else a short one."""
        walker.join(archive, searching=True, sweep_size=_MOVES_A_SWEEP)
        moves = int(steps / walker.model.listing_price()) or first_moves(walker.model)
        return cls(
            archive=archive, paused=paused, walker=walker, moves_left=moves, sweeps=paused.sweeps if paused else 0
        )

    def active_walkers(self) -> list[Walker]:
        return self.paused.active_walkers() if self.paused else [self.walker]

    def advance(self, steps: int) -> int:
        made = 0
        while made < steps and self.may_go_on():
            moves = self.walker.continue_sweep(steps - made)
            made, self.moves_left = made + moves, self.moves_left - moves
            if self.moves_left <= 0:
                self.until = 0
        return made
