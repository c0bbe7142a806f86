"""Walkers at rising temperatures that sweep in turn and exchange replicas: the loop of parallel tempering."""

import math

import attrs
import numpy as np

from temperwalk.markov.walker import Walker
from temperwalk.runtime.run import Stage
from temperwalk.solvers.tempering.exchange import ExchangeScheduler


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


@attrs.define(eq=False, slots=False, kw_only=True)
class Ladder(Stage):
    """One walker for each temperature, coldest first, and the scheduler of their exchanges."""

    walkers: list[Walker]
    scheduler: ExchangeScheduler
    rng: np.random.Generator
    exchanges: ExchangeStatistics
    slot: int = 0
    passes_since_exchange: int = 0
    exchange_rounds: int = 0

    def active_walkers(self) -> list[Walker]:
        return self.walkers

    def advance(self, steps: int) -> int:
        return self.temper(steps)

    def temper(self, steps: int) -> int:
        made = 0
        while self.may_go_on():
            if self.slot == len(self.walkers):
                self.end_pass()
            elif made < steps:
                walker = self.walkers[self.slot]
                made += walker.continue_sweep(steps - made)
                self.slot += 0 if walker.mid_sweep() else 1
            else:
                break
        return made

    def end_pass(self) -> None:
        self.slot = 0
        self.sweeps += 1
        self.passes_since_exchange += 1
        if self.passes_since_exchange == self.scheduler.interval:
            self.passes_since_exchange = 0
            self.exchange()

    def exchange(self) -> None:
        """Try one round of exchanges. Replicas move with their caches, and the temperatures stay."""
        for edge in self.scheduler.edges(self.exchange_rounds, len(self.walkers) - 1):
            cold, hot = self.walkers[edge], self.walkers[edge + 1]
            log_ratio = self.scheduler.log_ratio(cold, hot)
            accepted = self.scheduler.accept(log_ratio, self.rng)
            if accepted:
                cold.replica, hot.replica = hot.replica, cold.replica
            self.exchanges.note(edge, log_ratio, accepted)
        self.exchanges.note_ends()
        self.exchange_rounds += 1
