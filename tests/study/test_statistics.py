import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temperwalk.study import success_rate, time_to_solution

stats = pytest.importorskip("scipy.stats")
COUNTS = st.integers(1, 3000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
@pytest.mark.parametrize(
    ("hits", "n"), [(0, 1), (1, 1), (0, 9), (9, 9), (3, 10), (999, 1000), (1, 10**6), (7**6, 10**6)]
)
def test_the_interval_is_scipys(hits, n, confidence):
    ours, theirs = success_rate(hits, n, confidence), stats.binomtest(hits, n).proportion_ci(confidence, "exact")
    assert (ours.value, ours.low, ours.high) == pytest.approx((hits / n, *theirs), rel=1e-7, abs=1e-11)


def least_coverage(interval, n=20):
    ends = [interval(hits, n) for hits in range(n + 1)]
    rates = [i / 200 for i in range(1, 200)]
    return min(
        stats.binom.pmf([k for k, (low, high) in enumerate(ends) if low <= p <= high], n, p).sum() for p in rates
    )


def test_the_interval_covers_every_rate_and_the_normal_approximation_does_not():
    def wald(hits, n):
        half = 1.96 * math.sqrt(hits * (n - hits) / n**3)
        return hits / n - half, hits / n + half

    assert least_coverage(lambda hits, n: (success_rate(hits, n).low, success_rate(hits, n).high)) >= 0.95
    assert least_coverage(wald) < 0.5


def test_time_to_solution_when_every_run_succeeds():
    time = time_to_solution(2.0, 10, 10)
    assert (time.low, time.value) == (2.0, 2.0)
    assert time.high == pytest.approx(2 * math.log(0.01) / math.log(1 - 0.025**0.1))
    assert time_to_solution(2.0, 1000, 1000).high == 2.0


def test_time_to_solution_when_no_run_succeeds():
    time = time_to_solution(2.0, 0, 10)
    assert time.value == time.high == math.inf
    assert time.low == pytest.approx(2 * 10 * math.log(0.01) / math.log(0.025))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(COUNTS)
def test_time_to_solution_is_ordered_and_gives_the_promised_certainty(counts):
    hits, n = counts
    time = time_to_solution(0.5, hits, n)
    assert 0.5 <= time.low <= time.value <= time.high
    assert time.low < math.inf
    if 0 < hits / n < 0.99:
        assert (1 - hits / n) ** (time.value / 0.5) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [((0, 1, 2), "seconds"), ((1, 3, 2), "successes"), ((1, 0, 0), "trials"), ((1, 1, 2, 1), "certainty")],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=name):
        time_to_solution(*arguments)
