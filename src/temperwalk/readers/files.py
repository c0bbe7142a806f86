"""What every file reader shares: the size limit, and errors that name the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeVar

from temperwalk.options import OptionError

MAX_FILE_BYTES = 10**9
MAX_CELLS = 10**8

FilePath = str | PathLike[str]
Parsed = TypeVar("Parsed")


def parse_file(path: FilePath, parse: Callable[[str], Parsed]) -> Parsed:
    """Pass a UTF-8 file's text to `parse`, and put the file's name in front of any ValueError."""
    with naming(path):
        return parse(read_text(path))


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put `source` in front of any ValueError."""
    try:
        yield
    except OptionError as error:
        raise OptionError(f"{source}: {error.args[0]}", *error.args[1:]) from None
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def sized(path: FilePath) -> Path:
    """Return the path of a file that is within the size limit."""
    file = Path(path).expanduser()
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{size:,} bytes is over the size limit of {MAX_FILE_BYTES:,}")
    return file


def read_text(path: FilePath) -> str:
    try:
        return sized(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("this isn't UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from None


def check_cells(rows: int, width: int) -> None:
    if rows * width > MAX_CELLS:
        raise ValueError(f"{rows:,} rows of {width:,} cells are over the size limit of {MAX_CELLS:,} cells")
