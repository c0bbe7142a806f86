"""Limits on which assets may be held, by name."""
