"""Vectors and matrices typed on a command line."""

import re

import numpy as np

from temperwalk.validation.messages import quoted


def parse_vector(text: str, name: str = "mu") -> np.ndarray:
    """Read a vector from text such as ``"1,2"``. Spaces may replace the commas, and outer brackets are ignored.

    Parameters
    ----------
    text : str
    name : str
        What errors call the vector.
    """
    body = text.replace("−", "-").strip().strip("[]").strip().removesuffix(",")
    if not body:
        raise ValueError(f"{name} has no numbers")
    values = []
    for cell in body.split("," if "," in body else None):
        try:
            values.append(float(cell))
        except ValueError:
            raise ValueError(f"{name}: {quoted(cell)} isn't a number; write numbers as in 0.1,0.2") from None
    return np.array(values)


def parse_matrix(text: str, name: str = "sigma") -> np.ndarray:
    """Read a matrix from text such as ``"1,2;3,4"`` or ``"[[1,2],[3,4]]"``, or with one row on each line.

    Parameters
    ----------
    text : str
    name : str
        What errors call the matrix.
    """
    pieces = [piece for piece in re.split(r"[;\n]|\]\s*,?", text) if piece.strip(" \t\r[")]
    rows = [parse_vector(piece.replace("[", ""), f"row {i} of {name}") for i, piece in enumerate(pieces, 1)]
    if not rows:
        raise ValueError(f"{name} has no numbers")
    for i, row in enumerate(rows, 1):
        if len(row) != len(rows):
            raise ValueError(
                f"{name} must be square, but row {i} of {len(rows)} has length {len(row)}; write it as in 'a,b;c,d'"
            )
    return np.array(rows)
