"""Runs along binary variables to the next flip, with Metropolis thresholds from a table in place of fresh draws.

Each sweep walks the table from a random place with a random stride, so a variable's threshold is exponential, to the
table's resolution. That serves a search, but isn't exact sampling.
"""

import numpy as np

from temperwalk.engine import compiled_as

# If an ordered sweep made every flip that costs nothing, domain walls would march in step and never meet.
TIE_SKIP_RATE, TIE = 1 / 16, 1e-9
_SIZE, _NUMPY_WINDOW = 2048, 128
_SHARES = (np.random.default_rng(0).permutation(_SIZE) + 0.5) / _SIZE
_THRESHOLDS = np.where(_SHARES < TIE_SKIP_RATE, -TIE, -np.log1p(-_SHARES)).astype(np.float32)


def _scan_loop(values: np.ndarray, field: np.ndarray, both: int, heat: float, key: int, first: int, stop: int) -> int:
    if not 0 <= first <= stop <= len(values) == len(field):
        raise IndexError("a site is outside the state")
    stride = key // _SIZE | 1
    for site in range(np.uint64(first), np.uint64(stop)):
        threshold = np.float64(_THRESHOLDS[np.uint64(key + np.int64(site) * stride & _SIZE - 1)])
        if field[site] * (both - 2 * values[site]) < heat * threshold:
            return int(np.int64(site))
    return stop


@compiled_as(_scan_loop)
def first_flip(values: np.ndarray, field: np.ndarray, both: int, heat: float, key: int, first: int, stop: int) -> int:
    """Return the first site whose flip passes at the temperature `heat`, or `stop`. The two values sum to `both`."""
    while first < stop:
        end = min(stop, first + _NUMPY_WINDOW)
        thresholds = _THRESHOLDS[key + np.arange(first, end) * (key // _SIZE | 1) & _SIZE - 1].astype(np.float64)
        passes = field[first:end] * (both - 2 * values[first:end]) < heat * thresholds
        if passes[place := int(passes.argmax())]:
            return first + place
        first = end
    return stop


def draw_key(rng: np.random.Generator) -> float:
    """Choose one sweep's way through the table."""
    return rng.random() * _SIZE * _SIZE
