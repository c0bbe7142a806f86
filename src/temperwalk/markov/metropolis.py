"""The Metropolis acceptance rule."""

import attrs

from temperwalk.markov.model import number_or_nan
from temperwalk.markov.overrides import overridden
from temperwalk.markov.walker import Walker


@attrs.define(eq=False, slots=False)
class Metropolis(Walker):
    """A walker whose states converge to the Boltzmann distribution, p(s) ∝ exp(−cost(s) / T).

    Parameters
    ----------
    model : Model, optional
    rng : numpy.random.Generator, optional
    temperature : float, default 1
    """

    def accept(self, cost_diff: float) -> bool:
        """Accept with probability min(1, exp(−cost_diff / T)): the chance that the threshold is the larger."""
        return cost_diff <= 0 or cost_diff < self.draw_threshold()

    def draw_threshold(self) -> float:
        """Draw from the exponential distribution whose mean is the temperature."""
        return self.temperature * self.rng.standard_exponential()

    def is_metropolis(self) -> bool:
        return not overridden(self, "accept", "draw_threshold", since=Metropolis)


@attrs.define(eq=False, slots=False)
class RescoringMetropolis(Metropolis):
    """Metropolis that calls ``model.cost`` after every accepted move, so that rounding never builds up."""

    def next_cost(self, cost_diff: float) -> float:
        return number_or_nan(self.model.cost(self.replica.state))
