"""Weighted partial MaxSAT."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.model import fixed
from temperwalk.models.binary.clauses import ONE, checked_clauses, fields_of, support_of, unsatisfied_weight
from temperwalk.models.binary.couplings import read_only
from temperwalk.models.binary.flips import Bits, FlipModel


@attrs.define(eq=False)
class Assignment(Bits):
    """The state of a `MaxSatModel`. Variable v is ``x[v - 1]``."""

    support: np.ndarray = attrs.field(repr=False, kw_only=True)


@attrs.define(eq=False, slots=False)
class MaxSatModel(FlipModel):
    """Minimise the weight of the clauses that aren't satisfied."""

    clauses: Any = attrs.field(repr=False, on_setattr=fixed)
    weights: Any = attrs.field(default=None, repr=False, on_setattr=fixed)
    _n: Any = attrs.field(default=None, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        table, n = checked_clauses(self.clauses, self.weights, self._n)
        for name, value in ("clauses", table), ("weights", table.weights), ("_n", n):
            object.__setattr__(self, name, value)
        is_hard = table.weights == math.inf
        self.hard_price = 2 * float(table.weights[~is_hard].sum()) or 1.0
        self._weights = read_only(np.where(is_hard, self.hard_price, table.weights))
        self._occurrences = table.transposed(2 * n)

    @property
    def n(self) -> int:
        """The number of variables."""
        return self._n

    def state_of(self, values: np.ndarray) -> Bits:
        support = support_of(self.clauses, values)
        return Assignment(values, fields_of(self.clauses, self._weights, support, self.n), support=support)

    def hard_violations(self, state: Bits) -> int:
        """Count the hard clauses that a state breaks."""
        return int((self.clauses.weights[support_of(self.clauses, state.values) == 0] == math.inf).sum())

    def cost(self, state: Any) -> float:
        return unsatisfied_weight(self.clauses, self._weights, state.values, self._n)

    def cost_difference(self, state: Any, transition: int) -> float:
        return state.field[transition] * (1 - 2 * state.values[transition])

    def apply_transition(self, state: Any, transition: int) -> None:
        rows, field, support = self._occurrences, state.field, state.support
        own, rising = field[transition], 2 * transition + state.values[transition]
        for literal, step in (rising, 1), (rising ^ 1, -1):
            for entry in range(rows.starts[literal], rows.starts[literal + 1]):
                clause = rows.members[entry]
                before = support[clause]
                support[clause] = after = (before + step * ONE) ^ literal
                others, weight = min(before, after), step * self._weights[clause]
                if others == 0:
                    for place in range(self.clauses.starts[clause], self.clauses.starts[clause + 1]):
                        other = np.int64(self.clauses.members[place])
                        field[other >> 1] += weight * (1 - 2 * (other & 1))
                elif others < 2 * ONE:
                    field[(others - ONE) >> 1] += weight * (1 - 2 * (others & 1))
        field[transition] = own
        state.values[transition] ^= 1

    def local_fields(self, state: Any, first: int, stop: int) -> np.ndarray:
        return state.field[first:stop]
