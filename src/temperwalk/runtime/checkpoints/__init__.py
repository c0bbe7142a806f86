"""Saves a search to a file, and takes it up again."""

from temperwalk.runtime.checkpoints.checkpoint import Checkpoint
from temperwalk.runtime.checkpoints.container import CheckpointError

__all__ = ["Checkpoint", "CheckpointError"]
