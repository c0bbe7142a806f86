"""Measures the scale of a model's moves, so that temperatures don't depend on its units."""

import math
import sys
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.archive import Archive
from temperwalk.markov.metropolis import Metropolis
from temperwalk.markov.model import Model, ModelError
from temperwalk.markov.walker import Walker
from temperwalk.solvers.run import Stage

_MOST_SWEEPS, _LEAST_QUIET_STEPS = 64, 64
_LEAST_SAMPLES, _MOST_SAMPLES = 256, 4096
COLDEST = 1e-290


@attrs.define(eq=False, slots=False, kw_only=True)
class Probe(Stage):
    """Descends until a sweep gains nothing, then records what moves from there would cost.

    Its sweeps are bounded, and don't count towards a limit on sweeps.
    """

    walker: Walker
    differences: np.ndarray
    last_cost: float
    descents: int = 0
    quiet_steps: int = 0
    filled: int = -1  # until the descent is over

    @classmethod
    def start(cls, model: Model, rng: np.random.Generator, state: Any, top: int, keep: bool) -> "Probe":
        """Probe from `state`, or from a random one. Unless `keep`, the states on the way down aren't results."""
        walker = Metropolis(model, rng, sys.float_info.min)
        walker.init(state)
        archive = Archive.like(model, walker.state(), top)
        walker.join(archive, ordered=True)
        if not keep:
            walker.join(Archive.like(model, walker.state()), ordered=True)
        samples = min(max(2 * walker.steps_per_sweep(), _LEAST_SAMPLES), _MOST_SAMPLES)
        return cls(archive=archive, walker=walker, differences=np.zeros(samples), last_cost=walker.cost())

    def advance(self, steps: int) -> int:
        made, walker = 0, self.walker
        while made < steps and self.may_go_on():
            if self.filled < 0:
                made += walker.continue_sweep(steps - made)
                if not walker.mid_sweep():
                    self._end_sweep()
            else:
                transition = walker.model.random_transition(walker.state(), walker.rng)
                self.differences[self.filled] = walker.model.cost_difference(walker.state(), transition)
                self.filled += 1
                made += 1
                if self.filled == len(self.differences):
                    self.until = 0
        return made

    def _end_sweep(self) -> None:
        gained = self.walker.cost() < self.last_cost
        self.quiet_steps = 0 if gained else self.quiet_steps + self.walker.steps_per_sweep()
        self.last_cost = self.walker.cost()
        self.descents += 1
        if self.quiet_steps >= _LEAST_QUIET_STEPS or self.descents == _MOST_SWEEPS:
            self.filled = 0

    def temperatures(self, *climb_rates: float) -> list[float]:
        """Return the temperatures at which these shares of the allowed moves would be accepted uphill."""
        if not (self.differences > -math.inf).all():
            raise ModelError("cost_difference returned NaN or -inf; only +inf may be used, to forbid a move")
        allowed = self.differences[self.differences < math.inf]
        sizes = np.sort(np.abs(allowed[allowed != 0]))
        if len(sizes) == 0:  # The cost is flat here, so any temperature will do as a start.
            return [rate / max(climb_rates) for rate in climb_rates]
        # Differences this far below the others are rounding errors, or terms that only break ties.
        sizes = sizes[sizes.searchsorted(1e-11 * sizes[-1 - len(sizes) // 20]) :]
        # The share exp(−size / T), averaged over the moves, is tabulated on a grid of T and read backwards.
        grid = np.exp(np.linspace(math.log(sizes[0]) - 2.5, math.log(sizes[len(sizes) // 2]) + 1, 24))
        ranks = np.unique(np.minimum(1.25 ** np.arange(40), len(sizes)).astype(int))
        weights = np.diff(ranks, prepend=0) / len(sizes)
        typical = sizes[(2 * ranks - np.diff(ranks, prepend=0) - 1) // 2]
        shares = np.exp(-np.minimum(typical / grid[:, None], 700)) @ weights
        logs = np.interp(np.log(climb_rates), np.log(shares), np.log(grid))
        return np.maximum(np.exp(logs), COLDEST).tolist()
