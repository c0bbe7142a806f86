import numpy as np
import pandas as pd
import pytest

from temperwalk import read_prices, read_returns

from .markets import CLOSES, assert_prices

pytestmark = pytest.mark.filterwarnings("error")

RETURNS = CLOSES.pct_change().round(6)
HEADINGS = ["PERMNO date TICKER PRC RET", "permno date ticker prc ret", "PERMNO MthCalDt Ticker MthPrc MthRet"]


def crsp():
    parts = {
        10001 + i: pd.DataFrame({"t": name, "p": CLOSES[name], "r": RETURNS[name]}) for i, name in enumerate(CLOSES)
    }
    return pd.concat(parts, names=["n"]).reset_index().astype({"p": object, "r": object})


def text(table, headings=HEADINGS[0]):
    return table.to_csv(index=False, header=headings.split(), date_format="%Y%m%d")


@pytest.mark.parametrize("headings", HEADINGS)
@pytest.mark.parametrize("code", ["B", "C", ".B", -66, -77.0, -88, -99])
def test_codes_are_gaps_and_a_minus_marks_a_quote(save, headings, code):
    table, prices, returns = crsp(), CLOSES.copy(), RETURNS.copy()
    table.loc[5, ["p", "r"]], table.loc[9, "p"] = code, 0
    table.loc[60:110, "p"] *= -1
    prices.iloc[[5, 9], 0] = returns.iloc[5, 0] = np.nan
    path = save(text(table, headings))
    assert_prices(read_prices(path), prices)
    assert_prices(read_returns(path), returns[1:])


def test_a_quote_that_equals_a_code(save):
    path = save("PERMNO,date,PRC\n1,20240115,65.5\n1,20240116,-66\n1,20240117,66.5")
    assert read_prices(path)["1"].tolist() == [65.5, 66, 66.5]


def test_a_loss_of_66_per_cent_is_no_code(save):
    path = save("Date,A\n2024-01-15,1.5\n2024-01-16,-66\n2024-01-17,-2.5")
    assert read_returns(path, units="percent").A.tolist() == [0.015, -0.66, -0.025]


@pytest.mark.parametrize("read", [read_prices, read_returns])
def test_permnos_identify_assets_across_files(save, read):
    table = crsp()
    table.loc[30:59, "n"] = 10009  # AAA passes to another company,
    table.loc[90:118, "t"], table.loc[119, "t"] = "NEW", None  # and BBB is renamed.
    early = table.Date < table.Date[30]
    for frame in read(save(text(table))), read(save(text(table[early]), "a.csv"), save(text(table[~early]), "b.csv")):
        assert sorted(frame) == ["AAA (10001)", "AAA (10009)", "CCC", "NEW"]
        assert frame["AAA (10009)"].count() == 30
        assert frame["NEW"].notna().all()
    assert list(read(save(text(table)), asset_column="PERMNO")) == ["10001", "10009", "10002", "10003"]


@pytest.mark.parametrize("scale", [1, 100])
def test_returns_are_still_no_prices(save, scale):
    with pytest.raises(ValueError, match="not returns"):
        read_prices(save(text(crsp().assign(p=lambda table: table.r * scale).query("p != 0"))))
