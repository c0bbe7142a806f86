"""Errors whose messages show values, in compiled code too."""

from typing import Any

import attrs
import numpy as np

from temperwalk.engine.graph import attributes
from temperwalk.engine.overloads import compiled_as


def shown(value: Any) -> str:
    """Return a state or a transition as a message should show it."""
    if isinstance(value, np.generic):
        return repr(value.item())
    if type(value) is tuple:
        return f"({', '.join(map(shown, value))})"
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        parts = value._asdict()
    elif not (parts := attributes(value)) or not (attrs.has(type(value)) or type(value).__repr__ is object.__repr__):
        return repr(value)
    texts = (f"{name}={shown(part)}" for name, part in parts.items() if name not in hidden_fields(type(value)))
    return f"{type(value).__name__}({', '.join(texts)})"


def hidden_fields(cls: type) -> set[str]:
    return {field.name for field in attrs.fields(cls) if not field.repr} if attrs.has(cls) else set()


@compiled_as("raising.raise_showing")
def raise_showing(error: type[Exception], template: str, values: tuple[Any, ...]) -> None:
    """Raise `error`, with `values` in the braces of `template`. Compiled code has to give that as a literal."""
    raise error(template.format(*map(shown, values)))
