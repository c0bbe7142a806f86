"""The weighted objective in a scale of its own."""

import math
import zlib
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import copy_record
from temperwalk.models.weighted.kernels import gather
from temperwalk.models.weighted.programme import LINEAR, replace_asset, solve, value_of

_LARGEST, _SMALLEST = 1e250, 1e-250


@attrs.frozen(eq=False)
class Terms:
    """The objective as ``scale * (risk * w'Σw + linear'w)``, with no coefficient in the brackets above 1.

    Attributes
    ----------
    floor, cap : float
        The bounds on a weight.
    least, most : float
        The same, tightened by what the other weights must and can take.
    mean_variance : float
    key : int
        A checksum, which tells a state whose programme was solved for other terms.
    """

    sigma: np.ndarray
    variances: np.ndarray
    linear: np.ndarray
    risk: float
    scale: float
    floor: float
    cap: float
    least: float
    most: float
    mean_variance: float
    key: int

    @classmethod
    def scaled(cls, mu: np.ndarray, sigma: np.ndarray, aversion: float, k: int, floor: float, cap: float) -> "Terms":
        variances = sigma.diagonal().copy()
        largest_variance = float(np.abs(variances).max())
        largest = max(aversion * largest_variance, float(np.abs(mu).max()))
        for name, size in ("sigma", largest_variance), ("mu or risk_aversion times sigma", largest):
            if size and not _SMALLEST <= size <= _LARGEST:
                raise ValueError(f"the largest term of {name} is {size:g}, too near overflow or underflow: rescale it")
        scale = math.ldexp(1, math.frexp(largest)[1])  # A power of two divides without rounding.
        risk, linear = aversion / scale if largest_variance else 0.0, -mu / scale
        variances.flags.writeable = linear.flags.writeable = False
        least = min(max(floor, 1 - (k - 1) * cap), cap)
        most = max(min(cap, 1 - (k - 1) * floor), least)
        numbers = risk, scale, floor, cap, least, most, float(np.abs(variances).mean()) or 1.0
        key = zlib.crc32(sigma.data, zlib.crc32(np.concatenate([linear, numbers]).data))
        return cls(sigma, variances, linear, *numbers, key)

    def corner(self, slopes: np.ndarray) -> np.ndarray:
        """Return feasible weights that fill the lowest slopes first."""
        room, ranks = self.cap - self.floor, slopes.argsort(kind="stable").argsort()
        return np.clip(self.floor + (1 - len(slopes) * self.floor - ranks * room), self.floor, self.cap)

    def objective(self, selected: np.ndarray, weights: np.ndarray) -> float:
        """Return the term in brackets. It rounds as the programme's own value does."""
        k = len(selected)
        quadratic, linear = np.empty((k, k)), self.linear[selected]
        for slot in range(k):
            gather(quadratic[slot], self.risk, self.sigma[selected[slot]], selected)
        return value_of(quadratic, linear, weights, np.empty(k))

    def swap(self, programme: np.ndarray, selected: np.ndarray, slot: int, new: int) -> float:
        """Put asset `new` in a slot of the programme, solve that, and return its objective."""
        replace_asset(programme, slot, selected, new, self.risk, self.sigma[new])
        programme[LINEAR, slot] = self.linear[new]
        return solve(programme, self.floor, self.cap)

    # Numba drops a branch that needs an argument not to be None, so a compiled scan holds one copy of the solver.
    def foresee(self, state: Any, slot: int, new: int, unsolved: bool | None) -> float:
        """Return the objective after a swap."""
        if unsolved is not None:
            return self.swap(state.programme.copy(), state.selected, slot, new)
        return state.trial_objective

    def settle(self, state: Any, slot: int, new: int, unsolved: bool | None) -> float:
        """Make the state's programme that of a swap, and return its objective."""
        if unsolved is not None:
            return self.swap(state.programme, state.selected, slot, new)
        copy_record(state.trial, state.programme)
        return state.trial_objective
