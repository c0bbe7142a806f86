"""Models whose state is an array of real numbers."""
