"""A fund's own check of a list of orders. It reads the mandate's keywords, and calls nothing of the product."""

import numpy as np

SIGNS = {"buy": 1, "buy to cover": 1, "sell": -1, "sell short": -1}
ROUNDING = 1e-9


def executed(before, rows, lots):
    """Return the shares after the orders, whose assets are numbers. Each order is in lots, or closes a position."""
    after = np.array(before, float)
    for order in rows:
        i = order["asset"]
        start = after[i]
        after[i] += SIGNS[order["side"]] * order["shares"]
        assert type(order["shares"]) is int and order["shares"] > 0
        assert (order["shares_before"], order["shares_after"]) == (start, after[i])
        assert order["shares"] % np.broadcast_to(lots, len(after))[i] == 0 or after[i] == 0
        assert start * after[i] >= 0 and (start + after[i] < 0) == (order["side"] in ("sell short", "buy to cover"))
    return after


def breaches(fund, account, before, rows, after_costs=True):
    """Return the limits that the orders break, with weights as shares of the capital after costs, or before them."""
    return broken_by(fund, account, before, executed(before, rows, account["lots"]), after_costs)


def broken_by(fund, account, before, after, after_costs):
    prices, capital = np.asarray(account["prices"]), account["capital"]
    trades = np.abs(after - before) * prices / capital
    cost = fund.get("costs", 0) * trades.sum()
    weights = after * prices / capital / (1 - cost * after_costs)
    lot = account["lots"] * prices / capital * (after != 0)
    longs, shorts = weights[weights > 0], -weights[weights < 0]
    benchmark = fund.get("benchmark", np.zeros(len(prices)))
    broken = []

    def check(name, values, lower=None, upper=None, coefficients=None):
        margin = ROUNDING
        if lower == upper and lower is not None and coefficients is not None:  # It is kept to within a lot.
            margin += np.abs(coefficients * lot).max() + abs(lower) * cost * (not after_costs)
        values = np.atleast_1d(values)
        if (lower is not None and (values < lower - margin).any()) or (
            upper is not None and (values > upper + margin).any()
        ):
            broken.append(name)

    check("cash", 1 - after @ prices / capital - cost, account["cash_buffer"])
    check("k", len(longs), *np.broadcast_to(fund["k"], 2))
    check("weights", longs, fund.get("min_weight"), fund.get("max_weight"))
    check("exclude", np.count_nonzero(after * fund.get("exclude", 0)), upper=0)
    check("min_return", fund["mu"] @ weights, fund.get("min_return"))
    for name, active in ("max_volatility", weights), ("max_tracking_error", weights - benchmark):
        check(name, np.sqrt(active @ fund["sigma"] @ active), upper=fund.get(name))
    check("max_turnover", trades.sum() / 2, upper=fund.get("max_turnover"))
    check("min_trade", trades[trades > 0], fund.get("min_trade"))
    check("max_trades", np.count_nonzero(trades), upper=fund.get("max_trades"))
    if (side := fund.get("short")) is None:
        check("long only", len(shorts), upper=0)
    else:
        check("short k", len(shorts), *np.broadcast_to(side.k, 2))
        check("short weights", shorts, side.min_weight, side.max_weight)
        check("short total", shorts.sum(), *np.broadcast_to(side.total, 2), weights < 0)
        check("short total", shorts.sum(), upper=np.max(side.total))
        if fund.get("budget") == 0:
            check("budget", weights.sum(), 0, 0, 1)
    for limit in fund.get("constraints", ()):
        measured = weights - benchmark * getattr(limit, "relative", False)
        if hasattr(limit, "threshold"):
            check("concentration", longs[longs > limit.threshold + ROUNDING].sum(), upper=limit.max_total)
        elif hasattr(limit, "values"):
            check("exposure", limit.values @ measured, limit.lower, limit.upper, limit.values)
        else:
            for group in np.unique(limit.groups).tolist():
                bounds = (each.get(group) if isinstance(each, dict) else each for each in (limit.lower, limit.upper))
                members = np.equal(limit.groups, group)
                check(f"group {group}", measured[members].sum(), *bounds, members)
    return broken
