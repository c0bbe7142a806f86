"""Optional dependencies, imported on first use."""

import importlib
from typing import Any


class MissingExtraError(ImportError):
    """A feature needs a package that belongs to one of the extras."""


def install_command(extra: str) -> str:
    return f'pip install ".[{extra}]"'


def require(module: str, extra: str) -> Any:
    """Import `module`, or say in one line which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"{module} is needed here: run {install_command(extra)} in your temperwalk checkout"
        raise MissingExtraError(message) from error
