"""The kinds of file that a plot can be saved as."""

import os
from pathlib import Path

from temperwalk.extras import require

_FORMATS = (".png", ".pdf", ".svg")


def check_plot_path(name: str, path: str | os.PathLike[str]) -> None:
    """Raise, before any work is done, unless the option `name` gives a file that can be drawn."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"{name} must end in one of {', '.join(_FORMATS)}, which {path} doesn't")
    require("matplotlib", "plot")
