"""Write synthetic_prices.csv: three years of invented weekly prices for 80 invented assets.

Log returns are a drift, a market factor, one of eight sector factors, and noise. Beside it go an index of those assets,
a table of their attributes, a statement of holdings and a factor model, all invented too.
"""

from pathlib import Path

import numpy as np

ASSETS, SECTORS, WEEKS = 80, 8, 156
SECTOR_NAMES = ("Tech", "Energy", "Health", "Banks", "Retail", "Mining", "Media", "Utilities")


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


def synthetic_files() -> dict[str, str]:
    """Return the text of each file, by its name."""
    header, *rows = (line.split(",") for line in synthetic_prices().splitlines()[1:])
    names, prices = header[1:], np.array([row[1:] for row in rows], float)
    rng = np.random.default_rng(2025)
    values = prices * rng.lognormal(0, 0.7, ASSETS)
    index, weights = 1000 * values.sum(axis=1) / values[0].sum(), values[-1] / values[-1].sum()
    returns = prices[1:] / prices[:-1] - 1
    market = index[1:] / index[:-1] - 1
    betas = np.cov(returns.T, market)[-1, :-1] / market.var(ddof=1)
    specific = 52 * (returns - np.outer(market, betas)).var(axis=0, ddof=1)
    attributes = {
        "Ticker": names,
        "Sector": [SECTOR_NAMES[i % SECTORS] for i in range(ASSETS)],
        "Country": rng.choice(["US", "UK", "JP", "DE"], ASSETS),
        "ESG": rng.integers(40, 95, ASSETS),
        "Beta": [f"{beta:.2f}" for beta in betas],
        "Cap (%)": rng.choice([10, 15, 20], ASSETS),
        "Cost (bps)": rng.integers(5, 30, ASSETS),
        "Index weight (%)": [f"{100 * weight:.3f}" for weight in weights],
        "Forecast": [
            f"{0.03 + 0.05 * beta + noise:.4f}" for beta, noise in zip(betas, rng.normal(0, 0.02, ASSETS), strict=True)
        ],
    }
    loadings = {"Ticker": names, "Market": [f"{beta * market.std(ddof=1) * 52**0.5:.4f}" for beta in betas]}
    loadings["Specific"] = [f"{variance:.5f}" for variance in specific]
    holdings = {"Ticker": names[:10], "Quantity": [round(100_000 / price) for price in prices[-1, :10]]}
    tables = {
        "index": {"Date": [row[0] for row in rows], "INDEX": [f"{level:.2f}" for level in index]},
        "attributes": attributes,
        "loadings": loadings,
        "holdings": holdings,
    }
    texts = {f"synthetic_{name}.csv": _csv(columns) for name, columns in tables.items()}
    return {"synthetic_prices.csv": synthetic_prices()} | texts


def _csv(columns: dict) -> str:
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "# Invented by make_synthetic_prices.py.\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


if __name__ == "__main__":
    for name, text in synthetic_files().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
