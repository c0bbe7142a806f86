"""Everything that imports Numba."""

# They register their overloads.
from temperwalk.engine.native import arrays, axes, generators, idioms, indexing, iterables, mappings  # noqa: F401
