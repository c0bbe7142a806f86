"""Files from Kenneth R. French's data library: several tables of per cent returns, below a description."""

import re

import attrs

from temperwalk.readers.sources import Source

MISSING_CODES = (-99.99, -999.0)

_SIGNATURE = re.compile(
    r"using the \d{6} \w+ database|indicated by -99\.99|Copyright \d{4} .{0,30}French|Returns -- \w+|Annual Factors:"
)
_DATED_LINE = re.compile(r'^ *"? *\d{4,8} *"? *[,;\t]', re.MULTILINE)
_NEXT_TITLE = re.compile(r'\n[ ,;\t"]*\n[^\w\n]*[^\W\d]')  # an empty row, then words
_SEARCHED_CHARACTERS = 5000


def first_table(source: Source) -> Source | None:
    """Cut such a file off below its first table. Return None for any other file."""
    text = source.text
    if not _SIGNATURE.search(text[:_SEARCHED_CHARACTERS] + text[-_SEARCHED_CHARACTERS:]):
        return None
    if (start := _DATED_LINE.search(text)) is None:
        return None
    end = _NEXT_TITLE.search(text, start.end())
    return attrs.evolve(source, text=text[: end.start() if end else None], file=None)
