"""Checks for your own models and walkers. Each raises AssertionError, so it fits any test runner."""

from temperwalk.testing.contract import check_model
from temperwalk.testing.invariance import check_invariance

__all__ = ["check_invariance", "check_model"]
