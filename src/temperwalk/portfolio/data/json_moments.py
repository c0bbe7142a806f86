"""Expected returns and a covariance matrix in one JSON object."""

import warnings
from typing import Any

import numpy as np

from temperwalk.inputs import FilePath, parse_file
from temperwalk.validation.coefficients import labelled_pair
from temperwalk.validation.json_text import parse_json, without_repeats
from temperwalk.validation.messages import quoted


def read_json(path: FilePath) -> tuple[np.ndarray | dict[Any, float], np.ndarray]:
    """Read a JSON file that holds an object with the keys ``mu`` and ``sigma``, in any letter case.

    Each holds lists, or objects keyed by asset name, which are aligned by name.

    Returns
    -------
    mu : ndarray, or dict if the file names its assets
    sigma : ndarray
        In the order of `mu`.
    """
    return parse_file(path, _parse)


def _parse(text: str) -> tuple[np.ndarray | dict[Any, float], np.ndarray]:
    document = parse_json(text)
    if not isinstance(document, dict):
        raise ValueError("expected one JSON object with the keys 'mu' and 'sigma'")
    fields = without_repeats([(key.strip().lower(), value) for key, value in document.items()])
    for key in ("mu", "sigma"):
        if key not in fields:
            raise ValueError(f"the key {key!r} is missing; found {quoted(', '.join(document))}")
    vector = _unquoted(fields.pop("mu"), 1)
    matrix = _unquoted(fields.pop("sigma"), 2)
    mu, sigma, labels = labelled_pair(vector, matrix, "mu", "sigma")
    # Tools that sort an object's keys leave lists as they are, which would silently pair the wrong assets.
    parts = [vector, matrix, *(matrix.values() if isinstance(matrix, dict) else matrix)]
    if labels and len(labels) > 1 and any(isinstance(part, list) for part in parts):
        warnings.warn(
            f"the file's lists are taken to follow the order of its names ({quoted(', '.join(map(str, labels)))}); "
            "key mu, sigma and each row of sigma by name to align them in any order",
            stacklevel=4,
        )
    if fields:
        warnings.warn(f"only mu and sigma are read from the file; ignoring {quoted(', '.join(fields))}", stacklevel=4)
    return dict(zip(labels, mu.tolist(), strict=True)) if labels else mu, sigma


def _unquoted(value: Any, depth: int) -> Any:
    """Turn numbers written as strings, as some exporters write them, into numbers."""
    if depth and isinstance(value, dict):
        return {key: _unquoted(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list):
        return [item if type(item) is float else _unquoted(item, depth - 1) for item in value]
    if isinstance(value, str):
        try:
            return float(value)
        except ValueError:
            raise ValueError(f"mu and sigma must hold numbers, but {quoted(value)} isn't one") from None
    return value
