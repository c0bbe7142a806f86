"""What every file reader shares: the size limit, and errors that name the file."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar

MAX_FILE_BYTES = 10**9

FilePath = str | PathLike[str]
Parsed = TypeVar("Parsed")


def parse_file(path: FilePath, parse: Callable[[str], Parsed]) -> Parsed:
    """Pass a UTF-8 file's text to `parse`, and put the file's name in front of any ValueError."""
    file = Path(path).expanduser()
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path}: {size:,} bytes is over the size limit of {MAX_FILE_BYTES:,}")
    try:
        return parse(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path}: this isn't UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def quoted(text: str) -> str:
    """Quote a piece of a user's input for an error message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")
