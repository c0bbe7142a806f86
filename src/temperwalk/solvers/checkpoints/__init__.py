"""Saves a search to a file, and takes it up again."""

from temperwalk.solvers.checkpoints.checkpoint import Checkpoint
from temperwalk.solvers.checkpoints.container import CheckpointError

__all__ = ["Checkpoint", "CheckpointError"]
