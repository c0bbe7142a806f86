"""Solvers, which drive walkers. None of them knows a concrete model."""

from temperwalk.solvers import schema

__all__ = ["schema"]
