"""Known optima on the 20 stocks that ship inside skfolio. The sectors are model-labelled."""

import pytest

from temperwalk import select_portfolio
from tests.portfolio.support import use_method

SECTORS = "AAPL AMD MSFT/BAC JPM/BBY HD/CVX XOM RRC/GE/JNJ LLY MRK PFE UNH/KO PEP PG WMT"
GROUPS = {name: sector for sector, names in enumerate(SECTORS.split("/")) for name in names.split()}


@pytest.fixture(scope="module")
def moments():
    prices = pytest.importorskip("skfolio.datasets").load_sp500_dataset()
    returns = prices.pct_change().loc["2018-01-02":"2022-12-28"]
    return 252 * returns.mean(), 252 * returns.cov()


@pytest.mark.parametrize("method", ["enumeration", "tempering"])
@pytest.mark.parametrize(
    ("mandate", "selected", "objective"),
    [
        ({}, "AAPL AMD LLY MRK UNH", -0.966351),
        ({"include": "XOM", "exclude": "LLY"}, "AAPL AMD MRK UNH XOM", -0.763146),
        ({"groups": GROUPS, "max_per_group": 1}, "AMD HD LLY PG XOM", -0.800750),
        ({"holdings": ["GE", "BAC", "XOM", "KO", "WMT"], "max_replacements": 2}, "AMD KO LLY WMT XOM", -0.786662),
    ],
)
def test_known_optima(moments, method, mandate, selected, objective, monkeypatch):
    use_method(method, monkeypatch)
    best = select_portfolio(*moments, k=5, lam=0.4, engine="python", **mandate)
    assert (best.selected, best.method) == (selected.split(), method)
    assert best.objective == pytest.approx(objective, abs=1e-6)
