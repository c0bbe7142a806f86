"""Saves a search to a file, and takes it up again."""

from typing import TYPE_CHECKING

from temperwalk.lazy import lazy_names

if TYPE_CHECKING:
    from temperwalk.runtime.checkpoints.checkpoint import Checkpoint
    from temperwalk.runtime.checkpoints.container import CheckpointError
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "checkpoint": ["Checkpoint"],
            "container": ["CheckpointError"],
        },
    )

__all__ = ["Checkpoint", "CheckpointError"]
