"""The reference mandates, as keywords of `select_portfolio`."""

import json

import numpy as np

import temperwalk as tw


def index_returns(data, name):
    """Return the weekly returns of an OR-Library tracking problem, with the index in the first column."""
    count, _, *prices = (data / "orlib" / f"{name}.txt").read_text().split()
    prices = np.array(prices, float).reshape(int(count) + 1, -1).T
    return prices[1:] / prices[:-1] - 1


def stock_returns(data):
    """Return the weekly returns of the 476 stocks."""
    prices = tw.read_prices(data / "prices" / "sp500_weekly.csv").to_numpy()
    return prices[1:] / prices[:-1] - 1


def moments(data, case):
    if case["problem"] == "sp500":
        returns = stock_returns(data)
    else:
        returns = index_returns(data, case["problem"])
        returns = returns[:145, 1:] - returns[:145, :1] if case.get("tracking") else returns[:, 1:]
    returns = returns[:, slice(*case.get("assets", [None]))]
    return 52 * returns.mean(0) * (not case.get("tracking")), 52 * np.cov(returns.T)


def keywords(data, case):
    mu, sigma = moments(data, case)
    options = {"mu": mu, "sigma": sigma, "k": case["k"], "risk_aversion": case["risk_aversion"], "constraints": []}
    for name in "min_weight", "max_weight", "benchmark", "holdings", "costs", "max_turnover":
        if name in case:
            options[name] = np.array(case[name], float) if isinstance(case[name], list) else case[name]
    for name, kind in ("exposures", tw.Exposure), ("group_weights", tw.GroupWeight), ("group_counts", tw.GroupCount):
        for limit in case.get(name, ()):
            values = np.array(limit["values" if kind is tw.Exposure else "groups"])
            options["constraints"].append(kind(values, limit.get("lower"), limit.get("upper")))
    return options


def cases(data):
    return json.loads((data.parent / "reference" / "mandates.json").read_text())


def buy_in(data, name):
    """Return one of Frangioni and Gentile's instances, which allow any number of names."""
    mu, rho, bounds, matrix = (
        np.array((data / "buyin" / f"{name}.{kind}").read_text().split("//")[0].split(), float)
        for kind in ("txt", "rho", "bds", "mat")
    )
    n = int(mu[0])
    floor, cap = bounds.reshape(n, 2).T
    moments = {"mu": mu[1::2], "sigma": matrix[1:].reshape(n, n)}
    return moments | {"k": (1, n), "min_return": rho[0], "min_weight": floor, "max_weight": cap}
