"""What a search says about itself."""

import warnings

import pytest

import temperwalk as tw
from tests.toys import Spins


@pytest.mark.parametrize("seed", range(4))
def test_a_default_search_reports_the_rates_of_its_last_round(seed):
    with warnings.catch_warnings(action="error"):
        figures = tw.ParallelTempering(Spins(), seed=seed, engine="python").solve().diagnostics
    slots = len(figures["temperatures"])
    assert (len(figures["acceptance_rates"]), len(figures["exchange_rates"])) == (slots, slots - 1)
    assert all(0 <= rate <= 1 for rate in figures["acceptance_rates"] + figures["exchange_rates"])
    assert figures["runs_agree"] is True


def test_runs_that_end_at_different_costs_are_reported():
    solver = tw.ParallelTempering(Spins(60), temperatures=[1, 2], runs=3, engine="python")
    with pytest.warns(tw.ConvergenceWarning, match="2 of 3 independent runs ended above.*raise max_sweeps"):
        assert solver.solve(max_sweeps=2).diagnostics["runs_agree"] is False


def test_one_run_has_none_to_agree_with():
    assert tw.ParallelTempering(Spins(), engine="python").solve(max_sweeps=2).diagnostics["runs_agree"] is None
