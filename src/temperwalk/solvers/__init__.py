"""Solvers, which drive walkers. None of them knows a concrete model."""
