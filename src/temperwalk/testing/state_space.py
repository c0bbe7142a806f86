"""Listing the states of a small model."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from temperwalk.engine import clone
from temperwalk.markov.model import Model, checked_cost, checked_difference, cost_or_inf
from temperwalk.markov.sweep_size import sweep_size_of
from temperwalk.testing.contents import snapshot

MAX_STATES = 2048  # With more, each state is drawn too seldom for a bias to show.
_TRIES_IN_SWEEPS = 4  # The random moves tried from each state, in sweeps, which finds nearly all its neighbours.
_LEAST_TRIES = 32  # A model with a short sweep may still have many moves.


class StateSpace:
    """Numbers the distinct states of a model, as its `same_state` tells them apart."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.states: list[Any] = []
        self.costs = np.empty(0)
        self._known: dict[Hashable, int] = {}

    def find(self, state: Any) -> int | None:
        key = snapshot(self.model.essence(state))
        if key not in self._known:
            gaps = np.abs(self.costs - float(self.model.cost(state)))
            near = np.flatnonzero(gaps <= 1e-5 * np.abs(self.costs).max(initial=0))
            same = (int(i) for i in near[gaps[near].argsort()] if self.model.same_state(state, self.states[i]))
            if (index := next(same, None)) is None:
                return None
            self._known[key] = index
        return self._known[key]

    def add(self, state: Any) -> None:
        if self.find(state) is not None:
            return
        if len(self.states) == MAX_STATES:
            raise ValueError(
                f"the model has over {MAX_STATES:,} states: use a smaller one, or define same_state if caches make "
                "equal states look different"
            )
        self.costs = np.append(self.costs, checked_cost(self.model, state))
        self.states.append(clone(state))

    def explore(self, start: Any, rng: np.random.Generator) -> None:
        """Add `start`, and the states that random transitions reach from it."""
        model = self.model
        done = len(self.states)
        size = sweep_size_of(model, start)
        self.add(start)
        while size and done < len(self.states):
            for _ in range(max(_LEAST_TRIES, _TRIES_IN_SWEEPS * size)):
                state = clone(self.states[done])
                transition = model.random_transition(state, rng)
                if checked_difference(model, state, transition) < math.inf:
                    model.apply_transition(state, transition)
                    if not model._has_violations or cost_or_inf(model, state) < math.inf:
                        self.add(state)
            done += 1
