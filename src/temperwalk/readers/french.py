"""Files from Kenneth R. French's data library: several tables of per cent returns, below a description."""

import re

import attrs

from temperwalk.readers.sources import Source

MISSING_CODES = (-99.99, -999.0)

_SIGNATURE = re.compile(
    r"(?:CRSP|Bloomberg) database|indicated by -99\.99|Kenneth R\. French|Weighted Returns --|Annual Factors:"
)
_DATED_LINE = re.compile(r'^ *"? *\d{4,8} *"? *[,;\t]', re.MULTILINE)
_TITLE_LINE = re.compile(r"^[^\d\n]{0,200}?[A-Za-z]{4}", re.MULTILINE)
_SEARCHED_CHARACTERS = 5000


def first_table(source: Source) -> Source | None:
    """Cut such a file off below its first table. Return None for any other file."""
    text = source.text
    if not _SIGNATURE.search(text[:_SEARCHED_CHARACTERS] + text[-_SEARCHED_CHARACTERS:]):
        return None
    if (start := _DATED_LINE.search(text)) is None:
        return None
    end = _TITLE_LINE.search(text, start.end())
    return attrs.evolve(source, text=text[: end.start() if end else None])
