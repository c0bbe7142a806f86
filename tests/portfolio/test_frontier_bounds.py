"""Each point of a frontier has a bound in its own objective's units."""

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk.portfolio.frontiers.sweep import Sweep
from temperwalk.study import comparison_model

HELD = np.repeat([0.25, 0.0], [4, 4])
PROBLEMS = [{}, {"min_weight": 0.1}, {"holdings": HELD, "costs": 0.01}, {"min_weight": 0.1, "benchmark": HELD}]


@pytest.mark.parametrize("options", PROBLEMS)
def test_an_adopted_portfolio_keeps_the_bound_of_its_point(options):
    model = comparison_model(8)
    exact = tw.frontier(model.mu, model.sigma, 3, risk_aversions=[0, 5, np.inf], prove=True, **options)
    problem = tw.fund_problem(model.mu, model.sigma, 3, risk_aversion=1.0, **options)
    assert {"lower_bound", "gap"} <= exact.rows()[0].keys()
    for index, (point, other) in enumerate(zip(exact, (exact[2], exact[0], exact[0]), strict=True)):
        assert point.optimal and 0 <= point.gap <= 1e-6 * abs(point.objective)
        poor = attrs.evolve(other, risk_aversion=point.risk_aversion, lower_bound=point.lower_bound - 1)
        points = {each.risk_aversion: each for each in exact} | {point.risk_aversion: poor, 5.001: point}
        adopted = Sweep(None, None, problem, points)._adopted(point.risk_aversion, point)
        assert adopted.gap == pytest.approx(1, abs=1e-9), index


def test_proofs_bracket_what_a_plain_frontier_finds():
    model, options = comparison_model(24), {"risk_aversions": [0, 5, np.inf], "engine": "python", "max_sweeps": 2}
    plain, proven = (tw.frontier(model.mu, model.sigma, 12, **options, **more) for more in ({}, {"prove": True}))
    assert "gap" not in plain.rows()[0]
    for point, best in zip(plain, proven, strict=True):
        assert best.optimal and point.lower_bound <= best.objective + 1e-12 <= point.objective + 2e-12
