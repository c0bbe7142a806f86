"""Long tables, quotes, stacked headers, joined files and workbooks."""

import datetime

import numpy as np
import pandas as pd
import pytest

from temperwalk import read_prices

DATES = pd.bdate_range("2024-01-12", periods=4, name="Date")
PRICES = pd.DataFrame(np.arange(20).reshape(4, 5) + 10.5, DATES, ["NA", "TRUE", "0700", "BRK.B", "=SUM(A1)"])
LONG = PRICES.stack().rename_axis(["Date", "Ticker"]).rename("Close").reset_index()


def quotes(close):
    columns = {"Open": close + 1, "High": close + 3, "Low": close - 1, "Close": close + 2, "Adj Close": close}
    return pd.DataFrame(columns | {"Volume": 1000})


STACKED = pd.concat({name: quotes(PRICES[name]) for name in PRICES}, axis=1, names=["Ticker", "Price"])
BY_FIELD = STACKED.swaplevel(axis=1).sort_index(axis=1, level=0, sort_remaining=False)
LAYOUTS = {
    "long": LONG.to_csv(index=False),
    "long with row numbers": LONG.to_csv(),
    "long by ticker": LONG.sort_values("Ticker")[["Ticker", "Close", "Date"]].to_csv(index=False),
    "long quotes": STACKED.stack("Ticker", future_stack=True).assign(Name="Some firm").to_csv(),
    "long in German": LONG.set_axis(["Datum", "Aktie", "Wert"], axis=1)
    .query("Aktie != '0700'")
    .to_csv(index=False, sep=";", decimal=",")
    + "".join(f"{date.date()};0700;{str(price).replace('.', ',')}\n" for date, price in PRICES["0700"].items()),
    "long with a stray spelling": LONG.to_csv(index=False).replace("BRK.B", "brk.b ", 1),
    "ticker first": STACKED.to_csv(),
    "price first": BY_FIELD.to_csv(),
    "unnamed levels": BY_FIELD.rename_axis(columns=[None, None]).to_csv(),
    "empty adjusted close": pd.concat({"Adj Close": PRICES[["NA"]] * np.nan, "Close": PRICES}, axis=1).to_csv(),
    "flattened": STACKED.set_axis([f"{field}_{name}" for name, field in STACKED], axis=1).to_csv(),
}


def assert_same(frame, expected=PRICES):
    assert sorted(frame) == sorted(expected)
    assert list(frame.index) == list(expected.index)
    np.testing.assert_array_equal(frame[list(expected)], expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike(save, layout):
    assert_same(read_prices(save(LAYOUTS[layout])))


def test_a_ticker_with_no_prices_is_reported(save):
    with pytest.warns(UserWarning, match="'GONE' is left out: it has no prices"):
        assert_same(read_prices(save(LAYOUTS["long"] + "2024-01-12,GONE,")))


def test_numeric_tickers_stay_text(save):
    assert list(read_prices(save("code,date,close\n0700,20240112,1.5\n005930,20240112,2.5"))) == ["0700", "005930"]


def test_tickers_that_are_spelt_like_headings(save):
    assert list(read_prices(save("Date,LOW,OPEN,ID\n2024-01-12,1,2,3\n2024-01-15,2,3,4"))) == ["LOW", "OPEN", "ID"]


def test_another_column_by_name(save):
    frame = read_prices(save(LAYOUTS["price first"]), column="open")
    assert_same(frame, PRICES + 1)
    assert frame.attrs["columns"] == ["Open"]
    with pytest.raises(ValueError, match="no column 'Opn' among"):
        read_prices(save(LAYOUTS["price first"]), column="Opn")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (
            '"Date","Price","Open","High","Low","Vol.","Change %"\n"01/15/2024","1,020.50","1","2","1","1.2M","1%"',
            "X.Y",
        ),
        ("Date, Close/Last, Volume, Open\n01/15/2024, $1020.5, 7, $3", "X.Y"),
        ("Date,Open,Close\n-,-,-\n2024-01-15 00:00:00-05:00,3,1020.5", "X.Y"),
        ("timestamp,1. open,4. close,5. adjusted close\n1705276800,3,4,1020.5", "X.Y"),
        ("Datum;Hoch;Tief;Schlusskurs\n15.01.24; ; ;1.020,5", "X.Y"),
        ("Price,Close,High\nTicker,AAA,AAA\nDate,,\n2024-01-15,1020.5,3", "AAA"),
        ("<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>\nAAA,D,20240115,000000,3,1020.5", "AAA"),
        ("observation_date,AAA\n2024-01-12,.\n2024-01-15,1020.5", "AAA"),
    ],
)
def test_one_asset(save, text, name):
    assert read_prices(save(text, "X.Y.csv")).to_dict() == {name: {pd.Timestamp("2024-01-15"): 1020.5}}


def test_quotes_in_an_unknown_language_are_not_four_assets(save):
    rng = np.random.default_rng(0)
    walks = pd.DataFrame(
        100 + rng.normal(size=(60, 4)).cumsum(axis=0), pd.bdate_range("2024", periods=60), list("abcd")
    )
    assert read_prices(save(walks.to_csv())).shape == (60, 4)
    bars = walks.assign(b=walks.a.shift()).dropna()
    path = save(bars.assign(c=np.maximum(bars.a, bars.b) + 0.2, d=np.minimum(bars.a, bars.b) - 0.2).to_csv())
    np.testing.assert_allclose(read_prices(path)["table"], bars.a)
    np.testing.assert_allclose(read_prices(path, column="b")["table"], bars.b)


def test_a_repeated_hour_at_the_end_of_summer_time(save):
    times = pd.date_range("2024-11-03 04:00", periods=4, freq="h", tz="UTC")
    frame = read_prices(save(pd.DataFrame({"A": [5, 6, 7, 8]}, times.tz_convert("America/New_York")).to_csv()))
    assert list(frame.index) == list(times.tz_localize(None))


def test_files_are_joined_on_date(save):
    paths = [save(quotes(PRICES[name].drop(DATES[i % 4])).to_csv(), f"{name}.csv") for i, name in enumerate(PRICES)]
    expected = PRICES.mask(np.arange(4)[:, None] == np.arange(5) % 4)
    assert_same(read_prices(paths), expected)
    assert_same(read_prices(*paths), expected)


def test_files_may_share_assets_if_they_agree(save):
    early = save(PRICES[:3].to_csv(), "early.csv")
    assert_same(read_prices([save(PRICES[2:].to_csv()), early]))
    with pytest.raises(ValueError, match=r"early\.csv and .*table\.csv disagree on 'NA' on 2024-01-16"):
        read_prices([early, save((PRICES[2:] + 1).to_csv())])


def test_a_clash_in_a_long_table_names_both_lines(save):
    with pytest.raises(ValueError, match="line 22 repeats the date 2024-01-12 of line 2"):
        read_prices(save(LAYOUTS["long"] + "2024-01-12,NA,99"))


@pytest.mark.parametrize("table", [PRICES, LONG, STACKED, BY_FIELD], ids=["wide", "long", "by ticker", "by field"])
def test_workbooks(tmp_path, table):
    # The writer would store "=SUM(A1)" as a formula.
    table.rename(columns={"=SUM(A1)": "X"}).replace("=SUM(A1)", "X").to_excel(
        tmp_path / "book.XLSX", engine="openpyxl", startrow=2, startcol=1
    )
    assert_same(read_prices(tmp_path / "book.XLSX"), PRICES.rename(columns={"=SUM(A1)": "X"}))


def test_choosing_sheets(save_book):
    one, two = ([["Date", "Close"], [datetime.date(2024, 1, 2), price]] for price in (1.5, 2.5))
    assert read_prices(save_book(Notes=[["From our broker"]], Data=one)).iloc[0, 0] == 1.5
    assert read_prices(save_book(Volume=one, Prices=two)).iloc[0, 0] == 2.5
    path = save_book(AAA=one, BBB=two)
    with pytest.raises(ValueError, match="'AAA', 'BBB'; pass sheet"):
        read_prices(path)
    assert read_prices(path, sheet="bbb").iloc[0, 0] == read_prices(path, sheet=1).iloc[0, 0] == 2.5
    assert read_prices(path, sheet=["AAA", "BBB"]).iloc[0].to_dict() == {"AAA": 1.5, "BBB": 2.5}
    with pytest.raises(ValueError, match="no sheet 'CCC'"):
        read_prices(path, sheet="CCC")
