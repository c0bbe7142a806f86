"""The parameters that the estimator shares with skfolio's MeanRisk, against MeanRisk on every set of assets."""

import itertools

import numpy as np
import pytest
from skfolio.datasets import load_factors_dataset, load_sp500_dataset, load_sp500_index
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.moments import EWCovariance, EWMu
from skfolio.optimization import BenchmarkTracker, MeanRisk, ObjectiveFunction
from skfolio.preprocessing import prices_to_returns
from skfolio.prior import EmpiricalPrior, TimeSeriesFactorModel

import temperwalk as tw
from temperwalk.integrations import skfolio as integration
from temperwalk.integrations.skfolio import ExactKOptimization

X = prices_to_returns(load_sp500_dataset()).loc["2021":, ["AAPL", "JPM", "KO", "LLY", "XOM"]]
INDEX = prices_to_returns(load_sp500_index()).loc[X.index]
GROUPS = {
    "AAPL": ["west", "growth"],
    "JPM": ["east", "value"],
    "KO": ["east", "staple"],
    "LLY": ["east", "growth"],
    "XOM": ["west", "value"],
}
OLD = {"AAPL": 0.5, "JPM": 0.3, "KO": 0.2}
TARGET = {"AAPL": 0.4, "JPM": 0.25, "KO": 0.05, "LLY": 0.1, "XOM": 0.2}
UTILITY = {"objective_function": ObjectiveFunction.MAXIMIZE_UTILITY, "risk_aversion": 8}
RETURN = {"objective_function": ObjectiveFunction.MAXIMIZE_RETURN}
RATIO = {"objective_function": ObjectiveFunction.MAXIMIZE_RATIO}
NAN_PRIOR = EmpiricalPrior(mu_estimator=EWMu(half_life=200), covariance_estimator=EWCovariance(half_life=200))


def best_of_mean_risk(options, size=3, returns=X, y=None, peer=MeanRisk, allowed=lambda names: True, **metadata):
    """A convex solver on each set of `size` assets, which covers the smaller sets too, needs no integer solver."""
    fits = []
    for names in filter(allowed, itertools.combinations(returns.dropna(axis=1).columns, size)):
        caps = {name: options.get("max_weights", {}).get(name, 1) * (name in names) for name in returns.columns}
        model = peer(**options | {"max_weights": caps}, scale_objective=1e3, scale_constraints=10)
        try:
            fits.append(model.fit(returns, y, **metadata))
        except Exception as error:
            if "Solver 'CLARABEL' failed" not in str(error):
                raise
    maximises = options.get("objective_function") in (UTILITY["objective_function"], RETURN["objective_function"])
    return (max if maximises else min)(fits, key=lambda fit: fit.problem_values_["objective"]).weights_


@pytest.mark.parametrize(
    "options",
    [
        {"min_return": 1.3e-3, "management_fees": {"XOM": 3e-4}},
        {
            "objective_function": ObjectiveFunction.MAXIMIZE_UTILITY,
            "min_weights": {"JPM": 0.1},
            "max_weights": {"XOM": 0.6},
        },
        UTILITY
        | {"previous_weights": OLD, "transaction_costs": {"AAPL": 8e-4, "JPM": 1e-4, "KO": 0, "LLY": 0, "XOM": 2e-4}},
        UTILITY | {"previous_weights": OLD, "max_turnover": 0.35},
        RETURN | {"max_standard_deviation": 0.012},
        RETURN | {"target_weights": TARGET, "max_standard_deviation": 0.006},
        RETURN | {"max_tracking_error": 0.008},
        RATIO | {"risk_free_rate": 3e-4, "previous_weights": {"KO": 0.6, "GE": 0.4}, "transaction_costs": 2e-4},
        {"target_weights": TARGET, "previous_weights": OLD, "transaction_costs": 1e-3},
        {"groups": GROUPS, "linear_constraints": ["west >= 0.8 * east", "value == 0.3", "KO <= 0.4"]},
    ],
    ids=" ".join,
)
def test_shared_parameters_mean_what_they_do_in_mean_risk(options):
    model = ExactKOptimization(cardinality=3, **options).fit(X, INDEX)
    assert model.weights_ == pytest.approx(best_of_mean_risk(options, y=INDEX), abs=3e-4)


def test_counts_and_thresholds_agree_with_mean_risk_under_scip():
    options = RETURN | {"cardinality": 4, "threshold_long": 0.2, "max_weights": 0.45, "groups": GROUPS}
    options |= {"group_cardinalities": {"growth": 1, "west": 1}}
    peer = MeanRisk(**options, solver="SCIP", scale_objective=1e3).fit(X)
    assert ExactKOptimization(**options).fit(X).weights_ == pytest.approx(peer.weights_, abs=1e-6)


def test_tracking_agrees_with_the_benchmark_tracker():
    expected = best_of_mean_risk({}, y=INDEX, peer=lambda **options: BenchmarkTracker(**options))
    model = ExactKOptimization(cardinality=3, track=True).fit(X, INDEX)
    assert model.weights_ == pytest.approx(expected, abs=3e-4)
    assert model.selection_.volatility == pytest.approx((X @ model.weights_ - INDEX.iloc[:, 0]).std())


def test_a_factor_prior_stays_in_factors_and_its_factors_can_be_limited(monkeypatch):
    def select(mu, sigma, *others, **options):
        assert isinstance(sigma, tw.FactorCovariance)
        return tw.select_portfolio(mu, sigma, *others, **options)

    monkeypatch.setattr(integration, "select_portfolio", select)
    factors = prices_to_returns(load_factors_dataset()).loc[X.index]
    options = {"prior_estimator": TimeSeriesFactorModel(), "linear_constraints": ["VLUE >= 0.4"]}
    model = ExactKOptimization(cardinality=3, **options).fit(X, factors=factors)
    assert model.weights_ == pytest.approx(best_of_mean_risk(options, factors=factors), abs=3e-4)
    loadings = model.prior_estimator_.return_distribution_.factor_model.loading_matrix
    assert model.weights_ @ loadings[:, list(factors).index("VLUE")] == pytest.approx(0.4)


def test_an_asset_without_moments_shifts_no_limit():
    gappy, scores = X.assign(JPM=np.nan), np.array([3.0, 9, 1, 2, 5])
    shared = UTILITY | {"prior_estimator": NAN_PRIOR, "previous_weights": OLD, "transaction_costs": 1e-4}
    model = ExactKOptimization(cardinality=3, constraints=tw.Exposure(scores, upper=2), **shared).fit(gappy)
    matrix = {"left_inequality": [scores], "right_inequality": [2]}
    assert model.weights_ == pytest.approx(best_of_mean_risk(shared | matrix, returns=gappy), abs=3e-4)
    assert scores @ model.weights_ == pytest.approx(2)


def least_variance(sizes, allowed):
    sets = [each for size in sizes for each in itertools.combinations(X.columns, size)]
    return min(filter(allowed, (X.columns.isin(each) / len(each) for each in sets)), key=lambda w: w @ X.cov() @ w)


@pytest.mark.parametrize(
    "groups",
    [GROUPS, np.array(list(GROUPS.values())).T, [list(level) for level in zip(*GROUPS.values(), strict=True)]],
    ids=["dict", "array", "lists"],
)
@pytest.mark.parametrize("option", ["max_per_group", "group_cardinalities"])
def test_groups_have_any_number_of_levels(groups, option):
    model = ExactKOptimization((2, 4), min_variance=True, groups=groups, **{option: {"east": 1, "value": 0}})
    assert model.fit(X).weights_ == pytest.approx(least_variance([2, 3, 4], lambda w: w[1] + w[4] + w[2] * w[3] == 0))


def test_one_level_in_lists_is_the_same_as_bare_groups():
    bare, listed = ({name: path[part] for name, path in GROUPS.items()} for part in (0, slice(1)))
    first, second = (ExactKOptimization(2, groups=groups, max_per_group=1).fit(X) for groups in (bare, listed))
    assert first.selection_.selected == second.selection_.selected
    assert {bare[name] for name in second.selection_.selected} == {"east", "west"}


def test_equal_weights_keep_each_assets_turnover_and_a_net_return():
    old = X.columns.map(lambda name: OLD.get(name, 0.0)).to_numpy()
    model = ExactKOptimization(3, min_variance=True, previous_weights=old, max_turnover=0.34)
    assert model.fit(X).weights_ == pytest.approx(least_variance([3], lambda w: abs(w - old).max() <= 0.34))
    model = ExactKOptimization(3, previous_weights=old, transaction_costs=3e-4, min_return=8e-4).fit(X)
    assert model.weights_ == pytest.approx(
        least_variance([3], lambda w: X.mean() @ w - 3e-4 * abs(w - old).sum() >= 8e-4)
    )
    assert model.selection_.expected_return == pytest.approx(model.predict(X).mean)


@pytest.mark.parametrize("returns", [X, X.to_numpy()], ids=["names", "array"])
def test_a_walk_forward_test_passes_on_the_weights_that_limit_turnover(returns):
    def path(**options):
        model = ExactKOptimization(cardinality=3, **UTILITY, **options)
        return cross_val_predict(model, returns, cv=WalkForward(train_size=100, test_size=100))

    free, total = path(), path(max_total_turnover=0.3, transaction_costs=1e-5)
    assert total[0].turnover == pytest.approx(1)
    assert max(total.turnover.iloc[1:]) == pytest.approx(0.3)
    assert max(free.turnover.iloc[1:]) > 0.5
    start = [0.5, 0.3, 0.2, 0, 0]
    each = path(max_turnover=0.2, previous_weights=np.array(start))
    before = [start, *(fold.ending_weights for fold in each[:-1])]
    assert abs(np.array([fold.weights for fold in each]) - before).max() == pytest.approx(0.2)


def test_a_limit_on_a_dropped_asset_still_binds_the_others():
    options = {"cardinality": 3, "linear_constraints": ["KO + GE <= 0.1"], "max_weights": {"GE": 0.5}}
    assert ExactKOptimization(**options, universe=["GE"]).fit(X).weights_[2] <= 0.1 + 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "either k"),
        ({"cardinality": None}, "either k"),
        ({"min_weights": -2}, "at least -1"),
        ({"budget": None}, "fixed sum"),
        ({"max_long": 0.9}, "under the budget"),
        ({"min_weights": -1, "threshold_short": 0.1}, "0 or less"),
        ({"min_weights": -1, "max_turnover": 0.5}, "can't be combined with shorts"),
        ({"short": tw.ShortSide(1, 0.2), "max_short": 0.2}, "give one"),
        ({"min_weights": 0.1}, "use threshold_long"),
        ({"max_weights": {"APPL": 0.1}}, "nearest is 'AAPL'"),
        ({"objective_function": "ratio"}, "ObjectiveFunction"),
        (RATIO | {"risk_aversion": 2}, "neither risk_aversion"),
        (RATIO | {"min_variance": True}, "two objectives"),
        (RATIO | {"target_weights": TARGET}, "can't take target_weights"),
        ({"target_weights": {"KO": 0.5}}, "target_weights must sum to 1"),
        ({"max_tracking_error": 0.01}, "MAXIMIZE_RETURN"),
        (RETURN | {"max_tracking_error": 0.01}, "needs the index's returns"),
        ({"min_return": [1e-4, 2e-4]}, "min_return"),
        ({"min_return": 1e-4, "transaction_costs": 1e-4}, "net of transaction_costs"),
        (UTILITY | {"transaction_costs": 1e-4, "previous_weights": {"KO": -0.5}}, "previous_weights that are at least"),
        ({"max_turnover": 0.2}, "also binds when nothing is held"),
        ({"max_turnover": 0.2, "previous_weights": OLD, "exclude": "AAPL"}, "keeps 'AAPL' between 0.3 and 0.7"),
        ({"max_turnover": 0.1, "previous_weights": 0.2}, "more than 3 assets"),
        ({"max_total_turnover": 30}, "max_total_turnover"),
        ({"groups": GROUPS, "linear_constraints": ["wets <= 0.3"]}, "wets"),
        ({"linear_constraints": ["KO < 0.3"]}, "can't be read"),
        ({"groups": GROUPS, "group_cardinalities": {"wets": 1}}, "wets"),
        ({"groups": GROUPS, "max_per_group": {"wets": 1}}, "nearest is 'west'"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ExactKOptimization(**{"cardinality": 3} | options).fit(X)


@pytest.mark.parametrize(
    ("y", "message"), [(INDEX[::-1], "same dates"), (INDEX[1:], "each of"), (100 * INDEX, "y must")]
)
def test_an_index_has_to_match_the_returns(y, message):
    with pytest.raises(ValueError, match=message):
        ExactKOptimization(3, track=True).fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"max_short": 0.3},
        {"max_long": 1.0},
        {"max_long": 0.8, "budget": 0.0},
        {"budget": 0.5, "threshold_long": 0.3, "threshold_short": -0.35, "min_weights": {"AAPL": -0.4, "JPM": -0.4}},
        {"max_short": 0.3, "previous_weights": np.array([0.7, 0.5, 0, -0.2, 0]), "transaction_costs": 2e-4},
    ],
    ids=" ".join,
)
def test_shorts_agree_with_mean_risk_under_scip(options):
    options = RETURN | {"cardinality": 3, "min_weights": -0.45, "max_weights": 0.7} | options
    peer = MeanRisk(**options, solver="SCIP", scale_objective=1e3).fit(X)
    assert ExactKOptimization(**options).fit(X).weights_ == pytest.approx(peer.weights_, abs=1e-5)


def test_a_short_side_and_a_concentration_follow_the_columns_that_have_moments():
    short = tw.ShortSide(1, 0.2, max_weight=[0, 0.3, 0, 0.3, 0])
    limits = {"short": short, "min_weight": 0.05, "constraints": tw.Concentration(0.35, 0.5)}
    gappy = X.copy()
    gappy.iloc[:, 1] = np.nan
    weights = ExactKOptimization(3, **limits, **UTILITY, prior_estimator=NAN_PRIOR).fit(gappy).weights_
    assert weights[[1, 3]] == pytest.approx([0, -0.2])
    assert np.sort(weights)[2:] == pytest.approx([0.35, 0.35, 0.5])


@pytest.mark.parametrize("fees", [{"management_fees": 1e-5}, {"portfolio_params": {"management_fees": 1e-5}}])
def test_borrowing_is_charged_to_the_returns_and_does_not_sway_the_least_risk(fees):
    rates = dict(zip(X.columns, [1e-3, 2e-4, 3e-4, 4e-4, 5e-4], strict=True))
    sides = [tw.ShortSide(1, (0.1, 0.3), min_weight=0.1, borrow_cost=each) for each in (None, rates)]
    least_risk = {"objective_function": ObjectiveFunction.MINIMIZE_RISK, "min_weight": 0.05}
    free, charged = (ExactKOptimization(2, short=side, **least_risk, **fees).fit(X) for side in sides)
    weights = charged.weights_
    assert weights == pytest.approx(free.weights_)
    borrowing = np.maximum(-weights, 0) @ list(rates.values())
    assert charged.predict(X).returns == pytest.approx(X.to_numpy() @ weights - 1e-5 - borrowing)


def test_limits_on_trades_hold_from_fold_to_fold():
    model = ExactKOptimization(cardinality=3, **UTILITY, min_trade=0.1, max_trades=2)
    folds = cross_val_predict(model, X, cv=WalkForward(train_size=100, test_size=100))
    trades = abs(np.array([fold.weights for fold in folds[1:]]) - [fold.ending_weights for fold in folds[:-1]])
    assert (trades > 1e-8).sum(axis=1).max() == 2
    assert trades[trades > 1e-8].min() >= 0.1 - 1e-8
