"""Users' files and typed text, turned into input for `select_portfolio`."""

from temperwalk.readers.attributes import read_attributes
from temperwalk.readers.groups import read_groups
from temperwalk.readers.inline import parse_matrix, parse_vector
from temperwalk.readers.json_moments import read_json
from temperwalk.readers.labelled import read_matrix, read_vector
from temperwalk.readers.names import read_names
from temperwalk.readers.orlib import read_orlib
from temperwalk.readers.positions import read_positions
from temperwalk.readers.prices import read_prices, read_returns

__all__ = [
    "parse_matrix",
    "parse_vector",
    "read_attributes",
    "read_groups",
    "read_json",
    "read_matrix",
    "read_names",
    "read_orlib",
    "read_positions",
    "read_prices",
    "read_returns",
    "read_vector",
]
