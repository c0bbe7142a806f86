"""Writes the stored checkpoints of the present format: ``python -m tests.solvers.checkpoints.stored``.

Those of a released format are never written again. A change to what is stored then needs a new format version.
"""

from pathlib import Path

import numpy as np

import temperwalk as tw
from temperwalk.runtime.checkpoints.container import VERSION
from tests.solvers.checkpoints.support import SOLVERS, solver

FOLDER, SWEEPS = Path(__file__).parent / "files", 3


def model():
    """Coefficients that are the same to the last bit everywhere."""
    return tw.ExactKQuadraticModel(np.arange(100).reshape(10, 10) ** 2 % 17 / 8, np.arange(10) % 3 / 4, 4)


if __name__ == "__main__":
    for method in SOLVERS:
        path = FOLDER / f"{method}-{VERSION}.npz"
        path.unlink(missing_ok=True)
        solver(method, model()).solve(max_sweeps=SWEEPS, top=2, checkpoint=path)
