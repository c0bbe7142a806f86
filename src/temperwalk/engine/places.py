"""Places in code that stay the same when lines are added, so that kept code can name the lines of today's source."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from types import FunctionType, TracebackType

import attrs

from temperwalk.engine.sources import Source


@attrs.frozen
class Place:
    """An instruction, by the digest of its function and its number there."""

    digest: str
    instruction: int

    @classmethod
    def at(cls, source: Source, line: int) -> Place:
        lines = source.names.instruction_lines
        return cls(source.digest, lines.index(line) if line in lines else 0)

    @property
    def filename(self) -> str:
        """What compiled code gives as its file when it raises here."""
        return f"<compiled {self.digest} {self.instruction}>"

    def find(self, sources: Iterable[Source]) -> tuple[FunctionType, int]:
        """Return the function among `sources` that has this place, and its line. Raise `LookupError` if none has."""
        found = {source.digest: source for source in sources}[self.digest]
        return found.function, found.names.instruction_lines[self.instruction]


def restore_line(error: Exception, sources: Iterable[Source]) -> None:
    """If compiled code raised `error` at a `Place`, end its traceback with the file and the line instead."""
    caller = error.__traceback__
    while caller and caller.tb_next:
        if match := re.fullmatch(r"<compiled (\w+) (\d+)>", caller.tb_next.tb_frame.f_code.co_filename):
            with contextlib.suppress(LookupError):
                caller.tb_next = _traceback_at(*Place(match[1], int(match[2])).find(sources))
            return
        caller = caller.tb_next


def _traceback_at(function: FunctionType, line: int) -> TracebackType:
    # Python has no way to make a frame other than to run some code.
    code = compile("__import__('sys')._getframe()", function.__code__.co_filename, "eval")
    return TracebackType(None, eval(code.replace(co_name=function.__name__, co_firstlineno=line), {}), -1, line)
