"""Success rates and times to solution, with exact intervals."""

import functools
import math

import attrs
import numpy as np

from temperwalk.validation.scalars import real_number, whole_number


@attrs.frozen
class Estimate:
    """A `value`, and the `low` and `high` ends of its confidence interval."""

    value: float
    low: float
    high: float


def success_rate(successes: int, trials: int, confidence: float = 0.95) -> Estimate:
    """Return the share of successes, with its two-sided Clopper-Pearson interval.

    Examples
    --------
    >>> round(success_rate(10, 10).low, 4)
    0.6915
    """
    trials = whole_number("trials", trials, 1)
    successes = whole_number("successes", successes, 0, trials)
    tail = (1 - _probability("confidence", confidence)) / 2
    low = _least_rate(successes, trials, tail)
    high = 1 - _least_rate(trials - successes, trials, tail)
    return Estimate(successes / trials, low, high)


def time_to_solution(
    seconds: float, successes: int, trials: int, certainty: float = 0.99, confidence: float = 0.95
) -> Estimate:
    """Return the time that repeated runs need in order to succeed at least once with probability `certainty`.

    At a success rate p this is ``seconds · ln(1 − certainty) / ln(1 − p)``, and never less than one run. The interval
    is that of `success_rate`, put through the same formula. With no success, only its lower end is finite.

    Parameters
    ----------
    seconds : float
        The mean time of one run, successful or not.
    successes, trials : int
        How many runs succeeded, and how many were made.
    certainty : float
        The probability of at least one success that is required.
    confidence : float
        The level of the interval.
    """
    seconds = real_number("seconds", seconds, 0, strict=True)
    certainty = _probability("certainty", certainty)

    def at(rate: float) -> float:
        if rate >= certainty:
            return seconds
        return seconds * (math.log1p(-certainty) / math.log1p(-rate)) if rate else math.inf

    rate = success_rate(successes, trials, confidence)
    return Estimate(at(rate.value), at(rate.high), at(rate.low))


def _probability(name: str, value: float) -> float:
    if not 0 < real_number(name, value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
    return float(value)


@functools.lru_cache(maxsize=1024)
def _least_rate(successes: int, trials: int, tail: float) -> float:
    """Return the p at which P(Binomial(trials, p) ≥ successes) = tail, by bisection."""
    if successes == 0:
        return 0.0
    # That p is below successes / trials, so the terms fall from the first on, and vanish within 10 √trials.
    counts = np.arange(successes, min(trials, successes + 10 * math.isqrt(trials) + 10) + 1)
    ways = np.array([math.lgamma(trials + 1) - math.lgamma(i + 1) - math.lgamma(trials - i + 1) for i in counts])
    low, high = 0.0, successes / trials
    while low < (rate := (low + high) / 2) < high:
        chance = np.exp(ways + counts * math.log(rate) + (trials - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance < tail else (low, rate)
    return low
