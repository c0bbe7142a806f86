"""What solvers run on: the loop, stopping, workers and checkpoints."""
