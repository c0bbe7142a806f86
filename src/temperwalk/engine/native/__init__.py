"""Everything that imports Numba."""

from temperwalk.engine.native import generators, idioms, mappings  # noqa: F401  (They register their overloads.)
