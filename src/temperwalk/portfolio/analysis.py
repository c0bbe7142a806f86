"""Where a portfolio's risk comes from, and how it stands against its limits. Both are worked out on request."""

import functools
import math

import attrs
import numpy as np

from temperwalk.portfolio.problem.problem import Problem
from temperwalk.portfolio.problem.rows import Reading
from temperwalk.portfolio.shadow_prices import shadow_prices
from temperwalk.tables import Row


@attrs.frozen(eq=False, slots=False)
class LocalRisk:
    """Stands in for Σ in O(n) memory. Its products equal those of Σ for any mix of a few `portfolios`.

    With those as the rows of V, and `products` VΣ, it is the Nyström approximation ΣV'(VΣV')⁺VΣ.
    """

    portfolios: np.ndarray
    products: np.ndarray
    variances: np.ndarray

    @functools.cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.pinv(self.products @ self.portfolios.T)

    def times(self, weights: np.ndarray) -> np.ndarray:
        return self.products @ weights @ self._inverse @ self.products


@attrs.frozen(eq=False, slots=False)
class Analysis:
    """Weights, with what explains them. It is small and can be pickled, whatever the problem that it came from.

    Attributes
    ----------
    problem : Problem
        With a `LocalRisk` for Σ, and without the user's own constraints. Its risks and their gradients are exact at
        the weights.
    weights : ndarray
    readings : list of Reading
        Those of the whole problem, which end with the user's own constraints.
    """

    problem: Problem
    weights: np.ndarray
    readings: list[Reading]

    @classmethod
    def of(cls, problem: Problem, weights: np.ndarray) -> "Analysis":
        portfolios = np.array([weights] if problem.benchmark is None else [weights, weights - problem.benchmark])
        products = np.array([problem.risk.times(each) for each in portfolios])
        risk = LocalRisk(portfolios, products, problem.risk.variances.copy())  # A view would keep Σ in memory.
        local = attrs.evolve(problem, risk=risk, constraints=())  # type: ignore[arg-type]
        return cls(local, weights, problem.readings(weights))

    def with_goal_of(self, other: "Analysis") -> "Analysis":
        """Return the analysis of these weights for another objective under the same limits."""
        return attrs.evolve(self, problem=attrs.evolve(other.problem, risk=self.problem.risk))

    def positions(self) -> list[Row]:
        """Return a row for each name that is held, was held, or is in the benchmark."""
        problem = self.problem
        vectors = {"weight": self.weights}
        if problem.holdings.any() or problem.outside:
            vectors.update(before=problem.holdings, trade=self.weights - problem.holdings)
        vectors["risk_contribution"] = self._contributions(self.weights)
        if problem.benchmark is not None:
            active = self.weights - problem.benchmark
            vectors.update(benchmark=problem.benchmark, active=active)
            vectors["tracking_contribution"] = self._contributions(active)
        labels = problem.labels or range(problem.n)
        rows = [
            {"asset": labels[i]} | {key: float(vector[i]) for key, vector in vectors.items()}
            for i in np.flatnonzero(problem.held | np.any(list(vectors.values()), axis=0)).tolist()
        ]
        zeros = dict.fromkeys(vectors, 0.0)
        return rows + [
            {"asset": name, **zeros, "before": weight, "trade": -weight} for name, weight in problem.outside.items()
        ]

    def _contributions(self, weights: np.ndarray) -> np.ndarray:
        """Return each term of w'Σw over the volatility, so that they sum to the volatility."""
        variance = self.problem.variance(weights)
        if variance <= 0:  # An indefinite Σ can make it negative.
            return np.where(weights != 0, math.nan if variance else 0.0, 0.0)
        terms = weights * self.problem.risk.times(weights) / self.problem.risk_scale
        return terms / math.sqrt(variance) + 0.0  # The sum turns −0 into 0.

    @functools.cached_property
    def shadow_prices(self) -> list[float]:
        """One for each of the `readings`."""
        prices = shadow_prices(self.problem, self.weights)
        return prices + [math.nan] * (len(self.readings) - len(prices))
