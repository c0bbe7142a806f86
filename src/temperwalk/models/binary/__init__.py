"""Models whose moves flip one variable."""
