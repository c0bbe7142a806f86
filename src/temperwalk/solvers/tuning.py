"""Chooses a ladder's ends by how often moves climb, and its rungs by how often exchanges fail."""

import math
from typing import Any

import numpy as np

from temperwalk.solvers.scout import COLDEST

FIRST_SLOTS, _MOST_SLOTS = 6, 64
_MOST_REJECTION = 0.7
_LARGEST_SHIFT = math.log(1.6)


def retuned(
    temperatures: np.ndarray,
    climbs: np.ndarray,
    proposals: int,
    rejection: np.ndarray,
    ends: tuple[float, float],
    ceiling: float,
) -> np.ndarray:
    """Return the ladder for the next round, given each slot's climbs and each edge's rejection rate in the last."""
    logs = np.log(temperatures)
    rates = np.maximum.accumulate(np.log((climbs + 0.5) / proposals)) + 1e-9 * np.arange(len(logs))
    cold, hot = (_crossing(logs, rates, math.log(end)) for end in ends)
    hot = min(hot, math.log(ceiling)) if ceiling else hot
    cold = max(min(cold, hot - 0.2), math.log(COLDEST))
    hot = max(hot, cold + 0.2)

    # The barrier is the rejection summed from the cold end (Syed et al., 2021). Equal shares of it go to each edge.
    barrier = np.concatenate([[0], np.cumsum(_distance(rejection))])
    slopes = np.diff(barrier) / np.diff(logs)
    logs = np.concatenate([[logs[0] - 1], logs, [logs[-1] + 1]])
    barrier = np.concatenate([[-slopes[0]], barrier, [barrier[-1] + slopes[-1]]])
    low, high = np.interp([cold, hot], logs, barrier)
    needed = math.ceil((high - low) / _distance(_MOST_REJECTION)) + 1
    slots = max(len(temperatures), min(needed, len(temperatures) * 3 // 2, _MOST_SLOTS))
    return np.exp(np.interp(np.linspace(low, high, slots), barrier, logs))


def _distance(rejection: Any) -> Any:
    """Rejection saturates at 1 as rungs move apart. This undoes that, roughly, and is the same where it is small."""
    return np.arctanh(np.clip(rejection, 0.03, 0.995))


def _crossing(logs: np.ndarray, rates: np.ndarray, rate: float) -> float:
    """Return the log temperature with this log climb rate, going only a little way beyond the ladder."""
    if rates[0] <= rate <= rates[-1]:
        return float(np.interp(rate, rates, logs))
    end = 0 if rate < rates[0] else -1
    return logs[end] + min(max((rate - rates[end]) / 3, -_LARGEST_SHIFT), _LARGEST_SHIFT)
