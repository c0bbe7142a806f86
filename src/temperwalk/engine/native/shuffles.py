"""`shuffle` and `permutation` of vectors, with NumPy's draws. Numba's general versions take long to compile."""
# mypy: allow-untyped-defs

import numpy as np
from numba import types
from numba.extending import overload_method, register_jitable
from numba.np.random.random_methods import random_interval

from temperwalk.engine.native.generators import GeneratorType


@register_jitable
def _shuffled(rng, items):
    for last in range(len(items) - 1, 0, -1):
        other = np.int64(random_interval(rng.bit_generator, last))
        items[last], items[other] = items[other], items[last]
    return items


def _is_vector(items):
    return isinstance(items, types.List) or (isinstance(items, types.Array) and items.ndim == 1)


@overload_method(GeneratorType, "shuffle")
def _shuffle(rng, x):
    def shuffle(rng, x):
        _shuffled(rng, x)

    return shuffle if _is_vector(x) else None


@overload_method(GeneratorType, "permutation")
def _permutation(rng, x):
    if isinstance(x, types.Integer):
        return lambda rng, x: _shuffled(rng, np.arange(x))
    return (lambda rng, x: _shuffled(rng, np.asarray(x).copy())) if _is_vector(x) else None
