"""What all the pictures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from temperwalk.extras import require

BESIDE = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}


def spread(size: int, most: int) -> list[int]:
    """Return up to `most` evenly spread indices, with both ends."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int).tolist()


def labelled_axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=(6.4, 3.6), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
    ax.set(xlabel=x_label, ylabel=y_label)
    return ax


def add_legend(ax: Any, handles: list[Any], labels: Sequence[Any], **options: Any) -> None:
    """Show labels as they are. Matplotlib would read $…$ as a formula, and may hide one that starts with _."""
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False, usetex=False)
