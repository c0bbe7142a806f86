"""A burst of tabu search from the coldest state, between two rounds of tempering."""

from typing import Any

import attrs

from temperwalk.markov.listing import can_list
from temperwalk.markov.metropolis import Metropolis
from temperwalk.markov.tabu import Tabu
from temperwalk.markov.walker import Walker
from temperwalk.solvers.run import Stage

_BREADTH, _FEWEST_MOVES = 3, 256  # Where a state has fewer moves than this, tempering needs no help.
_FIRST_MOVES_AN_ITEM, _MOST_FIRST_MOVES = 8, 3200
LEAST_SHARE, MOST_SHARE = 1 / 8, 4.0  # of the ladder's work


def can_polish(walker: Walker) -> bool:
    """Whether a tabu walker may work beside this one without bypassing any of the caller's code."""
    model: Any = walker.model
    if type(walker) is not Metropolis or not walker.scans() or not can_list(model) or not model.listing_price():
        return False
    rows, width, _ = model.listing_shape()
    return rows * width >= _FEWEST_MOVES or rows >= _FEWEST_MOVES // 4


def first_moves(model: Any) -> int:
    return min(_FIRST_MOVES_AN_ITEM * model.listing_shape()[2], _MOST_FIRST_MOVES)


@attrs.define(eq=False, slots=False, kw_only=True)
class Polish(Stage):
    """Works on a copy while the `paused` stage waits, so the replicas go on as they would without it."""

    paused: Stage
    walker: Tabu
    moves_left: int

    @classmethod
    def after(cls, paused: Stage, steps: float) -> "Polish":
        """Return a burst that takes about as long as `steps` scanning steps, or a first short one."""
        coldest = paused.active_walkers()[0]
        model: Any = coldest.model
        walker = Tabu(model, coldest.rng, breadth=_BREADTH)
        walker.init(coldest.state())
        walker.join(paused.archive, searching=True)
        moves = int(steps / model.listing_price()) or first_moves(model)
        return cls(archive=paused.archive, paused=paused, walker=walker, moves_left=moves, sweeps=paused.sweeps)

    def active_walkers(self) -> list[Walker]:
        return self.paused.active_walkers()

    def advance(self, steps: int) -> int:
        made = 0
        while made < steps and self.may_go_on():
            moves = self.walker.continue_sweep(steps - made)
            made, self.moves_left = made + moves, self.moves_left - moves
            if self.moves_left <= 0:
                self.until = 0
        return made
