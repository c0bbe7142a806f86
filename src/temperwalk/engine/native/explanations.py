"""Says why a function didn't compile, and what to write instead."""

import contextlib
import re
from collections.abc import Iterable

import attrs

from temperwalk.engine.errors import CompileError
from temperwalk.engine.raising import Place
from temperwalk.engine.sources import Source


@attrs.frozen
class Failure:
    """Why a function didn't compile, and where."""

    source: Source
    line: int
    reason: str

    def error(self, sources: Iterable[Source]) -> CompileError:
        """Name the line in `sources`, where the same code may have moved since it was handed to Numba."""
        function, line = self.source.function, self.line
        with contextlib.suppress(LookupError):
            function, line = Place.at(self.source, line).find(sources)
        where = f"{function.__code__.co_filename}, line {line}"
        return CompileError(f"{function.__qualname__} can't be compiled ({where}): {self.reason}")


def explain(source: Source, error: Exception, line: int | None, state: object) -> Failure:
    code = source.function.__code__
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    place = re.search(r'(?:File "[^"]*", line |\.py \()(\d+)', text)
    line = (
        line or getattr(getattr(error, "loc", None), "line", None) or (int(place[1]) if place else code.co_firstlineno)
    )
    reasons = [part.strip(" >") for part in text.splitlines() if part.strip() and not part.startswith("Failed in")]
    reason = reasons[0] if reasons else type(error).__name__
    if reason.endswith(":") and len(reasons) > 1:
        reason += " " + reasons[1]
    return Failure(source, line, reason[:300].rstrip("."))
