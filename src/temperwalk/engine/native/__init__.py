"""Everything that imports Numba."""
