"""Reduces any seed to one integer, which a result can record."""

from typing import Any

import numpy as np

from temperwalk.inputs.scalars import whole_number


class FreshSeed(int):
    """A seed that the caller left to chance, so that a checkpoint's may take its place."""


def checked_seed(seed: Any) -> int:
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        drawn = int.from_bytes(np.random.default_rng(seed).bytes(16))
        return FreshSeed(drawn) if seed is None else drawn
    return seed if isinstance(seed, FreshSeed) else whole_number("seed", seed, 0)
