"""Holdings and groups as brokers, fund houses and spreadsheets export them. BBB and CCC are held throughout."""

import pytest

from temperwalk.readers import read_groups, read_names, read_positions
from temperwalk.validation.options import OptionError

ASSETS = ["AAA", "BBB", "CCC"]
HELD = {
    "blank weights": "Ticker,Weight\nAAA,\nBBB,0.5\nCCC,0.5",
    "blank weights, no header": "AAA,\nBBB,0.5\nCCC,0.5",
    "dashes": "Ticker;Allocation\nAAA;-\nBBB;50,5 %\nCCC;49,5 %",
    "from pandas": ",0\nAAA,\nBBB,0.5\nCCC,0.5",
    "row numbers": ",Ticker\n0,BBB\n1,CCC",
    "yes and no": "Ticker,Held\nAAA,no\nBBB,Yes\nCCC,yes",
    "ticks beside weights": "Ticker,Weight,Owned\nAAA,5,\nBBB,3,x\nCCC,2,x",
    "status": "Symbol,Qty,Status\nAAA,5,Closed\nBBB,3,Open\nCCC,2,Open",
    "two dates": "Date,Ticker,Weight\n2024-01-31,AAA,.5\n2024-01-31,BBB,.5\n2024-02-29,BBB,.5\n2024-02-29,CCC,.5",
    "newest first": "As of,Ticker\n01/02/2025,BBB\n,CCC\n12/11/2024,AAA\n,BBB",
    "dates across": "Ticker,2024-02-29,2024-01-31\nAAA,,0.5\nBBB,0.5,0.5\nCCC,0.5,",
    "assets across": "Date,AAA,BBB,CCC\n2024-01-31,0.5,0.5,0\n2024-02-29,0,0.5,0.5",
    "lots": "Symbol,Date Acquired,Quantity\nBBB,2020-01-02,5\nCCC,2021-03-04,5\nBBB,2022-05-06,5",
    "a weight that rounds to 0": "Ticker,Name,Weight (%),Quantity\nBBB,Beta,100.00,9000000\nCCC,Gamma,0.00,120",
    "a value beside it": 'Ticker,Weight (%),Market Value\nAAA,0.00,0.00\nBBB,100.00,"9,000.00"\nCCC,0.00,0.12',
    "a fund": 'Fund Holdings as of,"Jan 31, 2024"\nShares Outstanding,"1,000"\n\nTicker,Name,Sector,Weight (%),Shares\n'
    "BBB,Beta,Energy,99.00,5\nCCC,Gamma,Energy,<0.01,5\nUSD,USD CASH,Cash and/or Derivatives,-0.10,-9\n"
    "ESH4,EMINI MAR 24,Cash and/or Derivatives,0.00,3\nHoldings are subject to change",
    "a broker": "Account Name,Symbol,Description,Quantity,Current Value,Type\nDemo,CASHX**,Sweep,,$12.00,Cash\n"
    "Demo,BBB,Beta,5,$50.00,Cash\nDemo,CCC,Gamma,5,$50.00,Cash\nDemo,Pending Activity,,,-$5.00,",
    "another": "Symbol,Qty (Quantity),Reinvest?,Gain\nBBB,5,No,-3\nCCC,5,Yes,0\nCash & Cash Investments,--,--,--\n"
    "Account Total,--,--,-3",
    "tax terms": "Symbol,Quantity,Term\nBBB,5,Long\nCCC,5,Short\nCUR:USD,9,",
    "ranks": "Position,Ticker,Weight\n1,AAA,\n2,BBB,.5\n3,CCC,.5",
    "guarded names": 'Ticker\n"=""BBB"""\nCCC\nCash',
}


@pytest.mark.parametrize("assets", [(), ASSETS])
@pytest.mark.parametrize("form", HELD)
def test_what_is_held(save, form, assets):
    assert read_names(save(HELD[form]), assets=assets) == ["BBB", "CCC"]


@pytest.mark.parametrize(
    "text",
    [
        "Ticker,Mine\nAAA,no\nBBB,yes\nCCC,yes",
        "Ticker,Weight,Mine\nAAA,5,no\nBBB,3,yes\nCCC,2,yes",
        "Ticker,Shares,Active\nAAA,5,no\nBBB,3,yes\nCCC,2,yes",
        "Ticker,Notes\nAAA,sold\nBBB,\nCCC,",
        "Ticker,Shares,Status\nBBB,5,L\nCCC,5,L\nAAA,5,S",
        "Quarter,Ticker,Shares\nQ2,BBB,5\nQ2,CCC,5\nQ1,AAA,5",
        "Ticker,Plan\nBBB,keep\nCCC,keep\nAAA,watch",
        "Wertpapier;Kürzel;Stück\nAlpha AG;AAA;\nBeta AG;BBB;5\nGamma AG;CCC;7",
        "Ticker,Weight,Stück\nBBB,100.00,9000\nCCC,0.00,1\nAAA,0.00,0",
        "Ticker,Weight (now),Weight (target)\nAAA,0,1\nBBB,.5,0\nCCC,.5,0",
        "Ticker,Shares,Weight\nAAA,0,.2\nBBB,5,.4\nCCC,5,.4",
        "Ticker,Shares,Date sold\nAAA,5,2024-01-31\nBBB,5,\nCCC,5,",
        "Ticker,Weight\nBBB,\nCCC,",
        "Date,Ticker\n01/02/2024,BBB\n01/02/2024,CCC\n02/01/2024,AAA\n02/01/2024,BBB",
        "Date,Ticker\n2023-01-31,AAA\n2024-01-31,BBB\n2024-01-31,CCC",
    ],
)
def test_a_doubt_is_asked_about_and_the_first_answer_works(save, text):
    with pytest.raises(OptionError) as caught:
        read_names(save(text), assets=ASSETS)
    _, keyword, answer, *_ = caught.value.args
    assert read_names(save(text), assets=ASSETS, **{keyword: answer}) == ["BBB", "CCC"]


def test_dates_of_purchase_can_be_ignored(save):
    path = save("Date,Ticker,Shares\n2020-01-02,BBB,5\n2021-03-04,CCC,5\n2022-05-06,BBB,5\n2022-05-09,AAA,0")
    with pytest.raises(OptionError, match="purchases"):
        read_names(path)
    assert read_names(path, column="ticker") == read_names(path, holdings=False) == ["BBB", "CCC"]


@pytest.mark.parametrize("cells", ["-300,Long", "(300),Long", "−300,Long", "300-,Long", "300,Short"])
@pytest.mark.parametrize("column", [None, "Shares", "Ticker"])
def test_a_short_is_an_error(save, cells, column):
    with pytest.raises(ValueError, match="line 3: 'CCC' is a short"):
        read_names(save(f"Ticker,Shares,Side\nBBB,1e-3,Long\nCCC,{cells}"), column=column)


def test_the_last_date_may_have_only_cash(save):
    assert read_names(save("Date,Ticker\n2024-01-31,AAA\n2024-01-31,Cash\n2024-02-29,Cash")) == []


def test_an_asset_may_be_named_like_cash(save):
    names = ["CASH", "USD", "Total"]
    assert read_names(save("Ticker,Weight\nCASH,1\nUSD,1\nTotal,1\nEUR,1"), assets=names) == names


@pytest.mark.parametrize("nothing", ["", "-", "--", "—", "N/A", "#N/A"])
def test_a_blank_is_no_group(save, nothing):
    path = save(f"Symbol,Name,Sector\nAAA,Alpha,NA\nZZZW,Zeta warrant,{nothing}\n-,Cash,Money\n-,Future,Other")
    assert read_groups(path) == {"AAA": "NA"}


def test_only_the_universe_must_have_one_group_each(save):
    assert read_groups(save("AAA,Oil\nZZZ,Oil\nZZZ,Gas"), assets=ASSETS)["AAA"] == "Oil"


@pytest.mark.parametrize("header", ["Ticker,Sector,Country", "Ticker,GICS Sector,Location", "Kürzel,Branche,Land"])
def test_two_classifications_are_asked_about(save, header):
    path = save(f"{header}\nAAA,Oil,US\nBBB,Oil,DE\nCCC,Gas,US")
    with pytest.raises(OptionError) as caught:
        read_groups(path, assets=ASSETS)
    found = [list(read_groups(path, assets=ASSETS, column=answer).values()) for answer in caught.value.args[2:]]
    assert found == [["Oil", "Oil", "Gas"], ["US", "DE", "US"]]


@pytest.mark.parametrize("text", ["Date,Weight\n2024-01-02,0.5\n2024-02-02,0.5", "31.01.2024;5\n29.02.2024;7"])
def test_dates_are_not_taken_for_missing_names(tmp_path, text):
    (path := tmp_path / "held.csv").write_text(text)
    with pytest.raises(ValueError, match="holds dates"):
        read_names(path, assets=["AAA", "BBB"])


def test_a_column_of_ones_and_zeros_beside_quantities_is_asked_about(tmp_path):
    (path := tmp_path / "held.csv").write_text("Ticker,Shares,Active\nAAA,10,0\nBBB,10,1")
    with pytest.raises(ValueError, match="Active"):
        read_names(path)
    assert read_names(path, column="Active") == ["BBB"]
    assert read_names(path, column="Ticker") == ["AAA", "BBB"]


@pytest.mark.parametrize(
    "text",
    [
        "Ticker,Quantity,Price,Value\nBBB,130,10,1300\nCCC,-15,20,-300\nTotal,,,1000",
        "Ticker,Quantity,Price,Value\nBBB,130,10,1300\nCCC,15,20,(300)",
        "Ticker,Side,Quantity,Value\nBBB,Long,130,1300\nCCC,Short,15,300",
        "Ticker,L/S,Quantity,Value,Weight\nBBB,L,130,1300,130%\nCCC,S,15,300,30%",
    ],
)
def test_shorts_are_negative_however_the_side_is_shown(save, text):
    found = read_positions(save(text), shorts=True)
    assert found["quantity"].assets == {"BBB": 130, "CCC": -15}
    assert found["value"].assets == {"BBB": 1300, "CCC": -300}
    assert read_names(save(text), shorts=True) == ["BBB", "CCC"]
    with pytest.raises(ValueError, match=r"line 3: 'CCC' is a short position.*--short-k"):
        read_positions(save(text))


def test_the_arithmetic_of_a_short_is_checked(save):
    with pytest.raises(ValueError, match="quantity times price is -300"):
        read_positions(save("Ticker,Quantity,Price,Value\nBBB,130,10,1300\nCCC,-15,20,-350"), shorts=True)
