"""One run of population annealing: random states, cooled and resampled step by step."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import StateBuffer, clone
from temperwalk.markov.archive import Replica
from temperwalk.markov.model import checked_cost
from temperwalk.markov.walker import Walker
from temperwalk.runtime.run import Run, Stage
from temperwalk.solvers import resampling
from temperwalk.solvers.pilot import PilotRun
from temperwalk.solvers.samples import check_room

_FIRST_STEP_SHARE = 1 / 8


@attrs.define(eq=False, slots=False, kw_only=True)
class Generation(Stage):
    """One walker takes up each member of a population in turn. A sweep of the stage is one of every member."""

    walker: Walker
    members: StateBuffer
    size: int
    member: int = 0

    def active_walkers(self) -> list[Walker]:
        return [self.walker]

    def advance(self, steps: int) -> int:
        made, walker = 0, self.walker
        while made < steps and self.may_go_on():
            if not walker.mid_sweep():
                self.members.get(self.member, walker.replica)
            made += walker.continue_sweep(steps - made)
            if not walker.mid_sweep():
                self.members.put(self.member, walker.replica)
                self.member = (self.member + 1) % self.size
                self.sweeps += 0 if self.member else 1
        return made


@attrs.define(eq=False, slots=False, kw_only=True)
class PopulationRun(Run):
    """Anneals a population from β = 0 to the temperature `coldest`.

    A search scouts for `coldest` unless the schedule is given, and anneals again and again with twice the sweeps.
    """

    dwell: int  # sweeps at each temperature
    share: float  # of the population that stays effective in a step
    coldest: float = math.inf
    filled: int = 0
    families: np.ndarray = attrs.field(factory=lambda: np.zeros(0, np.int64))
    path: dict[str, list[float]] = attrs.field(factory=dict)
    anneals: int = 0

    @property
    def costs(self) -> np.ndarray:
        members = self.stage.members  # type: ignore[attr-defined]
        return np.array([each.cost for each in members.irregular]) if members.irregular else members.floats[:, 0]

    def next_stage(self, solver: Any) -> None:
        stage: Any = self.stage
        if isinstance(stage, PilotRun):
            self.audit(stage.walker.replica)
            self.rounds += 1
            self.begin(solver, stage.cold / 2)  # A quick scout freezes early.
        elif self.filled < stage.size:
            self._add_member(stage)
        elif self.path["temperatures"][-1:] != [self.coldest]:
            self._cool(stage, solver.temperatures)
        else:
            self.audit(stage.walker.replica)
            self.rounds, self.anneals = self.rounds + 1, self.anneals + 1
            self.finished = not self.searching
            if self.searching:
                self.dwell *= 1 if solver.sweeps else 2
                self.filled = 0

    def begin(self, solver: Any, coldest: float) -> None:
        """Make room for the population."""
        walker, self.coldest = self.stage.active_walkers()[0], coldest
        members = StateBuffer.like(
            walker.replica, check_room(solver.population, self.archive.copy_bytes, "lower `population`")
        )
        self.stage = Generation(archive=self.archive, walker=walker, members=members, size=len(members), until=0)
        self._forget_descent()

    def _forget_descent(self) -> None:
        self.families = np.arange(self.stage.size)  # type: ignore[attr-defined]
        self.path = {"temperatures": [], "log_z_ratios": [], "effective_shares": []}

    def _add_member(self, stage: Generation) -> None:
        state = self.starts.pop(0) if self.starts else clone(self.model.random_state(self.rng))
        replica = Replica(state, checked_cost(self.model, state))
        stage.members.put(self.filled, replica)
        self.scale = max(self.scale, abs(replica.cost))
        if replica.cost < self.archive.threshold:
            self.archive.offer(replica)
        self.filled += 1
        if self.filled == stage.size:
            self._forget_descent()

    def _cool(self, stage: Generation, schedule: np.ndarray | None) -> None:
        self.audit(stage.walker.replica)
        path, costs = self.path, self.costs
        beta = 1 / path["temperatures"][-1] if path["temperatures"] else 0.0
        if schedule is not None:
            ahead = schedule[len(path["temperatures"]) :]
            temperature = max(float(ahead[0]), self.coldest) if len(ahead) else self.coldest
        else:
            # A population can look uniform only because it has yet to find the cheaper states, so β at most doubles.
            step = resampling.step_for(costs, self.share, beta or _FIRST_STEP_SHARE / self.coldest)
            temperature = max(1 / (beta + step), self.coldest)
        weights, log_mean = resampling.reweighted(costs, 1 / temperature - beta)
        parents = resampling.systematic(weights, self.rng)
        stage.members, self.families = stage.members.taken(parents), self.families[parents]
        path["temperatures"].append(temperature)
        path["log_z_ratios"].append(sum(path["log_z_ratios"][-1:]) + float(log_mean))
        path["effective_shares"].append(resampling.effective_share(weights))
        stage.walker.set_temperature(temperature)
        stage.until += self.dwell

    def diagnostics(self) -> dict[str, Any]:
        path = {name: list(self.path.get(name, ())) for name in ("temperatures", "effective_shares")}
        figures = {"anneals": self.anneals, "sweeps_per_temperature": self.dwell}
        return path | figures | resampling.family_statistics(self.families if len(self.families) else np.zeros(1))
