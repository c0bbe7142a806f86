"""How a portfolio did on dates that played no part in choosing it."""

import math
import warnings
from typing import Any

import attrs
import numpy as np

from temperwalk.engine.binding import callers_level
from temperwalk.portfolio.data.moments import Moments
from temperwalk.portfolio.problem.building import benchmark_weights
from temperwalk.portfolio.results import Choice
from temperwalk.validation.items import Universe, as_list
from temperwalk.validation.messages import listed


@attrs.frozen(kw_only=True)
class Holdout:
    """What `out_of_sample` returns. Figures are annual and before costs, with the weights restored every period.

    Attributes
    ----------
    expected_return, volatility : float
        The mean and the standard deviation of the portfolio's returns.
    tracking_error, benchmark_return, benchmark_volatility : float or None
        These are None without a benchmark.
    start, end
        The first and the last date.
    n_returns : int
        The number of periods.
    portfolio : Choice or None
        The one that was measured.
    """

    expected_return: float
    volatility: float
    tracking_error: float | None = None
    benchmark_return: float | None = None
    benchmark_volatility: float | None = None
    start: Any
    end: Any
    n_returns: int
    portfolio: Choice | None = attrs.field(default=None, eq=False, repr=False)


def out_of_sample(portfolio: Choice, moments_later: Moments, labels: Any, benchmark: Any = None) -> Holdout:
    """Measure a portfolio's return, risk and tracking error on later dates.

    Parameters
    ----------
    portfolio : Portfolio or Choice
        One that was chosen on earlier dates.
    moments_later : Moments
        From `sample_moments` of the later dates, with simple returns and no shrinkage. A chosen asset that it lacks is
        an error, since leaving out the names that failed would flatter the rest.
    labels : sequence or None
        The assets of ``portfolio.weights``, in order: the index of the μ that it was chosen with.
    benchmark : array_like, Series or mapping, optional
        Weights in that order, or by label.

    Returns
    -------
    Holdout
    """
    if not isinstance(moments_later, Moments):
        raise TypeError(f"moments_later must be the result of sample_moments, not a {type(moments_later).__name__}")
    labels = range(len(portfolio.weights)) if labels is None else tuple(as_list(labels))
    if len(labels) != len(portfolio.weights):
        raise ValueError(f"labels has {len(labels)} names, but the portfolio has {len(portfolio.weights)} weights")
    if moments_later.shrinkage or moments_later.log_returns:
        cause = "shrinkage" if moments_later.shrinkage else "log_returns"
        message = f"the later moments were estimated with {cause}, so the holdout's figures aren't the realised ones"
        warnings.warn(message, stacklevel=callers_level())
    assets = tuple(as_list(moments_later.mu.index))
    places = {name: i for i, name in enumerate(assets)}
    gone = moments_later.dropped_assets
    chosen = {labels[i]: portfolio.weights[i] for i in np.flatnonzero(portfolio.weights).tolist()}
    if missing := [name for name in chosen if name not in places]:
        why = f" ({missing[0]!r}: {gone[missing[0]]})" if missing[0] in gone else ""
        raise ValueError(f"the portfolio holds {listed(missing)}, with no usable returns on the later dates{why}")
    mu, sigma = moments_later.mu.to_numpy(), moments_later.sigma.to_numpy()
    weights = np.bincount([places[name] for name in chosen], list(chosen.values()), len(assets))

    def volatility(of: np.ndarray) -> float:
        return math.sqrt(max(of @ sigma @ of, 0.0))

    figures: dict[str, Any] = {"expected_return": float(mu @ weights), "volatility": volatility(weights)}
    if benchmark is not None:
        given, others = Universe(labels).by_asset("benchmark", benchmark)
        named = {name: each for name, each in [*zip(labels, given, strict=True), *others.items()] if abs(each) > 0}
        later = Universe(assets, [*gone, *(name for name in labels if name not in places)])
        if named and all(later.find(name) is None for name in named):
            raise ValueError(f"the benchmark holds {listed(named)}, with no usable returns on the later dates")
        index = benchmark_weights(later, named)
        figures |= {"benchmark_return": float(mu @ index), "benchmark_volatility": volatility(index)}
        figures["tracking_error"] = volatility(weights - index)
    return Holdout(
        **figures,
        portfolio=portfolio,
        start=moments_later.start,
        end=moments_later.end,
        n_returns=moments_later.n_returns,
    )
