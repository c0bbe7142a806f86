"""Choosing K of n items."""
