"""Order lists, against accounts kept apart from them."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.portfolio import order_list


def problem_of(names="ABC", k=(1, 99), **options):
    return tw.fund_problem(dict.fromkeys(names, 0.1), np.eye(len(names)), k, **{"min_weight": 0.001} | options)


def trades(orders):
    return [(row["asset"], row["side"], row["shares"]) for row in orders.rows]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.integers(2, 12), st.sampled_from([0, 0.002, 0.3]), st.sampled_from([3, 100, 10**6]))
def test_the_accounts_balance_and_no_affordable_share_is_nearer(seed, n, rate, size):
    rng = np.random.default_rng(seed)
    prices = np.round(10 ** rng.uniform(-1, 3, n), 2)
    before = rng.integers(0, size, n) * (rng.random(n) < 0.7)
    capital = before @ prices + (rng.choice([0, 500.0]) if before.any() else 1000.0)
    held, same = before * prices / capital, rng.random(n) < 0.3
    same[0] = False
    fresh = rng.random(n) * ~same * ((rng.random(n) < 0.7) | (np.arange(n) == 0))
    target = held * same + fresh / fresh.sum() * max(1 - held @ same, 0)
    names = [f"S{i}" for i in range(n)]
    problem = problem_of(names, holdings=dict(zip(names, held, strict=True)), costs=rate)
    orders = order_list(problem, target, prices, capital)

    after, cash = before.copy(), capital - before @ prices
    for row in orders.rows:
        i, sign = names.index(row["asset"]), {"buy": 1, "sell": -1}[row["side"]]
        assert type(row["shares"]) is int and row["shares"] > 0
        assert sign == np.sign(target[i] - held[i])
        after[i] += sign * row["shares"]
        cash -= (sign + rate) * row["shares"] * prices[i]
        assert (row["shares_before"], row["shares_after"]) == (before[i], after[i])
    assert cash >= -1e-12 * capital and orders.cash >= 0
    assert orders.cash == pytest.approx(cash, abs=1e-12 * capital)
    assert orders.cost == pytest.approx(rate * np.abs(after - before) @ prices)
    assert orders.weights == pytest.approx(after * prices / (after @ prices + cash))
    assert (after >= 0).all() and not after[target == 0].any()
    short = target * capital * (1 - rate * np.abs(target - held).sum()) - after * prices
    free = (target > held + 1e-9) | ((after < before) & (target > 0))
    assert not (free & (short > 0.5001 * prices) & (prices * (1 + rate) < cash)).any()
    assert not ((after > before) & (short < -0.5001 * prices)).any()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6))
def test_rounded_holdings_never_overspend(seed):
    rng = np.random.default_rng(seed)
    held, prices = rng.dirichlet(np.ones(3)) * 1.009, rng.uniform(1, 400, 3)
    problem = problem_of(holdings=held, costs=0.01)
    orders = order_list(problem, rng.dirichlet(np.ones(3)), prices, 1000)
    assert orders.weights.sum() * (1000 - orders.cost) + orders.cash + orders.cost == pytest.approx(1000)
    assert order_list(problem_of(holdings=held / 1.009), held / 1.009, prices, 1000).rows == []


def test_at_one_price_it_is_the_nearest_of_all_lists():
    for target in np.random.default_rng(0).dirichlet(np.ones(3), 20):
        lists = np.array([each for each in itertools.product(range(11), repeat=3) if sum(each) <= 10]) * 0.095
        nearest = lists[((lists - target) ** 2).sum(axis=1).argmin()]
        assert order_list(problem_of(), target, [95, 95, 95], 1000).weights == pytest.approx(nearest)


def test_a_dear_share_leaves_the_cheap_ones_their_weight():
    orders = order_list(problem_of(), [0.4, 0.3, 0.3], [700_000, 0.01, 0.02], 1e6)
    assert trades(orders) == [("B", "buy", 30_000_000), ("C", "buy", 15_000_000)]
    assert [each.name for each in orders.broken] == ["A rounds to no shares"]


def test_holdings_outside_the_universe_are_sold():
    problem = problem_of(holdings={"A": 0.5, "X": 0.3, "Y": 0.2}, dropped=["X", "Y"], costs=0.01)
    orders = order_list(problem, {"A": 0.5, "B": 0.5}, {"B": 10, "x": 30}, 1000)
    assert trades(orders) == [("X", "sell", 10), ("Y", "sell", None), ("B", "buy", 49)]
    assert [row["value"] for row in orders.rows] == pytest.approx([300, 200, 490])
    assert (orders.cost, orders.cash) == pytest.approx((9.9, 0.1))


def test_it_names_the_limits_that_rounding_breaks():
    problem = problem_of(k=3, max_weight=0.4)
    assert order_list(problem, [0.4, 0.4, 0.2], [10, 10, 10], 1000).broken == []
    broken = order_list(problem, [0.4, 0.4, 0.2], [70, 10, 900], 1000).broken
    assert [(each.name, each.value) for each in broken] == [
        ("k", 2),
        ("max_weight", 0.42),
        ("C rounds to no shares", 0),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"capital": 0}, "capital"),
        ({"capital": 1e30}, "shares at 1"),
        ({"prices": {"A": 1}}, "no positive price for 'B'"),
        ({"prices": [1, 0, 1]}, "no positive price for 'B'"),
        ({"prices": [1, -1, 1]}, r"prices\['B'\]"),
        ({"prices": 3}, "a price for each"),
        ({"weights": [50, 50, 0]}, "sum to 1"),
        ({"weights": {"A": 0.5, "Z": 0.5}}, "'Z'"),
        ({"problem": problem_of(holdings=["A", "B"])}, "holdings as weights"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        order_list(**{"problem": problem_of(), "weights": [0.5, 0.5, 0], "prices": [1, 1, 1], "capital": 99} | change)
