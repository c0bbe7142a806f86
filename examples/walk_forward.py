"""A walk-forward test of five-stock portfolios, on the daily prices of 20 S&P 500 stocks that ship inside skfolio.

Each quarter, a strategy sees the last two years, and holds its choice through the next quarter. The 20 stocks were
picked with hindsight, so the returns flatter every strategy: compare the rows with each other only.
"""

import argparse

import pandas as pd
from skfolio.datasets import load_sp500_dataset
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.moments import LedoitWolf
from skfolio.optimization import EqualWeighted
from skfolio.preprocessing import prices_to_returns
from skfolio.prior import EmpiricalPrior

from temperwalk.integrations.skfolio import ExactKOptimization

TRAIN_DAYS, TEST_DAYS = 504, 63
# skfolio charges this rate on every day of a fold, so 0.1% of each trade is spread over the days it is held.
CHARGES = {"transaction_costs": 0.001 / TEST_DAYS}
SECTORS = {  # model-labelled
    "technology": "AAPL AMD MSFT",
    "finance": "BAC JPM",
    "retail": "BBY HD",
    "energy": "CVX RRC XOM",
    "industry": "GE",
    "health": "JNJ LLY MRK PFE UNH",
    "staples": "KO PEP PG WMT",
}


def strategies():
    groups = {stock: sector for sector, stocks in SECTORS.items() for stock in stocks.split()}
    prior = EmpiricalPrior(covariance_estimator=LedoitWolf())

    def five(**options):
        return ExactKOptimization(k=5, prior_estimator=prior, portfolio_params=CHARGES, **options)

    return {
        "all 20": EqualWeighted(portfolio_params=CHARGES),
        "any five": five(risk_aversion=5),
        "one swap a quarter": five(risk_aversion=5, max_replacements=1),
        "one from a sector": five(risk_aversion=5, groups=groups, max_per_group=1),
        "least variance, 10% to 35%": five(min_variance=True, min_weight=0.10, max_weight=0.35),
    }


def summary(path):
    last = path[-1]
    return {
        "return": f"{path.annualized_mean:.1%}",
        "volatility": f"{path.annualized_standard_deviation:.1%}",
        "turnover a quarter": f"{path.turnover.iloc[1:].mean():.0%}",  # The first fold only buys in.
        "last held": " ".join(last.nonzero_assets) if len(last.nonzero_assets) < last.n_assets else "all",
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=2016, choices=range(1990, 2021), metavar="YEAR")
    returns = prices_to_returns(load_sp500_dataset().loc[str(parser.parse_args(arguments).start) :])
    folds = WalkForward(train_size=TRAIN_DAYS, test_size=TEST_DAYS)
    paths = {name: cross_val_predict(strategy, returns, cv=folds) for name, strategy in strategies().items()}
    print(pd.DataFrame({name: summary(path) for name, path in paths.items()}).T.to_string())
    return paths


if __name__ == "__main__":
    main()
