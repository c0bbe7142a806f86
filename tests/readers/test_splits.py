"""Splits that a column of returns or of factors shows."""

import numpy as np
import pandas as pd
import pytest

from temperwalk import read_prices

from .markets import CLOSES, SPLIT, assert_prices

pytestmark = pytest.mark.filterwarnings("error")

TRUE, DAY = CLOSES.AAA, np.arange(60) == 30
CHANGE = TRUE.pct_change()


def evidence(ratio):
    factor = np.where(SPLIT > 1, ratio, 1)
    return {
        "RET": CHANGE.round(6),
        "Change %": CHANGE.map("{:.2%}".format, na_action="ignore"),
        "log_ret": np.log1p(CHANGE),
        "涨跌幅": (100 * CHANGE).round(1),
        "CFACPR": factor,
        "adj_factor": 7 / factor,
        "复权因子": 1 / factor,
        "Stock Splits": DAY * ratio,
        "split_coefficient": np.where(DAY, ratio, 1),
        "FACPR": np.where(DAY, ratio - 1, np.nan),
        "Split": np.where(DAY, f"{ratio * 10:g}:10", ""),
    }


@pytest.mark.parametrize("heading", evidence(1))
@pytest.mark.parametrize("ratio", [4, 1.5, 0.1])
def test_a_split_is_applied_once(save, heading, ratio):
    table = pd.DataFrame({"Close": TRUE, heading: evidence(ratio)[heading]})
    adjusted = read_prices(save(table.to_csv()))
    assert_prices(adjusted, TRUE)
    assert adjusted.attrs["adjustments"] == {}
    with pytest.warns(UserWarning, match=f"'table': .* before 2024-02-26 .*{heading}"):
        frame = read_prices(save(table.assign(Close=TRUE * np.where(SPLIT > 1, ratio, 1)).to_csv()))
    assert_prices(frame, TRUE)
    assert list(frame.attrs["adjustments"]) == ["table"]


@pytest.mark.parametrize("long", [True, False])
def test_only_the_split_asset_changes(save, long):
    table = pd.concat({"Close": CLOSES.assign(BBB=CLOSES.BBB * SPLIT), "Return": CLOSES.pct_change()}, axis=1)
    table = table.stack(future_stack=True).rename_axis(["Date", "Ticker"]) if long else table
    with pytest.warns(UserWarning, match="'BBB': .* 4 for 1"):
        assert_prices(read_prices(save(table[::-1].to_csv()))[list(CLOSES)], CLOSES)


def test_a_split_reaches_the_prices_in_earlier_files(save):
    table = pd.DataFrame({"Ticker": "AAA", "Close": TRUE * SPLIT, "RET": CHANGE})
    paths = [save(table[start:end].to_csv(), f"{start}.csv") for start, end in [(0, 15), (15, 45), (25, 60)]]
    with pytest.warns(UserWarning, match="4 for 1"):
        assert_prices(read_prices(paths), TRUE)


@pytest.mark.parametrize("heading", ["RET", "复权因子", "Split"])
@pytest.mark.parametrize("price", ["PRC", "Kaina"])
def test_evidence_is_no_asset(save, heading, price):
    with pytest.warns(UserWarning, match="4 for 1"):
        frame = read_prices(save(pd.DataFrame({price: TRUE * SPLIT, heading: evidence(4)[heading]}).to_csv()))
    assert_prices(frame, TRUE)


def test_a_crash_stays(save):
    crash = TRUE * SPLIT
    table = pd.DataFrame(
        {"Close": crash, "RET": crash.pct_change(), "Stock Splits": 0, "x": 4 / SPLIT, "mkt": CHANGE + 0.002}
    )
    assert_prices(read_prices(save(table.to_csv())), crash)


def test_a_jump_in_the_returns_alone_changes_nothing(save):
    assert_prices(read_prices(save(pd.DataFrame({"Close": TRUE, "RET": (TRUE * SPLIT).pct_change()}).to_csv())), TRUE)


def test_a_fall_across_missing_rows_stays(save):
    table = pd.DataFrame({"Close": TRUE * np.where(SPLIT > 1, 1.5, 1), "RET": CHANGE}).drop(TRUE.index[20:40])
    assert_prices(read_prices(save(table.to_csv())), table.Close)


def test_one_faulty_price_is_no_split(save):
    table = pd.DataFrame({"Close": TRUE * np.where(DAY, 10, 1), "RET": CHANGE.mask(DAY, 9.0)})
    assert_prices(read_prices(save(table.to_csv())), table.Close)
