"""The Metropolis acceptance rule."""

from typing import Any

import attrs
import numpy as np

from temperwalk.markov.errors import number_or_nan
from temperwalk.markov.overrides import overridden
from temperwalk.markov.sweeps import TIE, TIE_SKIP_RATE
from temperwalk.markov.walker import TABLE_SIZE, Walker

# Quantiles of the exponential distribution, shuffled. The lowest lie just under 0, so that a flip that costs nothing is
# sometimes refused. That serves a search, but isn't exact sampling.
_SHARES = (np.random.default_rng(0).permutation(TABLE_SIZE) + 0.5) / TABLE_SIZE
_QUANTILES = np.where(_SHARES < TIE_SKIP_RATE, -TIE, -np.log1p(-_SHARES)).astype(np.float32)


@attrs.define(eq=False, slots=False)
class Metropolis(Walker):
    """A walker whose states converge to the Boltzmann distribution, p(s) ∝ exp(−cost(s) / T).

    Parameters
    ----------
    model, rng, temperature
        As for every `Walker`.
    """

    _table_size = 0

    def init(self, state: Any = None) -> None:
        super().init(state)
        self._table_size = TABLE_SIZE if self.is_metropolis() else 0

    def accept(self, cost_diff: float) -> bool:
        """Accept with probability min(1, exp(−cost_diff / T)), which is the chance of drawing a larger threshold."""
        return cost_diff <= 0 or cost_diff < self.draw_threshold()

    def draw_threshold(self) -> float:
        """Draw from the exponential distribution whose mean is the temperature."""
        return self.temperature * self.rng.standard_exponential()

    def threshold_table(self) -> np.ndarray:
        return _QUANTILES[: self._table_size]

    def is_metropolis(self) -> bool:
        return not overridden(self, "accept", "draw_threshold", since=Metropolis)


@attrs.define(eq=False, slots=False)
class RescoringMetropolis(Metropolis):
    """Metropolis that calls ``model.cost`` after every accepted move, so that rounding never builds up."""

    def next_cost(self, cost_diff: float) -> float:
        return number_or_nan(self.model.cost(self.replica.state))
