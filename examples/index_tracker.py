"""Follow an index of 80 synthetic stocks with 10 to 15 of them, and see how that holds up on later dates."""

from pathlib import Path

import pandas as pd

import temperwalk as tw

PRICES, FITTED_WEEKS = Path(__file__).with_name("synthetic_prices.csv"), 104


def main():
    prices = tw.read_prices(PRICES)
    sectors = {name: f"sector {place % 8 + 1}" for place, name in enumerate(prices.columns)}
    prices["INDEX"] = prices.mean(axis=1)  # weighted by price, like the Dow
    moments = tw.sample_moments(prices.iloc[: FITTED_WEEKS + 1], keep="INDEX")

    # The index is one more asset, which is the whole benchmark and is never bought.
    tracker = tw.select_portfolio(
        moments.mu,
        moments.sigma,
        k=(10, 15),
        min_variance=True,
        benchmark={"INDEX": 1},
        exclude="INDEX",
        min_weight=0.03,
        max_weight=0.12,
        constraints=tw.GroupWeight(sectors, lower=0.08, upper=0.16),
    )

    weights = pd.Series(tracker.weights, moments.mu.index)
    later = prices.pct_change().iloc[FITTED_WEEKS + 1 :]
    later_error = (later @ weights - later["INDEX"]).std() * moments.periods_per_year**0.5
    print(weights[tracker.selected].map("{:.1%}".format).to_string())
    print(f"Tracking error: {tracker.tracking_error:.2%} on the fitted weeks, {later_error:.2%} on the later ones")
    return tracker


if __name__ == "__main__":
    main()
