"""Optional dependencies, imported on first use."""

import importlib
import re
from typing import Any

# The first version that works and the first that is untried, as in pyproject.toml. The engine extends Numba's private
# classes, and another package can install any version of it over ours.
TRIED_VERSIONS = {"numba": ("0.61.2", "0.69")}


class MissingExtraError(ImportError):
    """A feature needs a package that belongs to one of the extras."""


def install_command(extra: str) -> str:
    return f'pip install ".[{extra}]"'


def require(module: str, extra: str) -> Any:
    """Import `module`, or say in one line what is wrong and which extra provides it."""
    remedy = f"run {install_command(extra)} in your temperwalk checkout"
    try:
        imported = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise MissingExtraError(f"{module} is needed here: {remedy}") from error
        raise MissingExtraError(f"{module} is installed but can't be imported ({one_line(error)})") from error
    if module in TRIED_VERSIONS:
        (first, untried), version = TRIED_VERSIONS[module], getattr(imported, "__version__", "of an unknown version")
        if not _release(first) <= _release(version) < _release(untried):
            tried = f"{module}>={first},<{untried}"
            raise MissingExtraError(f"{module} {version} is installed, but only {tried} has been tried: {remedy}")
    return imported


def one_line(error: BaseException) -> str:
    """Return the class and the message of `error`."""
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:")


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
