"""The few hundred names of a large factor model that are worth searching."""

import math
import time
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from temperwalk.portfolio.fund.model import FundModel
from temperwalk.portfolio.fund.qp import MAX_CELLS, MAX_INTERVALS, MAX_NAMES
from temperwalk.portfolio.fund.starts import intervals_in
from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.problem.relaxation import Relaxation, relax

_OUTSIDERS = 200  # names beyond those that the relaxation holds
_GROWTH = 3  # A core with no feasible set becomes this many times as large.
_WIDEST = 3_000  # names, whose covariance takes 72 MB


@attrs.define(eq=False)
class Cores:
    """Makes a core for each search of one problem. They share the relaxation, unless a deadline cut it short."""

    problem: Problem
    _finished: Relaxation | None = None

    def make(self, starts: Iterable[Any], deadline: float = math.inf) -> "Core":
        if (most := self.problem.intervals.most) > MAX_NAMES:
            raise ValueError(f"k is up to {most:,}, over the size limit of {MAX_NAMES:,}")
        relaxation = self._finished or relax(self.problem, deadline=deadline)
        if time.perf_counter() <= deadline:
            self._finished = relaxation
        return Core(self.problem, starts, relaxation)


class Core:
    """Makes models of ever more names. Each has the required names, the starts and, up to 3,000, the holdings."""

    def __init__(self, problem: Problem, starts: Iterable[Any], relaxation: Relaxation) -> None:
        self.problem = problem
        self.order = relaxation.order
        self.bound = relaxation.bound
        self.first_set = self.order[: relaxation.size]
        self.first_intervals = relaxation.intervals[: relaxation.size]
        intervals = problem.intervals
        room = min(MAX_CELLS // intervals.most, MAX_INTERVALS) // np.bincount(intervals.asset).max()
        self.widest = min(_WIDEST, len(self.order), int(room))
        self.chosen = np.zeros(problem.n, bool)
        for start in starts:
            self.chosen[intervals.asset[intervals_in(problem, start)]] = True
        self.chosen[self.first_set] = True
        size = len(self.first_set) + _OUTSIDERS
        self._add(self.order, size)
        self._add(self.order[problem.held[self.order]], self.widest)
        self._add(self._remedies(self.first_set), size)

    def model(self) -> FundModel:
        first_set = np.zeros(len(self.problem.intervals), bool)
        first_set[self.first_intervals] = True
        return FundModel(self.problem, np.flatnonzero(self.chosen), first_set)

    @property
    def can_widen(self) -> bool:
        return bool(self.chosen.sum() < self.widest)

    def widen(self, members: np.ndarray) -> None:
        """Add names after a search that found nothing feasible, and ended at `members`.

        Some are drawn at random, since reduced costs have proved a poor guide.
        """
        size = int(self.chosen.sum())
        self._add(self._remedies(self.order[np.isin(self.order, members)]), size // 2)
        self._add(self.order, size // 2)
        self._add(np.random.default_rng(0).permutation(self.order), _GROWTH * size - int(self.chosen.sum()))

    def _add(self, names: np.ndarray, most: int) -> None:
        room = max(self.widest - int(self.chosen.sum()), 0)
        self.chosen[names[~self.chosen[names]][: min(most, room)]] = True

    def _remedies(self, members: np.ndarray) -> np.ndarray:
        """Return the names that do most for each of the user's constraints that `members` break, taking turns.

        The relaxation knows nothing of those, so each outsider is tried in place of the last member.
        """
        outsiders = self.order[~np.isin(self.order, members)]
        ranks = []
        for each in self.problem.constraints:
            if each.violation(np.sort(members)) > 0:
                left = [each.violation(np.sort(np.append(members[:-1], name))) for name in outsiders]
                ranks.append(np.argsort(left, kind="stable").argsort())
        return outsiders[np.argsort(np.min(ranks, 0), kind="stable")] if ranks else outsiders[:0]
