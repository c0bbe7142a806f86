"""Scores every feasible portfolio, where that takes a moment."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from temperwalk.exact.enumeration import MAX_WORK, is_enumerable, scan_subsets
from temperwalk.exact.feasible_sets import feasible_sets
from temperwalk.exact.podium import Podium, Progress
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.models.subset.rules import Rules
from temperwalk.models.weighted.batches import lower_bounds
from temperwalk.runtime.results import Improvement

MAX_WEIGHTED_SETS = 2_000
"""The most quadratic programmes that still count as a moment, for up to `_USUAL_K` assets."""

_USUAL_K, _ALWAYS_LISTED, _BLOCK_CELLS = 20, 16, 1 << 16


def state_of(model: Any, members: np.ndarray) -> Any:
    """Return a state from indices. They go as a mask, which can't be taken for labels."""
    mask = np.zeros(len(model.mu), bool)
    mask[members] = True
    return model.make_state(mask)


class Exhaustion:
    """A pass over all the sets that `rules` allow. `blocks` is None if they are too many."""

    def __init__(self, model: Any, rules: Rules, top: int) -> None:
        self.model, self.rules, self.podium = model, rules, Podium(top)
        self.required = np.flatnonzero(rules.required)
        self.items, choice = rules.undecided()  # The podium holds positions in `items`.
        self.blocks: Progress | None = None
        equal = isinstance(model, ExactKQuadraticModel)
        if equal and is_enumerable(len(self.items), choice.k):
            self.blocks = self._scan(choice)
            return
        limit = MAX_WORK // choice.k**2 if equal else MAX_WEIGHTED_SETS * _USUAL_K**2 // max(rules.k, _USUAL_K) ** 2
        if (sets := feasible_sets(choice, max(limit, _ALWAYS_LISTED))) is not None:
            sets.sort(axis=1)
            self.blocks = self._score(sets) if equal else self._solve(sets)

    def run(self, time_limit: float | None, callback: Callable[[Improvement], Any] | None) -> tuple[list[Any], str]:
        """Return the best states, of which there is at least one, and why the pass ended."""
        started, scored, late, reason = time.perf_counter(), 0, False, "optimal"
        try:
            for places, count in self.blocks or ():
                scored += count
                if places is not None and callback is not None:
                    state, seconds = self._state(places), time.perf_counter() - started
                    callback(Improvement(cost=self.model.cost(state), state=state, seconds=seconds, proposals=scored))
                if late:  # Only now is it known that the last block wasn't the end.
                    reason = "time_limit"
                    break
                late = time_limit is not None and time.perf_counter() - started >= time_limit
        except KeyboardInterrupt:
            reason = "interrupted"
        states = [self._state(places) for _, places in self.podium]
        return states or [self.model.random_state(np.random.default_rng(0))], reason

    def _state(self, places: np.ndarray) -> Any:
        return state_of(self.model, np.append(self.required, self.items[places]))

    def _linear(self) -> np.ndarray:
        """What each undecided item costs beside the required ones."""
        return (self.model.linear + 2 * sum(self.model.quadratic[item] for item in self.required))[self.items]

    def _scan(self, choice: Rules) -> Progress:
        quadratic = self.model.quadratic
        if 0 < choice.k < len(self.items) < len(quadratic):
            quadratic = quadratic[np.ix_(self.items, self.items)]
        return scan_subsets(quadratic, self._linear(), choice.k, choice, self.podium)

    def _score(self, sets: np.ndarray) -> Progress:
        linear, step = self._linear(), max(1, _BLOCK_CELLS // sets.shape[1])
        for start in range(0, len(sets), step):
            block = sets[start : start + step]
            items = self.items[block]
            costs = linear[block].sum(1) + sum(self.model.quadratic[one[:, None], items].sum(1) for one in items.T)
            yield self.podium.offer((costs[row], block[row]) for row in self.podium.contenders(costs)), len(block)

    def _solve(self, sets: np.ndarray) -> Progress:
        required = np.broadcast_to(self.required, (len(sets), len(self.required)))
        bounds = lower_bounds(self.model.terms, np.hstack([required, self.items[sets]]))
        for row in bounds.argsort(kind="stable"):
            if not len(self.podium.contenders(bounds[row : row + 1])):  # nor can any later set take a place
                return
            yield self.podium.offer([(self.model.cost(self._state(sets[row])), sets[row])]), 1
