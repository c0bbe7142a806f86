"""Tempering that keeps what it visits."""

import math
from typing import Any, cast

import attrs
import numpy as np

from temperwalk.engine import StateBuffer, size_of
from temperwalk.markov.walker import Walker
from temperwalk.runtime.run import UNLIMITED
from temperwalk.solvers.samples import check_room
from temperwalk.solvers.tempering.rounds import Ladder, TemperingRun


@attrs.define(eq=False, slots=False, kw_only=True)
class RecordingLadder(Ladder):
    """Notes every slot after each `thin` sweeps, from `next_sample` on."""

    costs: np.ndarray
    replicas: np.ndarray
    buffer: StateBuffer
    thin: int
    next_sample: int = UNLIMITED
    taken: int = 0

    def after_sweep(self) -> None:
        super().after_sweep()
        if self.sweeps == self.next_sample:
            for slot, walker in enumerate(self.walkers):
                self.costs[self.taken, slot] = walker.cost()
                self.replicas[self.taken, slot] = self.exchanges.replica_at[slot]
                if len(self.buffer.floats):
                    self.buffer.put(self.taken * len(self.walkers) + slot, walker.model.essence(walker.state()))
            self.taken += 1
            self.next_sample += self.thin


@attrs.define(eq=False, slots=False, kw_only=True)
class SamplingRun(TemperingRun):
    """Tunes the ladder in the first half of the burn-in, lets it settle in the second, and then records."""

    n_samples: int
    burn_in: int
    thin: int
    keep_states: bool

    def new_ladder(self, walkers: list[Walker], **fields: Any) -> Ladder:
        essence = self.model.essence(walkers[0].state())
        self._check_room(essence, len(fields["exchanges"].replica_at))
        buffer = StateBuffer.like(essence, 0)
        costs, replicas = np.zeros((0, 0)), np.zeros((0, 0), np.int32)
        return RecordingLadder(walkers, costs=costs, replicas=replicas, buffer=buffer, thin=self.thin, **fields)

    def _check_room(self, essence: Any, slots: int) -> int:
        size = self.n_samples * slots if self.keep_states else 0
        return check_room(size, size_of(essence)[1], "take fewer samples, or pass keep_states=False")

    def open_round(self, sweeps: int) -> None:
        ladder = cast(RecordingLadder, self.stage)
        self.adaptive = self.adaptive and 2 * sweeps <= self.burn_in and ladder.walker.steps_per_sweep() > 0
        last = self.burn_in + self.n_samples * self.thin
        if ladder.sweeps == self.burn_in:
            slots, essence = len(ladder.walkers), self.model.essence(ladder.walker.state())
            ladder.buffer = StateBuffer.like(essence, self._check_room(essence, slots))
            ladder.costs, ladder.next_sample = np.full((self.n_samples, slots), math.nan), self.burn_in + self.thin
            ladder.replicas = np.zeros((self.n_samples, slots), np.int32)
            ladder.clear_counts()
        self.finished = ladder.sweeps == last
        ladder.until = min(sweeps, self.burn_in if ladder.sweeps < self.burn_in else last)
