"""Rebalance 10 to 15 synthetic stocks each quarter, paying for trades and turning over at most 15% at a time."""

from pathlib import Path

import pandas as pd

import temperwalk as tw

PRICES, FITTED_WEEKS, QUARTER = Path(__file__).with_name("synthetic_prices.csv"), 104, 13
COST = 0.002  # of each amount bought or sold
YEARS_HELD = 0.5  # Returns are for a year, so a trade's cost is spread over the time that it should last.


def main():
    prices, holdings, portfolios = tw.read_prices(PRICES), None, []
    for week in range(FITTED_WEEKS, len(prices) - QUARTER, QUARTER):
        moments = tw.sample_moments(prices.iloc[week - FITTED_WEEKS : week + 1], shrinkage="ledoit-wolf")
        portfolio = tw.select_portfolio(
            moments.mu,
            moments.sigma,
            k=(10, 15),
            risk_aversion=10,
            min_weight=0.02,
            max_weight=0.15,
            holdings=holdings,
            costs=COST / YEARS_HELD,
            max_turnover=None if holdings is None else 0.15,
        )
        portfolios.append(portfolio)

        # Prices move the weights, and the next quarter trades from where they end up.
        grown = pd.Series(portfolio.weights, moments.mu.index) * prices.iloc[week + QUARTER] / prices.iloc[week]
        holdings, paid = grown / grown.sum(), portfolio.trading_cost * YEARS_HELD
        trades = "bought in" if portfolio.turnover is None else f"turnover {portfolio.turnover:.1%}"
        print(
            f"{prices.index[week]:%Y-%m-%d}  {len(portfolio.selected)} names, {trades}, costs {paid:.3%}, "
            f"then a return of {(1 - paid) * grown.sum() - 1:.1%}"
        )
    return portfolios


if __name__ == "__main__":
    main()
