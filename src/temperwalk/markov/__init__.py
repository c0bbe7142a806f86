"""Models, and the walkers that move through their states."""
