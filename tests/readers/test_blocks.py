"""Blocks that stand side by side, each with its own dates."""

import numpy as np
import pandas as pd
import pytest

from temperwalk import read_prices, read_returns

pytestmark = pytest.mark.filterwarnings("error")

EXPECTED = pd.DataFrame(
    {"AAA": [10, 11, np.nan, np.nan], "BBB": [20, np.nan, 21, 22]}, pd.date_range("2024-01-02", periods=4)
)
ROWS = "{0}02,10,{1}{0}02,20\n{0}03,11,{1}{0}04,21\n,,{1}{0}05,22\n"


@pytest.mark.parametrize(
    "header",
    [
        "Date,AAA,{}Date,BBB",
        "Date,AAA,{}Date.1,BBB",
        ",AAA,{},BBB",
        ",AAA,{},BBB\nDate,Close,{}Date,Close",
        "My prices\nAAA,,{}BBB,\nDate,PX_LAST,{}Date,PX_LAST",
        "Security,AAA,{}Security,BBB\nCurrency,USD,{}Currency,EUR\n\nDate,Wert,{}Date,Wert",
    ],
)
@pytest.mark.parametrize("month", ["2024-01-", "202401"])
@pytest.mark.parametrize("space", ["", ","])
def test_blocks_are_joined_on_date(save, header, month, space):
    frame = read_prices(save(header.replace("{}", space) + "\n" + ROWS.format(month, space)))
    pd.testing.assert_frame_equal(frame, EXPECTED, check_names=False, check_freq=False, check_index_type=False)


@pytest.mark.parametrize(
    "text",
    [
        "AAA date,AAA,BBB date,BBB\n" + ROWS.format("2024-01-", ""),
        "AAA,,BBB,\n" + ROWS.format("2024-01-", ""),
        "AAA,Date,BBB,Date\n10,2024-01-02,20,2024-01-02\n11,2024-01-03,21,2024-01-04\n,,22,2024-01-05",
        "Date,AAA,Date,BBB\n,,2024-01-05,22\n2024-01-03,11,2024-01-04,21\n2024-01-02,10,2024-01-02,20",
    ],
)
def test_other_forms(save, text):
    np.testing.assert_array_equal(read_prices(save(text))[["AAA", "BBB"]], EXPECTED)


def test_a_repeated_column_of_the_same_dates_leaves_one_table(save):
    text = "Date,Ticker,Date,Close\n2024-01-02,AAA,2024-01-02,10\n2024-01-02,BBB,2024-01-02,20"
    assert read_prices(save(text)).to_dict("list") == {"AAA": [10], "BBB": [20]}


def test_blocks_of_returns(save):
    frame = read_returns(save("Date,A,Date,B\n2024-01-02,1%,2024-01-03,-2%"))
    np.testing.assert_array_equal(frame, [[0.01, np.nan], [np.nan, -0.02]])


def test_an_empty_block_is_reported(save):
    with pytest.warns(UserWarning, match="'BBB' is left out: it has no prices"):
        assert list(read_prices(save("Date,AAA,Date,BBB\n2024-01-02,10,#N/A,\n2024-01-03,11,,"))) == ["AAA"]


def test_errors_keep_the_line(save):
    with pytest.raises(ValueError, match="columns 3 to 4: line 4, column 'BBB': 'x' isn't a number"):
        read_prices(save("Title\nDate,AAA,Date,BBB\n2024-01-02,10,2024-01-02,20\n2024-01-03,11,2024-01-04,x"))


def test_a_second_kind_of_date_starts_no_block(save):
    text = "Date,Close,Paid,Dividend\n2024-01-02,10,2024-02-01,1\n2024-01-03,11,2024-02-02,1"
    assert read_prices(save(text)).table.tolist() == [10, 11]
