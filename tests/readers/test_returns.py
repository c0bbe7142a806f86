import numpy as np
import pandas as pd
import pytest

from temperwalk import read_prices, read_returns

DATES = pd.bdate_range("2024-01-02", periods=60, name="Date")
RETURNS = pd.DataFrame(np.random.default_rng(0).normal(0, 0.02, (60, 2)).round(4), DATES, ["A", "B"])
PRICES = 50 * (1 + RETURNS).cumprod()
FRENCH = """This file was created using the 202401 CRSP database.
Missing data are indicated by -99.99 or -999.

  Average Value Weighted Returns -- Monthly
,Food ,Mines
202311,   0.45, -99.99
202312,   -999,   0.20

  Average Equal Weighted Returns -- Monthly
,Food ,Mines
202311,   9.00,   9.00
"""

pytestmark = pytest.mark.filterwarnings("error")


def long(**columns):
    return pd.DataFrame({name: frame.stack() for name, frame in columns.items()}).rename_axis(["Date", "Ticker"])


@pytest.mark.parametrize(
    ("text", "units"),
    [
        (RETURNS.to_csv(), "fraction"),
        (RETURNS.map("{:.2%}".format).to_csv(), "percent"),
        (RETURNS.map(lambda x: f"({-x:.2%})" if x < 0 else f"{x:.2%}").to_csv(sep=";").replace(".", ","), "percent"),
        ((100 * RETURNS).to_csv().replace("\n", "\n,%,%\n", 1), "percent"),
        (long(price=PRICES, log_ret=np.log1p(RETURNS), ret=RETURNS).to_csv(), "fraction"),
        (long(price=PRICES, log_ret=np.log1p(RETURNS)).to_csv(), "log"),
        (long(price=PRICES, ret=np.log1p(RETURNS)).to_csv(), "log"),
        (long(price=PRICES, ret=100 * RETURNS).to_csv(), "percent"),
    ],
    ids=["fractions", "signs", "brackets", "units row", "long", "long logs", "logs by prices", "per cent by prices"],
)
def test_stated_units_become_fractions(save, text, units):
    frame = read_returns(save(text))
    np.testing.assert_allclose(frame, RETURNS, atol=1e-12)
    assert frame.attrs["units"] == [units]


def test_unmarked_per_cent_is_announced_or_refused(save):
    with pytest.warns(UserWarning, match="read as per cent"):
        np.testing.assert_allclose(read_returns(save((100 * RETURNS).to_csv())), RETURNS)
    calm = save((10 * RETURNS).to_csv())
    with pytest.raises(ValueError, match="units='percent' or units='fraction'"):
        read_returns(calm)
    np.testing.assert_allclose(read_returns(calm, units="percent"), RETURNS / 10)
    np.testing.assert_allclose(read_returns(calm, units="fraction"), RETURNS * 10)


def test_the_first_table_of_a_french_file(save):
    frame = read_returns(save(FRENCH))
    assert (list(frame), list(frame.index.strftime("%Y-%m"))) == (["Food", "Mines"], ["2023-11", "2023-12"])
    np.testing.assert_allclose(frame, [[0.0045, np.nan], [np.nan, 0.002]])


def test_the_real_french_file(shared):
    path = shared / "data" / "prices" / "formats" / "french_10_Industry_Portfolios.CSV"
    np.testing.assert_allclose(read_returns(path), pd.read_csv(path, skiprows=11, nrows=1147, index_col=0) / 100)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_prices, RETURNS.to_csv(), "not returns"),
        (read_prices, (RETURNS.abs() + 1e-4).to_csv(), "look like returns"),
        (read_prices, (1 + RETURNS).to_csv(), "gross returns"),
        (read_prices, "Date,A\n2024-01-02,1.5%", "returns, not prices"),
        (read_prices, FRENCH, "returns, not prices"),
        (read_prices, long(ret=RETURNS).to_csv(), "hold returns"),
        (read_returns, PRICES.to_csv(), "look like prices"),
        (read_returns, (PRICES / 500).to_csv(), "look like prices"),
        (read_returns, long(close=PRICES).to_csv(), "hold prices"),
        (read_returns, RETURNS.assign(C=RETURNS.A, D=PRICES.A).to_csv(), "'D': this column looks like prices"),
        (read_returns, "Date,A\n2024-01-02,1.5%\n2024-01-03,0.5", "line 3, column 'A' has no per cent sign"),
        (read_returns, RETURNS.to_csv() + "2024-12-02,0.01,-1.5", "line 62, column 'B'.*more than everything"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_the_wrong_kind_is_named(save, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(save(text))
