"""Prices as spreadsheets format them: decimal commas, grouped thousands and currency signs."""

import re
from collections.abc import Callable

import numpy as np

from temperwalk.readers.files import quoted

MISSING = frozenset(
    spelling
    for word in ("", "-", "--", "–", "—", ".", "NA", "N/A", "#N/A", "#N/A N/A", "<NA>", "NaN", "null", "None")
    for spelling in (word, word.lower(), word.upper())
)

_SIGNS = "$€£¥₹ \t\u00a0\u202f'"


def _style(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} \u00a0\u202f'’]\d{{2,3}})*[{group} \u00a0\u202f'’]\d{{3}})"
    return re.compile(rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


def looks_like_number(cell: str) -> bool:
    return any(style.fullmatch(cell.strip(_SIGNS)) for style in _STYLES.values())


def parse_numbers(cells: np.ndarray, locate: Callable[[int], str], *, usually_point: bool) -> np.ndarray:
    """Convert text to floats, with NaN for a missing value. One decimal mark must fit every cell.

    Parameters
    ----------
    cells : ndarray of str
    locate : callable
        Describes a position in the flattened cells, for errors.
    usually_point : bool
        Whether 1.234 has a decimal point when no other cell settles it.
    """
    texts = ["" if (text := cell.strip(_SIGNS)) in MISSING else text for cell in cells.flat]
    misfit = {
        mark: next((i for i, text in enumerate(texts) if text and not style.fullmatch(text)), None)
        for mark, style in _STYLES.items()
    }
    point, comma = misfit["."], misfit[","]
    if point is not None and comma is not None:
        for i, text in enumerate(texts):
            if text and not looks_like_number(text):
                raise ValueError(f"{locate(i)}: {quoted(text)} isn't a price")
        raise ValueError(
            f"{locate(point)} has a decimal comma ({texts[point]}), but {locate(comma)} a point ({texts[comma]})"
        )
    if point is None and comma is None:
        for i, text in enumerate(texts):
            if "," in text or ("." in text and not usually_point):
                raise ValueError(
                    f"{locate(i)}: the mark in {quoted(text)} could be a decimal mark or a thousands separator; "
                    "save the prices without thousands separators, and with other than three decimals"
                )
    mark, group = (".", ",") if point is None else (",", ".")
    plain = str.maketrans(mark, ".", group + " \u00a0\u202f'’")
    return np.array([float(text.translate(plain) or "nan") for text in texts]).reshape(cells.shape)
