"""Opens a problem file, and hands it to the reader of its format."""

import importlib
import re
from pathlib import Path

from temperwalk.inputs import MAX_FILE_BYTES, FilePath, decode, naming, sized
from temperwalk.readers.problems import formats
from temperwalk.readers.problems.dimacs import read_clauses
from temperwalk.readers.problems.edge_list import read_edge_list
from temperwalk.readers.problems.edges import edge_problem
from temperwalk.readers.problems.lines import Lines
from temperwalk.readers.problems.problem import ProblemFile
from temperwalk.readers.problems.qio import read_qio
from temperwalk.validation.messages import quoted
from temperwalk.validation.options import check_choice

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_BLOCK_BYTES = 1 << 20  # decompressed at a time, so that reading stops soon after the size limit
_NOTED_TITLES = 3  # More would crowd the summary.


def read_problem(
    path: FilePath, format: str | None = None, *, maximise: bool = False, encoding: str | None = None
) -> ProblemFile:
    """Read a problem over bits, spins or small integers.

    Parameters
    ----------
    path : path
        A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    format : {"lp", "json", "cnf", "wcnf", "maxcut", "qubo", "qbsolv", "ising"}, optional
        It is needed where neither the contents nor the suffix settles the cost. The error then lists the choices.
    maximise : bool
        Whether the file's objective is to be maximised. The model's cost is then minus that objective.
        An LP file that says so itself doesn't need this.
    encoding : str, optional
        As for `read_prices`.

    Returns
    -------
    ProblemFile
        Its `model` goes to any solver, and its `configuration` puts a state under the file's own ids.
    """
    check_choice("format", format, formats.FORMATS)
    with naming(path):
        content, name = _content(sized(path))
        try:
            return _read(decode(content, encoding)[0], format, name, maximise)
        except ValueError:
            if unread := formats.unread_format(content):
                raise ValueError(f"temperwalk doesn't read {unread}") from None
            raise


def _read(text: str, format: str | None, name: str, maximise: bool) -> ProblemFile:
    suffix = Path(name).suffix.lower()
    if format == "lp" or (format is None and (suffix == ".lp" or formats.has_lp_layout(text))):
        from temperwalk.readers.problems.lp import read_lp

        return read_lp(text, maximise)
    if format == "json" or (format is None and (suffix == ".json" or re.match(r"\s*[{\[]", text))):
        return read_qio(text, maximise)
    lines = Lines.of(text)
    format = formats.stated_format(lines, format, suffix) or formats.clause_format(lines)
    if format in formats.CLAUSE_FORMATS:
        problem = read_clauses(lines, format, maximise)
    else:
        edges = read_edge_list(lines)
        problem = edge_problem(edges, formats.edge_format(edges, format, f"{name}\n{lines.head}"), maximise)
    problem.notes.extend(
        f"Line {n + 1} is skipped as a title: {quoted(title)}" for n, title in lines.titles[:_NOTED_TITLES]
    )
    return problem


def _content(file: Path) -> tuple[bytes, str]:
    """Return the bytes, and the name that they would have uncompressed."""
    if (suffix := file.suffix.lower()) not in _COMPRESSORS:
        return file.read_bytes(), file.name
    parts = []
    size = 0
    with file.open("rb") as packed, importlib.import_module(_COMPRESSORS[suffix]).open(packed) as stream:
        try:
            while size <= MAX_FILE_BYTES and (part := stream.read(_BLOCK_BYTES)):
                parts.append(part)
                size += len(part)
        except MemoryError:
            raise
        except Exception as error:  # Each library has classes of its own.
            raise ValueError(f"this isn't a whole {suffix} file: {error}") from None
    if size > MAX_FILE_BYTES:
        raise ValueError(f"decompressed, this is over the size limit of {MAX_FILE_BYTES:,} bytes")
    return b"".join(parts), file.stem
