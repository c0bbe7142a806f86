"""What sampling returns."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import StateBuffer
from temperwalk.markov.model import Model
from temperwalk.markov.overrides import overridden

MAX_BUFFER_BYTES = 8 << 30
_WINDOW, _LEAST_SAMPLES = 6, 50


def check_room(size: int, record_bytes: int, remedy: str) -> int:
    """Return `size`, unless so many records would be over the size limit."""
    if size * record_bytes > MAX_BUFFER_BYTES:
        needed = f"{size:,} states would take {size * record_bytes / 2**30:,.0f} GiB"
        raise ValueError(f"{needed}, over the size limit of {MAX_BUFFER_BYTES >> 30} GiB: {remedy}")
    return size


@attrs.frozen(eq=False, repr=False)
class States(Sequence[Any]):
    """Sampled states, indexed like their costs. Each is rebuilt when it is asked for.

    ``np.asarray(states)`` stacks them all, for array states and for the built-in models' vectors.
    """

    _model: Model
    _buffer: StateBuffer
    _places: np.ndarray

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        places = self._places[index]
        if np.ndim(places):
            return States(self._model, self._buffer, places)
        record = self._buffer.fetch(int(places))
        return self._model.make_state(record) if overridden(self._model, "essence", since=Model) else record

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if not isinstance(self._buffer.template, np.ndarray) or self._buffer.irregular:
            raise TypeError("these states aren't arrays of one shape, so index them one at a time")
        return np.asarray(self._buffer.arrays[0][self._places], dtype)


@attrs.frozen(eq=False, kw_only=True)
class Samples:
    """Draws from the Boltzmann distribution at every temperature of a ladder.

    Attributes
    ----------
    temperatures : ndarray
        Coldest first.
    costs : ndarray, shape (n_samples, n_temperatures)
    states : States or None
        ``states[i, slot]`` is the state that costs ``costs[i, slot]``.
    replicas : ndarray, shape (n_samples, n_temperatures)
        Which replica was in each slot. A replica's number is the slot that it held when the burn-in ended.
    acceptance_rates, exchange_rates : ndarray
        For each slot and each edge, while samples were taken.
    round_trips : int
        Journeys of a replica from the hottest slot to the coldest and back. With few, distrust the cold slots.
    stop_reason : str
        "completed", or "interrupted" if Ctrl-C left fewer samples than were asked for.
    engine, seed, seconds, compile_seconds
        As in a `Result`.
    """

    temperatures: np.ndarray
    costs: np.ndarray = attrs.field(repr=False)
    states: States | None = attrs.field(repr=False)
    replicas: np.ndarray = attrs.field(repr=False)
    acceptance_rates: np.ndarray
    exchange_rates: np.ndarray
    round_trips: int
    chains: int
    stop_reason: str
    engine: str
    seed: int
    seconds: float
    compile_seconds: float

    @property
    def effective_sample_size(self) -> np.ndarray:
        """For each slot, the independent draws that would fix the mean cost as well. NaN if there is no telling."""
        return np.array([effective_sample_size(costs) for costs in self.costs.T])


def effective_sample_size(series: np.ndarray) -> float:
    """Divide the length by the autocorrelation time, summed over a window of some such times (Sokal's rule).

    A series that never moves, or that is too short beside that time, gives NaN.
    """
    size = len(series)
    if size < _LEAST_SAMPLES or not np.ptp(series) > 1e-12 * np.abs(series).max():
        return math.nan
    spectrum = np.fft.rfft((series - series.mean()) / np.ptp(series), 2 * size)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:size]
    times = np.maximum(2 * np.cumsum(covariance / covariance[0]) - 1, 1)
    time = times[np.argmax(np.arange(size) >= _WINDOW * times)]
    return float(size / time) if size >= _LEAST_SAMPLES * time else math.nan


@attrs.frozen(eq=False, kw_only=True)
class PopulationSamples:
    """A population at one temperature, and the way there.

    Attributes
    ----------
    costs : ndarray, shape (population,)
    states : States
    temperatures, log_z_ratios, effective_shares : ndarray
        For each step: its temperature, log Z there less log Z at infinite temperature, and the effective sample
        size of its weights over the population.
    families : int
        The members of the first generation that still have descendants.
    effective_families : float
        The exponential of the entropy of the families' shares. With under about a hundred, distrust the estimates.
    mean_square_family_size : float
        The size of the family of a typical member, which bounds the factor by which descent raises variances.
    engine, seed, seconds, compile_seconds
        As in a `Result`.
    """

    costs: np.ndarray = attrs.field(repr=False)
    states: States = attrs.field(repr=False)
    temperatures: np.ndarray = attrs.field(repr=False)
    log_z_ratios: np.ndarray = attrs.field(repr=False)
    effective_shares: np.ndarray = attrs.field(repr=False)
    families: int
    effective_families: float
    mean_square_family_size: float
    engine: str
    seed: int
    seconds: float
    compile_seconds: float

    @property
    def log_z_ratio(self) -> float:
        """log Z at the last temperature, less log Z at infinite temperature, where Z counts the feasible states."""
        return float(self.log_z_ratios[-1])
