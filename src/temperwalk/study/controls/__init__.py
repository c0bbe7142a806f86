"""The plain methods that a cleverer one has to beat."""

from temperwalk.study.controls.searches import descent, exhaustive, random_picks, tabu

__all__ = ["descent", "exhaustive", "random_picks", "tabu"]
