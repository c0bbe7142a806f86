"""Which neighbours on a ladder try to exchange their replicas, and whether they do."""

import math

import attrs
import numpy as np

from temperwalk.markov.walker import Walker
from temperwalk.runtime.tags import stored_as
from temperwalk.validation.scalars import whole_number


@attrs.define(eq=False, slots=False)
class ExchangeScheduler:
    """Decides which neighbours in `ParallelTempering` try to exchange states, and by what rule.

    It alternates the even and the odd edges, which carries replicas along the ladder without doubling back.

    Parameters
    ----------
    interval : int, default 1
        Passes over the ladder from one round of exchanges to the next.
    """

    interval: int = 1

    def __attrs_post_init__(self) -> None:
        self.interval = whole_number("interval", self.interval, 1)

    def edges(self, round_index: int, n_edges: int) -> range:
        """Return the edges to try in this round. Edge i joins slots i and i + 1, and a lone edge is always tried."""
        return range(round_index % 2 if n_edges > 1 else 0, n_edges, 2)

    def log_ratio(self, cold: Walker, hot: Walker) -> float:
        """Return the log of the Boltzmann weights after an exchange over those before it."""
        # This is (1/T_cold − 1/T_hot)(E_cold − E_hot), in a form that tiny temperatures don't turn into inf − inf.
        log_ratio = (cold.cost() - hot.cost()) / cold.temperature * (1 - cold.temperature / hot.temperature)
        if cold.model._has_violations is not None:  # Penalty weights stay with the walker when its replica leaves.
            log_ratio += _penalty_fall(hot, cold) / cold.temperature + _penalty_fall(cold, hot) / hot.temperature
        return log_ratio

    def accept(self, log_ratio: float, rng: np.random.Generator) -> bool:
        """Accept with probability min(1, exp(log_ratio))."""
        return log_ratio >= 0 or -log_ratio < rng.standard_exponential()


def _penalty_fall(giver: Walker, taker: Walker) -> float:
    """Return how much less the penalty of the giver's state is under the taker's weights."""
    return giver._penalties.total(giver) - taker._penalties.total(giver)


@attrs.define(eq=False)
class ExchangeStatistics:
    """The exchanges along a ladder. A round trip takes a replica from the hottest slot to the coldest and back."""

    attempts: np.ndarray
    accepts: np.ndarray
    rejection: np.ndarray  # the sum of rejection probabilities, which is less noisy than a count
    replica_at: np.ndarray
    heading: np.ndarray  # for each replica: 0 before its first visit to the top, −1 on the way down, 1 on the way up
    round_trips: int = 0

    @classmethod
    def empty(cls, slots: int) -> "ExchangeStatistics":
        edges = slots - 1
        counts = np.zeros(edges, np.int64), np.zeros(edges, np.int64)
        return cls(*counts, np.zeros(edges), np.arange(slots), np.zeros(slots, np.int64))

    def note(self, edge: int, log_ratio: float, accepted: bool) -> None:
        self.attempts[edge] += 1
        self.rejection[edge] += 1 - math.exp(min(log_ratio, 0.0))
        if accepted:
            self.accepts[edge] += 1
            self.replica_at[edge], self.replica_at[edge + 1] = self.replica_at[edge + 1], self.replica_at[edge]

    def note_ends(self) -> None:
        bottom, top = self.replica_at[0], self.replica_at[-1]
        if self.heading[bottom] < 0:
            self.heading[bottom] = 1
        if self.heading[top] > 0:
            self.round_trips += 1
        self.heading[top] = -1


stored_as(ExchangeStatistics, "exchanges")
