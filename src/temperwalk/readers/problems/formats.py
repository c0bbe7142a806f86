"""Opens a problem file, and tells which format it is in."""

import importlib
import re
from pathlib import Path

from temperwalk.inputs.messages import quoted
from temperwalk.inputs.options import OptionError, check_choice
from temperwalk.readers.files import MAX_FILE_BYTES, FilePath, decode, naming, sized
from temperwalk.readers.problems.dimacs import read_clauses
from temperwalk.readers.problems.edges import read_edges
from temperwalk.readers.problems.lines import Lines
from temperwalk.readers.problems.problem import ProblemFile
from temperwalk.readers.problems.qio import read_qio

FORMATS = ("json", "cnf", "wcnf", "maxcut", "qubo", "qbsolv", "ising")
_P_LINES = {"cnf": "cnf", "wcnf": "wcnf", "qubo": "qbsolv", "edge": "maxcut", "edges": "maxcut", "col": "maxcut"}
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_HARD = re.compile(r"^[ \t]*h\s", re.MULTILINE | re.IGNORECASE)
_NOT_ENDING_IN_0 = re.compile(r"(?:[^\s0]|\S0)[ \t]*$", re.MULTILINE)


def read_problem(path: FilePath, format: str | None = None, *, encoding: str | None = None) -> ProblemFile:
    """Read a problem over bits or spins.

    Parameters
    ----------
    path : path
        A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    format : {"json", "cnf", "wcnf", "maxcut", "qubo", "qbsolv", "ising"}, optional
        By default the content and the suffix tell.
    encoding : str, optional

    Returns
    -------
    ProblemFile
        Its `model` goes to any solver, and its `configuration` puts a state under the file's own ids.
    """
    check_choice("format", format, FORMATS)
    with naming(path):
        content, suffix = _content(sized(path))
        text = decode(content, encoding)[0]
        if format == "json" or (format is None and (suffix == ".json" or re.match(r"\s*[{\[]", text))):
            return read_qio(text)
        lines = Lines.of(text)
        format = _format(lines, format, suffix)
        problem = read_clauses(lines, format) if format in ("cnf", "wcnf") else read_edges(lines, format, suffix)
        problem.notes.extend(f"Line {n + 1} is skipped as a title: {quoted(title)}" for n, title in lines.titles[:3])
        return problem


def _content(file: Path) -> tuple[bytes, str]:
    """Return the bytes, and the suffix that they would have uncompressed."""
    if (suffix := file.suffix.lower()) not in _COMPRESSORS:
        return file.read_bytes(), suffix
    parts, size = [], 0
    with file.open("rb") as packed, importlib.import_module(_COMPRESSORS[suffix]).open(packed) as stream:
        try:
            while size <= MAX_FILE_BYTES and (part := stream.read(1 << 20)):
                parts.append(part)
                size += len(part)
        except MemoryError:
            raise
        except Exception as error:  # Each library has classes of its own.
            raise ValueError(f"this isn't a whole {suffix} file: {error}") from None
    if size > MAX_FILE_BYTES:
        raise ValueError(f"decompressed, this is over the size limit of {MAX_FILE_BYTES:,} bytes")
    return b"".join(parts), Path(file.stem).suffix.lower()


def _format(lines: Lines, given: str | None, suffix: str) -> str | None:
    """Return None for an edge list whose kind is still to be told."""
    if lines.kind:
        if (stated := _P_LINES.get(lines.kind)) is None:
            lines.refuse(lines.first, "a p line names cnf, wcnf, qubo or edge")
        if given in (None, stated) or (given, stated) == ("qubo", "qbsolv"):
            return stated
        if {given, stated} & {"cnf", "wcnf"}:
            lines.refuse(lines.first, f"that isn't the format {given}")
    if given is not None:
        return given
    if suffix == ".wcnf" or _HARD.search(lines.body):
        return "wcnf"
    if suffix == ".cnf":
        return "cnf"
    if not lines.body or _NOT_ENDING_IN_0.search(lines.body):
        return None
    if re.search(r"^[ \t]*-", lines.body, re.MULTILINE):  # No weight is negative.
        return "cnf"
    cause = "every line ends in 0, but nothing says whether these clauses start with a weight"
    raise OptionError(cause, "format", "wcnf", "cnf")
