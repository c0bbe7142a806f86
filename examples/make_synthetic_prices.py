"""Write synthetic_prices.csv: three years of invented weekly prices for 80 invented assets.

Log returns are a drift, a market factor, one of eight sector factors, and noise.
"""

from pathlib import Path

import numpy as np

ASSETS, SECTORS, WEEKS = 80, 8, 156


def synthetic_prices() -> str:
    rng = np.random.default_rng(2024)
    market = rng.normal(0, 0.018, (WEEKS, 1)) * rng.uniform(0.4, 1.4, ASSETS)
    sectors = rng.normal(0, 0.015, (WEEKS, SECTORS))[:, np.arange(ASSETS) % SECTORS]
    noise = rng.normal(0, 1, (WEEKS, ASSETS)) * rng.uniform(0.012, 0.035, ASSETS)
    log_returns = rng.uniform(0.0005, 0.003, ASSETS) + market + sectors + noise
    prices = rng.uniform(20, 90, ASSETS) * np.exp(np.vstack([np.zeros(ASSETS), log_returns]).cumsum(axis=0))
    dates = np.datetime64("2021-01-08") + 7 * np.arange(WEEKS + 1)
    lines = [
        "# Synthetic prices from make_synthetic_prices.py. This is not market data.",
        ",".join(["Date", *(f"SYN{i:02d}" for i in range(1, ASSETS + 1))]),
        *(",".join([str(date), *(f"{price:.2f}" for price in row)]) for date, row in zip(dates, prices, strict=True)),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("synthetic_prices.csv").write_text(synthetic_prices(), encoding="utf-8")
