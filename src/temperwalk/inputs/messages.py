"""Users' text, as it stands in errors and warnings."""

from collections.abc import Iterable


def quoted(text: str) -> str:
    """Quote a piece of a user's input for an error message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")


def listed(texts: Iterable[str]) -> str:
    """Quote the first few of a user's names."""
    names = list(texts)
    return ", ".join(map(quoted, names[:8])) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
