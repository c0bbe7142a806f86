"""The ways to get through a sweep. A walker takes the quickest that leaves none of its or its model's code out.

Each has `go_on(walker, stop)`, which moves ``walker.sweep_position`` towards `stop`.
"""

import abc
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from temperwalk.markov.model import Model, bypasses, checked_difference
from temperwalk.markov.overrides import overridden

if TYPE_CHECKING:
    from temperwalk.markov.walker import Walker

# If a sweep made every move that costs nothing, domain walls would march in step and never meet.
TIE_SKIP_RATE, TIE = 1 / 16, 1e-9
_BYPASSED = ("log_proposal_ratio", "sweep_size")


class ScanningModel(Model):
    """A model that can pass over the moves that a walker would reject, far sooner than they could be proposed.

    Searches scan, and sampling never does. A subclass that changes the cost or the moves goes back to single steps,
    unless it also defines `scan`. The built-in bases go on scanning under a changed cost.

    Attributes
    ----------
    scan_climb_rate : float
        The share of positions that should move uphill at the hot end of a search.
    """

    scan_climb_rate = 0.3

    @abc.abstractmethod
    def scan_size(self) -> int:
        """Return the number of positions in a scanning sweep."""

    def scan(self, state: Any, walker: "Walker", position: int, stop: int) -> tuple[int, Any]:
        """Return the first position from `position` on that has a move under the walker's threshold, and that move.

        Call ``walker.draw_threshold()`` for each position, and take any other draw from ``walker.rng``. With no move
        before `stop`, return `stop` and any transition. The draws mustn't depend on where `stop` falls.
        """
        return self.next_accepted(state, walker.rng, walker.temperature, position, stop)

    def next_accepted(
        self, state: Any, rng: np.random.Generator, temperature: float, position: int, stop: int
    ) -> tuple[int, Any]:
        """Write this in place of `scan` for a method that holds only under the Metropolis rule."""
        raise NotImplementedError


def can_scan(model: Model, metropolis: bool = True) -> bool:
    """Whether a scan would skip none of the model's code. `metropolis` says whether the walker keeps to that rule."""
    if not isinstance(model, ScanningModel):
        return False
    if overridden(model, "scan", since=ScanningModel):
        return not bypasses(model, "scan", *_BYPASSED, "next_accepted")
    return metropolis and not bypasses(model, "next_accepted", *_BYPASSED)


@attrs.frozen
class StepByStep:
    def go_on(self, walker: Any, stop: int) -> None:
        position = walker.sweep_position
        while position < stop and not walker.archive.pause:
            walker.make_step()
            walker.sweep_position = position = position + 1


@attrs.frozen
class Scan:
    def go_on(self, walker: Any, stop: int) -> None:
        model, state, position = walker.model, walker.replica.state, walker.sweep_position
        while position < stop and not walker.archive.pause:
            position, transition = model.scan(state, walker, position, stop)
            if position < stop:
                walker.move(transition, checked_difference(model, state, transition))
                position += 1
        walker.sweep_position = position


@attrs.define(eq=False, kw_only=True)
class TunedSweep(abc.ABC):
    """Steps whose size adapts to one walker for as long as `tuning` is true. A sweep has `size` of them.

    Some may follow a `history` of states: the walker's own, unless a solver has `lent` it others.
    """

    size: int
    history: np.ndarray
    tuning: bool = True
    lent: bool = False

    def freeze(self, walker: Any) -> bool:
        """Stop tuning, and return whether `size` steps are now about enough for an independent state."""
        self.tuning = False
        return False

    def remember(self, place: int, state: np.ndarray) -> None:
        past = self.history[place]
        for axis in range(past.size):
            past.flat[axis] = state.flat[axis]

    @abc.abstractmethod
    def go_on(self, walker: Any, stop: int) -> None: ...

    @abc.abstractmethod
    def shortcuts(self) -> list[str]: ...


@attrs.frozen
class Whole:
    """For a walker with a `make_sweep` of its own, which can't be paused."""

    def go_on(self, walker: Any, stop: int) -> None:
        walker.make_sweep()
        walker.sweep_position = walker.steps_per_sweep()
