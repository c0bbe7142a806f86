"""Chooses a range of temperatures by how often moves climb, and a ladder's rungs by how often exchanges fail."""

import math
from typing import Any

import numpy as np

from temperwalk.solvers.pilot import COLDEST

FIRST_SLOTS, _MOST_SLOTS, _MOST_LADDER_BYTES = 6, 64, 1 << 27
_MOST_REJECTION = 0.7
_LARGEST_SHIFT, _LEAST_SPAN = math.log(1.6), math.log(1.3)


def geometric(cold: float, hot: float, count: int) -> list[float]:
    """Return `count` temperatures from `cold` up to `hot`, or to a little above `cold`."""
    span = max(math.log(hot) - math.log(cold), _LEAST_SPAN)
    return [math.exp(math.log(cold) + span * step / max(count - 1, 1)) for step in range(count)]


def moved_ends(
    temperatures: np.ndarray, climb_rates: np.ndarray, wanted: tuple[float, float], largest_change: float
) -> tuple[float, float]:
    """Return the temperatures with the `wanted` climb rates, going only a little way beyond those measured."""
    logs = np.log(temperatures)
    rates = np.maximum.accumulate(np.log(climb_rates)) + 1e-9 * np.arange(len(logs))
    cold, hot = (_crossing(logs, rates, math.log(rate)) for rate in wanted)
    if largest_change:  # Beyond the largest change of cost, more heat does nothing, even if few moves climb.
        hot = min(hot, math.log(2) + math.log(largest_change))
    cold = max(min(cold, hot - _LEAST_SPAN), math.log(COLDEST))
    return math.exp(cold), math.exp(max(hot, cold + _LEAST_SPAN))


def respaced(temperatures: np.ndarray, rejection: np.ndarray, ends: tuple[float, float], state_bytes: int) -> Any:
    """Return a ladder between `ends`, given each edge's rejection rate on the present one."""
    # The barrier is the rejection summed from the cold end (Syed et al., 2021). Equal shares of it go to each edge.
    logs, barrier = np.log(temperatures), np.concatenate([[0], np.cumsum(_distance(rejection))])
    slopes = np.diff(barrier) / np.diff(logs)
    reach = 1 + max(0, logs[0] - math.log(ends[0]))
    logs = np.concatenate([[logs[0] - reach], logs, [logs[-1] + 1]])
    barrier = np.concatenate([[-slopes[0] * reach], barrier, [barrier[-1] + slopes[-1]]])
    low, high = np.interp(np.log(ends), logs, barrier)
    needed = math.ceil((high - low) / _distance(_MOST_REJECTION)) + 1
    slots = min(needed, len(temperatures) * 3 // 2, _MOST_SLOTS, _MOST_LADDER_BYTES // max(state_bytes, 1))
    return np.exp(np.interp(np.linspace(low, high, max(slots, len(temperatures))), barrier, logs))


def _distance(rejection: Any) -> Any:
    """Rejection saturates at 1 as rungs move apart. This undoes that, roughly, and is the same where it is small."""
    return np.arctanh(np.clip(rejection, 0.03, 0.995))


def _crossing(logs: np.ndarray, rates: np.ndarray, rate: float) -> float:
    if rates[0] <= rate <= rates[-1]:
        return float(np.interp(rate, rates, logs))
    end = 0 if rate < rates[0] else -1
    return logs[end] + min(max((rate - rates[end]) / 3, -_LARGEST_SHIFT), _LARGEST_SHIFT)
