"""Helpers with one body for NumPy and one for the compiler."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled_as(loop: Callable[..., Any] | str) -> Callable[[Function], Function]:
    """Make compiled code call `loop` wherever it calls the decorated function.

    An array expression is quick in NumPy but allocates when compiled, and a loop is the reverse. Both bodies must
    round alike. `loop` gets no bounds checks, so it has to check its own arguments. A string names a function of
    ``engine.native.primitives``.
    """

    def mark(function: Function) -> Function:
        function.__compiled_as__ = loop  # type: ignore[attr-defined]
        return function

    return mark
