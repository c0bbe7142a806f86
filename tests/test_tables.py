import csv
import io
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temperwalk.tables import aligned, csv_bytes


def through_csv(value):
    text = csv_bytes([{"a": value, "b": 1}], ["a", "b"]).decode()
    (row,) = csv.DictReader(io.StringIO(text, newline=""))
    return row["a"]


@pytest.mark.parametrize("text", ["=SUM(A1)", "+1+1", "-2+3", "@A1", "\t=1", "\r=1", "  =1", "\n=1"])
def test_text_is_never_a_formula(text):
    assert through_csv(text) == "'" + text
    assert csv_bytes([], [text]).decode().lstrip('"').startswith("'")


@pytest.mark.parametrize("text", ["0010", "NA", "TRUE", "BRK.B", 'a,"b"\nc', "日本"])
def test_other_text_is_kept(text):
    assert through_csv(text) == text


@settings(derandomize=True, max_examples=50)
@given(st.floats(allow_nan=False))
def test_numbers_keep_every_digit_and_their_sign(number):
    assert float(through_csv(number)) == float(through_csv(np.float64(number))) == number


def test_structures_are_json_and_missing_values_are_empty():
    value = {"rates": [0.5, None], "source": "=x"}
    assert json.loads(through_csv(value)) == value
    assert json.loads(through_csv(np.array([0, 1]))) == [0, 1]
    assert through_csv(None) == through_csv(math.nan) == ""


def test_aligned_text_has_no_control_codes():
    assert aligned([["a\x1b[2J\n", "1"], ["b", "22"]]) == ["a\\x1b[2J\\n   1", "b           22"]
