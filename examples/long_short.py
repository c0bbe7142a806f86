"""Choose a 130/30 portfolio of synthetic stocks, with a beta near 1 and no large bet on a sector."""

from pathlib import Path

import pandas as pd

import temperwalk as tw

PRICES = Path(__file__).with_name("synthetic_prices.csv")
ATTRIBUTES = Path(__file__).with_name("synthetic_attributes.csv")


def main():
    moments = tw.sample_moments(tw.read_prices(PRICES), shrinkage="ledoit-wolf")
    stocks = pd.read_csv(ATTRIBUTES, index_col="Ticker", comment="#")
    portfolio = tw.select_portfolio(
        stocks["Forecast"],
        moments.sigma,
        k=15,
        risk_aversion=2,
        min_weight=0.02,
        max_weight=0.12,
        short=tw.ShortSide(k=6, total=0.3, min_weight=0.02, max_weight=0.06, borrow_cost=0.004),
        constraints=[tw.Exposure(stocks["Beta"], 0.95, 1.05), tw.GroupWeight(stocks["Sector"], 0.0, 0.25)],
    )
    weights = pd.Series(portfolio.weights, stocks.index)
    print(weights[portfolio.selected].sort_values(ascending=False).map("{:.1%}".format).to_string())
    print(f"Expected return {portfolio.expected_return:.1%} before borrowing, volatility {portfolio.volatility:.1%}")
    return weights


if __name__ == "__main__":
    main()
