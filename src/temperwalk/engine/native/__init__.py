"""Everything that imports Numba."""

from temperwalk.engine.native import idioms, mappings, shuffles  # noqa: F401  (They register their overloads.)
