"""Expected returns and a covariance matrix in one JSON object."""

import json
import warnings
from collections import Counter
from typing import Any

import numpy as np

from temperwalk.models.coefficients import labelled_pair
from temperwalk.readers.files import FilePath, parse_file, quoted


def read_json(path: FilePath) -> tuple[np.ndarray | dict[Any, float], np.ndarray]:
    """Read an object with the keys ``mu`` and ``sigma``, in any letter case.

    Each holds lists, or objects keyed by asset name, which are aligned by name.

    Returns
    -------
    mu : ndarray, or dict if the file names its assets
    sigma : ndarray
        In the order of `mu`.
    """
    return parse_file(path, _parse)


def _parse(text: str) -> tuple[np.ndarray | dict[Any, float], np.ndarray]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"this isn't valid JSON: {error}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("expected one JSON object with the keys 'mu' and 'sigma'")
    fields = _without_repeats([(key.strip().lower(), value) for key, value in document.items()])
    for key in ("mu", "sigma"):
        if key not in fields:
            raise ValueError(f"the key {key!r} is missing; found {quoted(', '.join(document))}")
    mu, sigma, labels = labelled_pair(fields.pop("mu"), fields.pop("sigma"), "mu", "sigma")
    if fields:
        warnings.warn(f"only mu and sigma are read from the file; ignoring {quoted(', '.join(fields))}", stacklevel=4)
    return dict(zip(labels, mu.tolist(), strict=True)) if labels else mu, sigma


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated)} appears more than once")
    return fields
