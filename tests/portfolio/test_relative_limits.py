"""Limits that are measured from the benchmark, against bounds that are worked out here."""

import numpy as np
import pytest

import temperwalk as tw

NAMES = list("ABCDEF")
MU = dict(zip(NAMES, [0.14, 0.13, 0.11, 0.09, 0.08, 0.05], strict=True))
SIGMA = 0.01 + np.diag([0.06, 0.05, 0.04, 0.03, 0.02, 0.01])
SECTORS = dict(zip(NAMES, ["Tech", "Tech", "Banks", "Banks", "Oil", "Oil"], strict=True))
SCORES = dict(zip(NAMES, [55, 60, 65, 75, 70, 90], strict=True))
INDEX = dict(zip(NAMES, [0.3, 0.2, 0.2, 0.1, 0.1, 0.1], strict=True))
FUND = {"k": 4, "min_weight": 0.05, "risk_aversion": 1, "benchmark": INDEX}


def readings(limit, weights, **options):
    problem = tw.fund_problem(MU, SIGMA, **FUND | options, constraints=[limit])
    return {each.name: each for each in problem.readings(np.array(weights))}


def test_relative_limits_give_the_portfolio_of_their_absolute_bounds():
    relative = [tw.GroupWeight(SECTORS, -0.03, 0.03, relative=True), tw.Exposure(SCORES, 2, relative=True)]
    lower, upper = {"Tech": 0.47, "Banks": 0.27, "Oil": 0.17}, {"Tech": 0.53, "Banks": 0.33, "Oil": 0.23}
    absolute = [tw.GroupWeight(SECTORS, lower, upper), tw.Exposure(SCORES, 67)]
    found, expected, free = (
        tw.select_portfolio(MU, SIGMA, **FUND, constraints=limits, engine="python")
        for limits in (relative, absolute, [])
    )
    assert found.weights == pytest.approx(expected.weights)
    assert found.objective > free.objective + 1e-4


def test_a_reading_has_the_relative_value_and_the_bounds_as_given():
    found = readings(tw.GroupWeight(SECTORS, -0.03, 0, relative=True), [0.48, 0, 0.2, 0.12, 0.2, 0], exclude="B")
    tech, banks = found["GroupWeight: Tech"], found["GroupWeight: Banks"]
    assert (tech.value, tech.lower, tech.upper, tech.kept) == (pytest.approx(-0.02), -0.03, 0, True)
    assert (banks.slack, banks.kept) == (pytest.approx(-0.02), False)


def test_a_dropped_name_counts_in_the_benchmark_where_it_has_a_value():
    options = {"benchmark": {"A": 0.4, "C": 0.4, "X": 0.2}, "dropped": ["X"]}
    weights = [0.5, 0, 0.5, 0, 0, 0]
    for limit, name, value in (
        (tw.GroupWeight(SECTORS | {"x": "tech"}, -0.03, relative=True), "GroupWeight: Tech", -0.1),
        (tw.GroupWeight(SECTORS, -0.03, relative=True), "GroupWeight: Tech", 0),
        (tw.Exposure(SCORES | {"X": 10}, 0, relative=True), "Exposure", 10),
        (tw.Exposure(SCORES | {"X": None}, 0, relative=True), "Exposure", 0),
    ):
        with pytest.warns(UserWarning, match="no data"):
            assert readings(limit, weights, **options)[name].value == pytest.approx(value)


@pytest.mark.parametrize(("kind", "values"), [(tw.GroupWeight, SECTORS), (tw.Exposure, SCORES)])
def test_a_relative_limit_needs_a_benchmark_that_it_covers(kind, values):
    limit = kind(values, -0.03, 0.03, relative=True)
    tw.fund_problem(MU, SIGMA, **FUND, constraints=[limit])
    with pytest.raises(ValueError, match="relative, so it needs a benchmark"):
        tw.select_portfolio(MU, SIGMA, 3, constraints=[limit])
    with pytest.raises(ValueError, match="relative, so it needs a benchmark"):
        tw.ExactKPortfolioModel(MU, SIGMA, 1.0, 3, constraints=[limit])
    partial = kind({name: values[name] for name in NAMES[1:]}, -0.03, 0.03, relative=True)
    with pytest.raises(ValueError, match="'A', which the benchmark holds"):
        tw.fund_problem(MU, SIGMA, **FUND, exclude="A", constraints=[partial])


def test_a_subclass_with_its_own_violation_is_measured_from_the_benchmark():
    class NotF(tw.Exposure):
        def violation(self, members):
            return super().violation(members) + (members[-1] == 5)

    limit = NotF(SCORES, 7, relative=True)  # Without F, only D and E have a mean score of 72 or more.
    assert tw.select_portfolio(MU, SIGMA, 2, benchmark=INDEX, constraints=[limit]).selected == ["D", "E"]


def test_a_clash_is_stated_in_relative_terms():
    with pytest.raises(ValueError, match=r"less the benchmark's is at most 22 .* has to be 24 or more"):
        tw.select_portfolio(MU, SIGMA, **FUND, constraints=[tw.Exposure(SCORES, 24, relative=True)])


def test_bounds_of_0_and_1_hold_for_a_net_weight():
    found = readings(tw.GroupWeight(SECTORS, 0, 1), [0.6, 0.5, -0.2, 0, 0.1, 0], short=tw.ShortSide(1))
    assert [found[f"GroupWeight: {name}"].kept for name in ("Tech", "Banks", "Oil")] == [False, False, True]
    assert not readings(tw.GroupWeight(SECTORS, 0, 1), [0.6, 0.5, 0.1, 0, 0.1, 0], budget=1.3)["GroupWeight: Tech"].kept


def test_a_benchmark_may_be_dollar_neutral():
    options = {"benchmark": {"A": 0.5, "F": -0.5}, "budget": 0, "short": tw.ShortSide(1)}
    found = readings(tw.Exposure(SCORES, 0, relative=True), [0, 0.5, 0, 0, 0, -0.5], **options)
    assert found["Exposure"].value == pytest.approx(2.5)


def test_a_negative_bound_in_per_cent_is_refused():
    with pytest.raises(ValueError, match="share of the portfolio, not -3"):
        readings(tw.GroupWeight(SECTORS, -3, relative=True), np.zeros(6))
